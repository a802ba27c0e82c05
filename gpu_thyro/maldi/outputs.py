"""The files in `maldi/`, and MALDI's part of the report."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.files import file_stems
from gpu_thyro.learn.classifier import RiskModel
from gpu_thyro.learn.dataset import Records
from gpu_thyro.learn.trainers import ForestCandidate, SvmCandidate
from gpu_thyro.maldi import figures, images, tables
from gpu_thyro.maldi.extract import CubeExtract
from gpu_thyro.maldi.model import MaldiModel
from gpu_thyro.maldi.passes import RiskMaps
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.modality import panels
from gpu_thyro.modality.panels import (
    Caution,
    Chart,
    Evidence,
    Gallery,
    Listing,
    Method,
    Output,
    Picture,
    Quality,
)
from gpu_thyro.modality.results import CsvFile, RawFile, Result, Scoring

PEAKS_DRAWN, PEAKS_LISTED = 10, 40
# A threshold chosen for samples says nothing of pixels.
PIXEL_THRESHOLD = 0.5
_MAP_CAPTION = (
    "Each pixel's own risk; dark grey is a no-call. Glass that no mask hides is scored too."
)
CLASS_COLOURS = {0: panels.NEGATIVE_COLOUR, 1: panels.POSITIVE_COLOUR, None: panels.NEUTRAL_COLOUR}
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


def outputs(settings: MaldiSettings, result: Result[Records, MaldiModel]) -> Iterator[Output]:
    features, qc = tables.features_and_qc(settings, result)
    yield CsvFile("features.csv", features)
    yield CsvFile("qc.csv", qc)
    if len(features.columns) == 1:
        yield _no_features(qc, settings)
    stems = file_stems([source.sample for source in result.files])
    tic_gallery = yield from tic_images(result, stems)
    if (scoring := result.scoring) is None:
        return

    selected = tables.selected_peaks(scoring.locked, scoring.fold_models)
    yield CsvFile("selected_peaks.csv", selected)
    maps = yield from map_files(result, scoring, stems, _MAP_CAPTION)
    yield from _spectra_charts(result, scoring)
    yield _model_listing(scoring.locked, selected, settings)
    yield maps
    whole_numbers = dict.fromkeys(("mz_min", "mz_max", "mass_drift_ppm"), "Int64")
    yield Quality(
        Listing(
            "Cubes",
            "Clear peaks stand well above nearby noise. Drift is against the model's peaks.",
            qc[list(_QC_HEADINGS)].round().astype(whole_numbers).rename(columns=_QC_HEADINGS),
        )
    )
    yield Quality(tic_gallery)
    yield evidence(scoring)
    yield _method(scoring.locked, settings)


def _no_features(qc: pd.DataFrame, settings: MaldiSettings) -> Caution:
    cause = (
        f"no peak recurs within {settings.tolerance_ppm:g} ppm in {settings.min_frequency:.0%} of "
        "the spectra. Raise tolerance_ppm, lower min_frequency, or mask the glass"
        if qc["peaks"].any()
        else "no cube has a peak. See qc.csv, and check signal_to_noise and `spectra`"
    )
    return Caution(f"features.csv has no features, because {cause}.")


def evidence(scoring: Scoring[Any], pixels: str = "pixels") -> Evidence:
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2, int))
    for source, risk_map in scoring.passes[RiskMaps.name].items():
        risks = risk_map["risks"]
        counts[source.sample] += (risks >= PIXEL_THRESHOLD).sum(), (risks >= 0).sum()
    lines = {
        sample: f"{high:,} of {scored:,} {pixels} have a risk of {PIXEL_THRESHOLD:.0%} or more"
        for sample, (high, scored) in counts.items()
        if scored
    }
    return Evidence(lines)


def _method(model: MaldiModel, settings: MaldiSettings) -> Method:
    def step(text: str, half_window: int) -> str:
        return f"{text}, {2 * half_window + 1} points), " if half_window else ""

    steps = {
        "smooth": step("smoothed (Savitzky-Golay", settings.smoothing_half_window_points),
        "baseline": step("baseline-corrected (TopHat", settings.baseline_half_window_points),
    }
    done = "".join(steps[name] for name in settings.order.split(","))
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
        f"kept by recursive elimination. {classifier_in_words(model.risk)} was trained "
        f"on {rows}, and calibrated by a sigmoid."
    )


def classifier_in_words(model: RiskModel) -> str:
    candidate = model.candidate
    if isinstance(candidate, SvmCandidate):
        return f"A radial SVM (cost {candidate.cost:g}, gamma {candidate.gamma:g})"
    assert hasattr(candidate, "trees")
    assert isinstance(candidate, ForestCandidate), "MALDI has no other candidates"
    return f"A random forest of {candidate.trees} trees"


def _spectra_charts(
    result: Result[Records, MaldiModel], scoring: Scoring[MaldiModel]
) -> Iterator[Chart]:
    model, classes = scoring.locked, scoring.classes
    drawn = model.selected.take(np.arange(min(PEAKS_DRAWN, len(model.selected))))
    groups = []
    labels = drawn_labels(scoring)
    for outcome, colour in CLASS_COLOURS.items():
        members = (
            CubeExtract(extract)
            for source, extract in result.files.items()
            if labels.get(source.sample) == classes.label(outcome)
        )
        if cubes := [cube for cube in members if not model.refusal(cube)]:
            values = np.array([model.frame.read(cube, drawn).mean(axis=0) for cube in cubes])
            name = classes.label(outcome) or "no label"
            groups.append(figures.Group(name, colour, figures.mean_of(cubes), values))
    yield from spectra_charts(groups, model.selected.mz, scoring, over="")


def drawn_labels(scoring: Scoring[Any]) -> dict[str, str]:
    """The labels of the samples whose spectra are drawn. Training and other sets are not pooled."""
    samples = scoring.predictions
    return samples["label"][samples["set"] == ("cv" if scoring.fold_models else "new")].to_dict()


def spectra_charts(
    groups: list[figures.Group], selected_mz: np.ndarray, scoring: Scoring[Any], over: str
) -> Iterator[Chart]:
    """`over` says which pixels the means are of, if not all."""
    if not groups:
        return
    yield Chart(
        "mean_spectra",
        "Mean spectra",
        f"Each group's mean{over}{' in the training set' if scoring.fold_models else ''}, after "
        "processing. Dashed lines mark the selected peaks.",
        partial(figures.spectra, groups, selected_mz[:PEAKS_LISTED]),
    )
    drawn = selected_mz[:PEAKS_DRAWN]
    caption = (
        f"Normalised intensity of the model's top {len(drawn)}{over}: a dot per cube, and a bar at "
        "the median."
    )
    if scoring.fold_models:
        caption += (
            " These are the training cubes, on which the peaks were chosen, so the gaps look wider "
            "than they are."
        )
    draw = partial(figures.selected_peaks, groups, drawn)
    yield Chart("selected_peaks", "Selected peaks", caption, draw)


def _model_listing(model: MaldiModel, selected: pd.DataFrame, settings: MaldiSettings) -> Listing:
    rows = "single pixels" if settings.level == "pixel" else "each cube's mean spectrum"
    shown = selected.head(PEAKS_LISTED)
    table = pd.DataFrame({"Rank": shown["rank"], "m/z": shown["mz"].map("{:.2f}".format)})
    for column, heading in (
        ("found_in_share", "Found in training spectra"),
        ("selected_in_share_of_folds", "Also selected in folds"),
    ):
        if column in shown:
            table[heading] = shown[column].map("{:.0%}".format)
    return Listing(
        "The locked model",
        f"{classifier_in_words(model.risk)} on {len(selected)} of "
        f"{len(model.frame.features)} peaks, trained on {rows}. "
        "All of them are listed in maldi/selected_peaks.csv.",
        table,
    )


def tic_images(result: Result[Records, Any], stems: list[str]) -> Generator[Output, None, Gallery]:
    """Yield each cube's ion-current image, and return the gallery of their thumbnails."""
    pictures = []
    for (source, extract), stem in zip(result.files.items(), stems, strict=True):
        image, thumbnail = images.tic_images(extract["coordinates"], extract["tic"])
        yield RawFile(f"tic/{stem}.png", image)
        pictures.append(Picture(source.sample, "", thumbnail, f"tic/{stem}.png"))
    return Gallery(
        "Total ion current",
        "Each cube has its own scale, so that a hot spot hides nothing. Dark grey is unusable.",
        pictures,
        partial(
            figures.colour_bar, images.ION_COLOURS.colours, "Share of the cube's 99th percentile"
        ),
    )


def map_files(
    result: Result[Records, Any], scoring: Scoring[Any], stems: list[str], caption: str
) -> Generator[Output, None, Gallery]:
    """Yield each cube's risk map as a table and a picture, and return the thumbnail gallery."""
    pictures, risk_maps = [], scoring.passes[RiskMaps.name]
    for (source, extract), stem in zip(result.files.items(), stems, strict=True):
        if source not in risk_maps:
            continue
        coordinates, risks = extract["coordinates"], risk_maps[source]["risks"]
        x, y = coordinates.T
        calls = scoring.classes.calls(risks, PIXEL_THRESHOLD)
        table = pd.DataFrame({"x": x, "y": y, "probability": risks, "call": calls})
        yield CsvFile(f"maps/{stem}.csv", table)
        yield RawFile(f"maps/{stem}.png", risk_maps[source]["png"].tobytes())
        thumbnail = images.thumbnail(coordinates, risks, images.RISK_COLOURS)
        said = scoring.caption(source.sample)
        pictures.append(Picture(source.sample, said, thumbnail, f"maps/{stem}.png"))
    caption += " Pixel calls are not validated."
    if scoring.fold_models:
        caption += " A training patient's map comes from models that never saw that patient."
    legend = partial(
        figures.colour_bar, images.RISK_COLOURS.colours, images.risk_label(scoring.classes)
    )
    return Gallery("Pixel maps", caption, pictures, legend)
