"""The files in `maldi/`, and MALDI's part of the report."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from gpu_thyro.files import file_stems, write_csv
from gpu_thyro.learn.trainers import SvmCandidate
from gpu_thyro.maldi import figures, images, tables
from gpu_thyro.maldi.extract import CubeExtract
from gpu_thyro.maldi.model import MaldiModel
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.modality import panels
from gpu_thyro.modality.panels import (
    Chart,
    Evidence,
    Gallery,
    Listing,
    Method,
    Panel,
    Picture,
    Quality,
)
from gpu_thyro.modality.protocol import Results
from gpu_thyro.study.labels import Classes

_PEAKS_DRAWN, _PEAKS_LISTED = 10, 40
# A threshold chosen for samples says nothing of pixels.
_PIXEL_THRESHOLD = 0.5
_QC_HEADINGS = {
    "sample": "Sample",
    "pixels": "Pixels",
    "usable_pixels": "Usable",
    "peaks": "Peaks",
    "clear_peaks": "Clear peaks",
    "mz_min": "From m/z",
    "mz_max": "To m/z",
    "mass_drift_ppm": "Drift (ppm)",
    "flag": "Flag",
}


def describe(results: Results, settings: MaldiSettings, folder: Path) -> list[Panel]:
    features, qc = tables.features_and_qc(results, settings)
    write_csv(folder / "features.csv", features)
    write_csv(folder / "qc.csv", qc)
    stems = file_stems([result.source.sample for result in results.sources])
    tic_gallery = _write_tic_images(results, stems, folder / "tic")
    if results.classes is None:
        return []

    selected = tables.selected_peaks(results.locked, results.fold_models)
    write_csv(folder / "selected_peaks.csv", selected)
    whole_numbers = dict.fromkeys(("mz_min", "mz_max", "mass_drift_ppm"), "Int64")
    quality = Listing(
        "Cubes",
        "Clear peaks stand well above nearby noise. Drift is against the model's peaks.",
        qc[list(_QC_HEADINGS)].round().astype(whole_numbers).rename(columns=_QC_HEADINGS),
    )
    maps = _write_maps(results, results.classes, stems, folder / "maps")
    return [
        *_spectra_panels(results, results.classes),
        _model_listing(results.locked, selected, settings),
        maps,
        Quality(quality),
        Quality(tic_gallery),
        _evidence(results, maps),
        _method(results.locked, settings),
    ]


def _evidence(results: Results, maps: Gallery) -> Evidence:
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2, int))
    for result in results.sources:
        if result.applied is not None:
            risks = result.applied["risks"]
            counts[result.source.sample] += (risks >= _PIXEL_THRESHOLD).sum(), (risks >= 0).sum()
    lines = {
        sample: f"{high:,} of {scored:,} pixels have a risk of {_PIXEL_THRESHOLD:.0%} or more"
        for sample, (high, scored) in counts.items()
        if scored
    }
    return Evidence(lines, {picture.title: picture.image for picture in maps.pictures})


def _method(model: MaldiModel, settings: MaldiSettings) -> Method:
    def step(text: str, half_window: int) -> str:
        return f"{text}, {2 * half_window + 1} points), " * bool(half_window)

    steps = {
        "smooth": step("smoothed (Savitzky-Golay", settings.smoothing_half_window_points),
        "baseline": step("baseline-corrected (TopHat", settings.baseline_half_window_points),
    }
    done = "".join(steps[own] for own in settings.order.split(","))
    processing = (
        "Centroids were scaled to their total ion current, and"
        if model.frame.is_centroid
        else f"Spectra were {done}normalised to their total ion current, and their peaks (signal "
        f"to noise above {settings.signal_to_noise:g})"
    )
    rows = "single pixels" if settings.level == "pixel" else "mean spectra"
    return Method(
        f"{processing} binned within {settings.tolerance_ppm:g} ppm. Bins found in "
        f"{settings.min_frequency:.0%} of spectra were ranked by PLS, and {len(model.selected)} "
        f"kept by recursive elimination. {_classifier(model)} was trained on {rows}, and "
        "calibrated by a sigmoid."
    )


def _classifier(model: MaldiModel) -> str:
    candidate = model.risk.candidate
    if isinstance(candidate, SvmCandidate):
        return f"A radial SVM (cost {candidate.cost:g}, gamma {candidate.gamma:g})"
    return f"A random forest of {candidate.trees} trees"


def _spectra_panels(results: Results, classes: Classes) -> list[Panel]:
    model: MaldiModel = results.locked
    drawn = model.selected.take(np.arange(min(_PEAKS_DRAWN, len(model.selected))))
    groups = []
    colours = {0: panels.NEGATIVE_COLOUR, 1: panels.POSITIVE_COLOUR, None: panels.NEUTRAL_COLOUR}
    for outcome, colour in colours.items():
        own = (
            CubeExtract(result.extract) for result in results.sources if result.outcome == outcome
        )
        if cubes := [cube for cube in own if not model.refusal(cube)]:
            values = np.array([model.frame.read(cube, drawn).mean(axis=0) for cube in cubes])
            groups.append(
                figures.Group(classes.label(outcome) or "no label", colour, cubes, values)
            )
    if not groups:
        return []
    caution = (
        " These peaks were chosen on the training cubes, so the gaps look wider than they are."
        * bool(results.fold_models)
    )
    return [
        Chart(
            "mean_spectra",
            "Mean spectra",
            "Each group's mean, after processing. Dashed lines mark the selected peaks.",
            figures.spectra(groups, model.selected.mz[:_PEAKS_LISTED]),
        ),
        Chart(
            "selected_peaks",
            "Selected peaks",
            f"Normalised intensity of the model's top {len(drawn)}: a dot per cube, and a bar at "
            f"the median.{caution}",
            figures.selected_peaks(groups, drawn.mz),
        ),
    ]


def _model_listing(model: MaldiModel, selected: pd.DataFrame, settings: MaldiSettings) -> Listing:
    rows = "single pixels" if settings.level == "pixel" else "each cube's mean spectrum"
    shown = selected.head(_PEAKS_LISTED)
    table = pd.DataFrame({"Rank": shown["rank"], "m/z": shown["mz"].map("{:.2f}".format)})
    for column, heading in (
        ("found_in_share", "Found in training spectra"),
        ("selected_in_share_of_folds", "Also selected in folds"),
    ):
        if column in shown:
            table[heading] = shown[column].map("{:.0%}".format)
    return Listing(
        "The locked model",
        f"{_classifier(model)} on {len(selected)} of {len(model.frame.features)} peaks, "
        f"trained on {rows}. "
        "All of them are listed in maldi/selected_peaks.csv.",
        table,
    )


def _write_tic_images(results: Results, stems: list[str], folder: Path) -> Gallery:
    folder.mkdir(parents=True)
    pictures = []
    for result, stem in zip(results.sources, stems, strict=True):
        image, thumbnail = images.tic_images(result.extract["coordinates"], result.extract["tic"])
        (folder / f"{stem}.png").write_bytes(image)
        pictures.append(Picture(result.source.sample, "", thumbnail))
    return Gallery(
        "Total ion current",
        "From none (purple) to each cube's own 99th percentile (yellow). Dark grey is unusable.",
        pictures,
    )


def _write_maps(results: Results, classes: Classes, stems: list[str], folder: Path) -> Gallery:
    pictures = []
    for result, stem in zip(results.sources, stems, strict=True):
        if result.applied is None:
            continue
        coordinates, risks = result.extract["coordinates"], result.applied["risks"]
        x, y = coordinates.T
        table = {
            "x": x,
            "y": y,
            "probability": risks,
            "call": classes.calls(risks, _PIXEL_THRESHOLD),
        }
        write_csv(folder / f"{stem}.csv", pd.DataFrame(table))
        (folder / f"{stem}.png").write_bytes(result.applied["png"].tobytes())
        thumbnail = images.map_thumbnail(coordinates, risks)
        pictures.append(Picture(result.source.sample, result.summary, thumbnail))
    honesty = " A training patient's map comes from models that never saw that patient."
    honesty *= bool(results.fold_models)
    return Gallery(
        "Pixel maps",
        "Each pixel's own risk; dark grey is a no-call. Glass that no mask hides is scored too. "
        f"Pixel calls are not validated.{honesty}",
        pictures,
        images.map_legend(classes),
    )
