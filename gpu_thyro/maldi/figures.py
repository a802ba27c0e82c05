"""Figures of spectra and of the selected peaks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.maldi.processing.resampling import interpolate_at
from gpu_thyro.modality.panels import NEUTRAL_COLOUR, literal, new_figure, open_frame

if TYPE_CHECKING:
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure

PLOTTED_POINTS = 12_000
_PEAKS_PER_ROW = 5
_PEAKS_NAMED, _NAME_ROOM = 10, 0.014


@dataclass(frozen=True)
class Group:
    """One class's mean spectrum, and each of its cubes' mean value of every selected peak."""

    name: str
    colour: str
    mean: tuple[np.ndarray, np.ndarray]
    values: np.ndarray


def spectra(groups: list[Group], selected_mz: np.ndarray) -> "Figure":
    """Each group's mean spectrum, one above the other, with the selected peaks marked."""
    figure = new_figure(9, 1.1 + 1.6 * len(groups))
    panes = figure.subplots(len(groups), sharex=True, sharey=True, squeeze=False)[:, 0]
    ends = np.array([group.mean[0][[0, -1]] for group in groups])
    for axes, group in zip(panes, groups, strict=True):
        full_height = {"ymin": 0, "ymax": 1, "transform": axes.get_xaxis_transform()}
        axes.vlines(selected_mz, **full_height, color=NEUTRAL_COLOUR, alpha=0.35, lw=0.6, ls="--")
        axes.plot(*group.mean, color=group.colour, linewidth=0.7)
        name, backing = f"{literal(group.name)} (n = {len(group.values)})", {"color": "white"}
        axes.text(0.01, 0.96, name, va="top", transform=axes.transAxes, bbox=backing)
        axes.margins(y=0.2)
        open_frame(axes)
    panes[-1].set(xlabel="m/z", xlim=(ends.min() - 1, ends.max() + 1), ylim=(0, None))
    named: list[float] = []
    for position in selected_mz[:_PEAKS_NAMED]:
        if all(abs(position - other) > _NAME_ROOM * np.ptp(ends) for other in named):
            named.append(position)
    above = panes[0].secondary_xaxis("top")
    above.set_xticks(named, [mz_label(mz) for mz in named], rotation=90, fontsize=7)
    above.spines["top"].set_visible(False)
    figure.supylabel("Normalised intensity", fontsize=10)
    return figure


def colour_bar(colours: "Colormap", label: str) -> "Figure":
    """The legend of a gallery of maps."""
    from matplotlib.cm import ScalarMappable

    figure = new_figure(4, 0.7)
    scale = ScalarMappable(cmap=colours)
    figure.colorbar(scale, figure.subplots(), orientation="horizontal", label=literal(label))
    return figure


def mz_label(mz: float) -> str:
    """Five significant digits or more, which tell apart the peaks of small ions too."""
    return f"{mz:.1f}" if mz >= 2000 else f"{mz:.3f}"


def mean_of(cubes: list[CubeExtract]) -> tuple[np.ndarray, np.ndarray]:
    ranges = np.array([cube.mass_range for cube in cubes])
    mz = np.linspace(ranges.min(), ranges.max(), PLOTTED_POINTS)
    return mz, sum((_resampled(cube, mz) for cube in cubes), np.zeros(len(mz))) / len(cubes)


def _resampled(cube: CubeExtract, mz: np.ndarray) -> np.ndarray:
    """The mean spectrum on `mz`, with peaks narrower than one step kept at their height."""
    values = np.zeros(len(mz)) if cube.is_centroid else interpolate_at(cube.mean, mz)[0]
    peaks = cube.mean_peaks
    np.maximum.at(values, np.searchsorted(mz, peaks.mz).clip(max=len(mz) - 1), peaks.intensity)
    return values


def selected_peaks(groups: list[Group], selected_mz: np.ndarray) -> "Figure":
    """One pane per peak, with a dot per cube and a bar at each group's median."""
    rows = -(-len(selected_mz) // _PEAKS_PER_ROW)
    figure = new_figure(9, 0.4 + 1.9 * rows)
    rng = np.random.default_rng(0)
    for column, mz in enumerate(selected_mz):
        axes = figure.add_subplot(rows, _PEAKS_PER_ROW, column + 1)
        for place, group in enumerate(groups):
            values = group.values[:, column]
            jitter = rng.uniform(-0.2, 0.2, len(values))
            label = None if column else f" {literal(group.name)}"
            axes.scatter(place + jitter, values, s=10, color=group.colour, alpha=0.75, label=label)
            axes.hlines(np.median(values), place - 0.35, place + 0.35, color="black", linewidth=1)
        axes.set(xticks=[], xlim=(-0.6, len(groups) - 0.4), ylim=(0, None))
        axes.set_title(f"m/z {mz_label(mz)}", fontsize=9, loc="right")
        axes.ticklabel_format(axis="y", scilimits=(0, 0))
        axes.tick_params(labelsize=8)
        axes.yaxis.get_offset_text().set_fontsize(7)
        open_frame(axes)
    figure.legend(loc="outside lower center", ncols=len(groups), frameon=False)
    return figure
