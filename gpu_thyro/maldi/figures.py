"""Figures of spectra and of the selected peaks."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from gpu_thyro.maldi.extract import CubeExtract
from gpu_thyro.maldi.processing.resampling import interpolate_at
from gpu_thyro.modality.panels import NEUTRAL_COLOUR, literal, new_figure, open_frame

_PLOTTED_POINTS = 12_000
_PEAKS_PER_ROW = 5


@dataclass(frozen=True)
class Group:
    """The cubes of one class, with each one's mean value of every selected peak."""

    name: str
    colour: str
    cubes: list[CubeExtract]
    values: np.ndarray


def spectra(groups: list[Group], selected_mz: np.ndarray) -> Figure:
    """Each group's mean spectrum, one above the other, with the selected peaks marked."""
    figure = new_figure(9, 0.7 + 1.6 * len(groups))
    panes = figure.subplots(len(groups), sharex=True, sharey=True, squeeze=False)[:, 0]
    ranges = np.array([cube.mass_range for group in groups for cube in group.cubes])
    mz = np.linspace(ranges.min(), ranges.max(), _PLOTTED_POINTS)
    for axes, group in zip(panes, groups, strict=True):
        for position in selected_mz:
            axes.axvline(position, color=NEUTRAL_COLOUR, alpha=0.35, linewidth=0.6, linestyle="--")
        mean = np.mean([_resampled(cube, mz) for cube in group.cubes], axis=0)
        axes.plot(mz, mean, color=group.colour, linewidth=0.7)
        axes.set_title(f"{literal(group.name)} (n = {len(group.cubes)})", loc="left", fontsize=10)
        open_frame(axes)
    panes[-1].set(xlabel="m/z", xlim=(mz[0] - 1, mz[-1] + 1))
    figure.supylabel("Normalised intensity", fontsize=10)
    return figure


def _resampled(cube: CubeExtract, mz: np.ndarray) -> np.ndarray:
    """The mean spectrum on `mz`, with peaks narrower than one step kept at their height."""
    values = np.zeros(len(mz)) if cube.is_centroid else interpolate_at(cube.mean, mz)[0]
    peaks = cube.mean_peaks
    np.maximum.at(values, np.searchsorted(mz, peaks.mz).clip(max=len(mz) - 1), peaks.intensity)
    return values


def selected_peaks(groups: list[Group], selected_mz: np.ndarray) -> Figure:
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
        axes.set_title(f"m/z {mz:.1f}", fontsize=9, loc="right")
        axes.ticklabel_format(axis="y", scilimits=(0, 0))
        axes.tick_params(labelsize=8)
        axes.yaxis.get_offset_text().set_fontsize(7)
        open_frame(axes)
    figure.legend(loc="outside lower center", ncols=len(groups), frameon=False)
    return figure
