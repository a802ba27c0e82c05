"""The report's figures: ion images of a few cubes, and the mean spectra of cell pixels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np

from gpu_thyro.maldi.auto.cells import Content
from gpu_thyro.maldi.auto.model import Examined
from gpu_thyro.maldi.auto.panel import Panel
from gpu_thyro.maldi.auto.pictures import (
    CONTENT_COLOURS,
    CONTENT_KEY,
    ION_SCALE,
    Ions,
    shades_of,
)
from gpu_thyro.maldi.figures import PLOTTED_POINTS
from gpu_thyro.maldi.images import ION_COLOURS, RISK_COLOURS, Scale, thumbnail_colours
from gpu_thyro.maldi.processing.bin_loops import decoded
from gpu_thyro.modality.panels import literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_FOR_MEAN = 200
_WIDTH_INCHES, _LEFT_INCHES, _TOP_INCHES, _BOTTOM_INCHES = 9, 0.55, 0.4, 0.85
_GAP_INCHES = 0.06


def content_legend() -> "Figure":
    figure = new_figure(5.5, 0.4, fit=False)
    _add_key(figure, "center")
    return figure


def _add_key(figure: "Figure", place: Literal["center", "lower center"]) -> None:
    from matplotlib.patches import Patch

    patches = [Patch(color=colour, label=name) for name, colour in CONTENT_KEY.items()]
    figure.legend(handles=patches, loc=place, ncols=len(patches), frameon=False, fontsize=8)


class IonRow(NamedTuple):
    """One cube's pictures as RGBA arrays: its contents, its risks, and each ion."""

    title: str
    pictures: list[np.ndarray]

    @classmethod
    def of(cls, title: str, ions: Ions, risks: np.ndarray) -> Self:
        maps = [(shades_of(ions.cube.contents), CONTENT_COLOURS), (risks, RISK_COLOURS)]
        maps += [(shades, ION_COLOURS) for shades in ions.shades]
        return cls(title, [thumbnail_colours(ions.cube.coordinates, *each) for each in maps])


def ion_images(rows: Sequence[IonRow], ion_titles: Sequence[str]) -> "Figure":
    """All is placed on one pair of axes, in inches, since axes are slow to make and to fit."""
    titles = "Contents", "Risk", *ion_titles
    side = min((_WIDTH_INCHES - _LEFT_INCHES) / len(titles), 1.5)
    shapes = np.array([row.pictures[0].shape for row in rows])
    tall = side * float(np.clip(np.max(shapes[:, 0] / shapes[:, 1]), 0.85, 1.3))
    size = _LEFT_INCHES + side * len(titles), _TOP_INCHES + tall * len(rows) + _BOTTOM_INCHES
    figure = new_figure(*size, fit=False)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(0, size[1]))
    axes.set_axis_off()
    lefts = _LEFT_INCHES + side * np.arange(len(titles) + 1)
    middles = lefts[:-1] + (side - _GAP_INCHES) / 2

    def place(picture: np.ndarray, x: float, y: float, width: float, height: float) -> None:
        extent = x - width / 2, x + width / 2, y - height / 2, y + height / 2
        axes.imshow(picture, extent=extent, aspect="auto", interpolation="nearest")

    for number, (row, (high, wide, _)) in enumerate(zip(rows, shapes, strict=True)):
        y = size[1] - _TOP_INCHES - tall * (number + 0.5) - _GAP_INCHES / 2
        scale = min((side - _GAP_INCHES) / wide, (tall - _GAP_INCHES) / high)
        for x, picture in zip(middles, row.pictures, strict=True):
            place(picture, x, y, scale * wide, scale * high)
        title = literal(row.title)
        axes.text(_LEFT_INCHES / 2, y, title, size=7, rotation=90, ha="center", va="center")
    for x, title in zip(middles, titles, strict=True):
        axes.text(x, size[1] - _TOP_INCHES, title, size=8, ha="center", va="bottom")
    for palette, left, right, words in (
        (RISK_COLOURS, lefts[1], lefts[2] - _GAP_INCHES, Scale("0", "", "1")),
        (ION_COLOURS, lefts[2], lefts[-1] - _GAP_INCHES, ION_SCALE),
    ):
        bar, middle = palette.colours(np.linspace(0, 1, 256))[None], (left + right) / 2
        place(bar, middle, _BOTTOM_INCHES - 0.135, right - left, 0.09)
        for x, text in zip((left + 0.04, middle, right - 0.04), words, strict=True):
            axes.text(x, _BOTTOM_INCHES - 0.23, text, size=7, ha="center", va="top")
    _add_key(figure, "lower center")
    return figure


def plotted_mz(panel: Panel) -> np.ndarray:
    """An axis over the panel's peaks, with no point between two bins of a profile."""
    lowest, highest = np.log(panel.mz[[0, -1]]) + np.array([-10, 10]) * panel.tolerance
    bins = PLOTTED_POINTS if panel.is_centroid else int((highest - lowest) / panel.step / 1.05)
    return np.exp(np.linspace(lowest, highest, min(bins, PLOTTED_POINTS)))


def mean_of_cells(cube: Examined, mz: np.ndarray) -> np.ndarray:
    """The recalibrated mean of some cell pixels on `mz`. A narrow peak keeps its height."""
    reading, values = cube.reading, np.zeros(len(mz) + 2)
    numbers, codes = reading.cube.sample()
    rows = np.flatnonzero(cube.contents[numbers] == Content.CELLS)
    if len(rows):
        mean = decoded(codes[rows[reading.cube.shuffled(numbers[rows])[:_ROWS_FOR_MEAN]]]).mean(0)
        at = reading.applied.in_reference(reading.cube.arrays["column_log_mz"])
        step = np.log(mz[1] / mz[0])
        places = np.round((at - np.log(mz[0])) / step).astype(int) + 1
        np.maximum.at(values, places.clip(0, len(values) - 1), mean)
    return values[1:-1]
