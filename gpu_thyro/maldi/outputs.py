"""The files and the panels of the report that both methods make."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.learn.dataset import Records
from gpu_thyro.maldi import figures, images
from gpu_thyro.maldi.passes import RiskMaps
from gpu_thyro.modality import panels
from gpu_thyro.modality.panels import Chart, Evidence, Gallery, Listing, Output, Picture
from gpu_thyro.modality.results import CsvFile, RawFile, Result, Scoring, StreamedFile

PEAKS_DRAWN, PEAKS_LISTED = 10, 40
# A threshold chosen for samples says nothing of pixels.
PIXEL_THRESHOLD = 0.5
CLASS_COLOURS = {0: panels.NEGATIVE_COLOUR, 1: panels.POSITIVE_COLOUR, None: panels.NEUTRAL_COLOUR}
_QC_HEADINGS = {
    "sample": "Sample",
    "pixels": "Pixels",
    "usable_pixels": "Usable",
    "cell_pixels": "Cells",
    "peaks": "Peaks",
    "clear_peaks": "Clear peaks",
    "mz_min": "From m/z",
    "mz_max": "To m/z",
    "mass_drift_ppm": "Drift (ppm)",
    "calibration_match": "Match",
    "flag": "Flag",
}


def picture_file(path: str, draw: Callable[[], bytes]) -> StreamedFile:
    """A picture that is drawn only as it is written, which may be on another thread."""

    def write(target: Path) -> None:
        target.write_bytes(draw())

    return StreamedFile(path, write)


def tic_images(result: Result[Records, Any], stems: list[str]) -> Generator[Output, None, Gallery]:
    """Yield each cube's ion-current image, and return the gallery of their thumbnails."""
    pictures = []
    for (source, extract), stem in zip(result.files.items(), stems, strict=True):
        coordinates, shades = extract["coordinates"], images.tic_shades(extract["tic"])
        yield picture_file(f"tic/{stem}.png", partial(images.tic_png, coordinates, shades))
        thumbnail = images.thumbnail(coordinates, shades, images.ION_COLOURS)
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


def peaks_listing(caption: str, selected: pd.DataFrame, columns: dict[str, pd.Series]) -> Listing:
    """The table of the locked model's peaks, with a method's own `columns` after their ranks."""
    table = pd.DataFrame({"Rank": selected["rank"], **columns})
    if "selected_in_share_of_folds" in selected:
        shares = selected["selected_in_share_of_folds"]
        table["Also selected in folds"] = shares.map("{:.0%}".format)
    return Listing("The locked model", caption, table.head(PEAKS_LISTED))


def cubes_listing(caption: str, qc: pd.DataFrame, without: str = "") -> Listing:
    """The table of quality control, with those of `_QC_HEADINGS` that the method has."""
    shown = [column for column in _QC_HEADINGS if column in qc and column != without]
    whole = ("mz_min", "mz_max", "mass_drift_ppm")
    table = qc[shown].round(dict.fromkeys(whole, 0)).astype(dict.fromkeys(whole, "Int64"))
    return Listing("Cubes", caption, table.rename(columns=_QC_HEADINGS))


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
