"""The paper's method's files in `maldi/`, and its part of the report."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gpu_thyro.files import file_stems
from gpu_thyro.learn.dataset import Records
from gpu_thyro.maldi import figures
from gpu_thyro.maldi.classifier import classifier_in_words
from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.maldi.outputs import (
    CLASS_COLOURS,
    PEAKS_DRAWN,
    cubes_listing,
    drawn_labels,
    evidence,
    map_files,
    peaks_listing,
    spectra_charts,
    tic_images,
)
from gpu_thyro.maldi.paper import tables
from gpu_thyro.maldi.paper.model import MaldiModel
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.modality.panels import (
    Caution,
    Chart,
    Listing,
    Method,
    Output,
    Quality,
)
from gpu_thyro.modality.results import CsvFile, Result, Scoring

_MAP_CAPTION = (
    "Each pixel's own risk; dark grey is a no-call. Glass that no mask hides is scored too."
)
_QC_CAPTION = "Clear peaks stand well above nearby noise. Drift is against the model's peaks."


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
    yield Quality(cubes_listing(_QC_CAPTION, qc))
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


def _model_listing(model: MaldiModel, selected: pd.DataFrame, settings: MaldiSettings) -> Listing:
    rows = "single pixels" if settings.level == "pixel" else "each cube's mean spectrum"
    columns = {
        "m/z": selected["mz"].map("{:.2f}".format),
        "Found in training spectra": selected["found_in_share"].map("{:.0%}".format),
    }
    caption = (
        f"{classifier_in_words(model.risk)} on {len(selected)} of {len(model.frame.features)} "
        f"peaks, trained on {rows}. All of them are listed in maldi/selected_peaks.csv."
    )
    return peaks_listing(caption, selected, columns)
