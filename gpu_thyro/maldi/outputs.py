"""The files and the panels of the report that both methods make."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.learn.dataset import Records
from gpu_thyro.maldi import figures, images
from gpu_thyro.maldi.passes import RiskMaps
from gpu_thyro.modality import panels
from gpu_thyro.modality.panels import (
    Chart,
    Evidence,
    Gallery,
    Output,
    Picture,
)
from gpu_thyro.modality.results import CsvFile, RawFile, Result, Scoring

PEAKS_DRAWN, PEAKS_LISTED = 10, 40
# A threshold chosen for samples says nothing of pixels.
PIXEL_THRESHOLD = 0.5
CLASS_COLOURS = {0: panels.NEGATIVE_COLOUR, 1: panels.POSITIVE_COLOUR, None: panels.NEUTRAL_COLOUR}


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
