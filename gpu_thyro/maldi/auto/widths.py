"""Settings from the data: the instrument's peak width, and the windows that follow from it.

They are measured once, without labels, on a few pixels of a few training cubes. The width is then
rounded coarsely, so that it tells of the instrument and not of any patient.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from gpu_thyro.errors import DamagedFileError
from gpu_thyro.maldi.auto.sampling import evenly_chosen, scattered_pixels
from gpu_thyro.maldi.imzml.cube import Cube
from gpu_thyro.maldi.imzml.representation import holds_centroids
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.maldi.spectra import MAD_TO_SIGMA, Spectra

_CUBES, _PIXELS, _MOST_POINTS = 9, 64, 1 << 22
_TALL_PEAKS, _MAXIMA_TRIED, _LEAST_PEAKS = 30, 300, 3
_CLEAR_DEVIATIONS, _BLOCKS, _LEAST_BLOCK_POINTS = 8, 40, 50
_PREFERRED_NUMBERS = np.array([1.0, 1.5, 2.2, 3.3, 4.7, 6.8, 10.0])
_NARROWEST_PPM, _WIDEST_PPM, _UNKNOWN_PPM = 3.3, 15_000.0, 2200.0
_LEAST_WIDTH_POINTS = 2
_SCATTERS_PER_WIDTH, _WIDEST_SCATTER_PPM = 3, 3300.0
_BASELINE_WIDTHS, _PEAK_WIDTHS, _SIGNAL_TO_NOISE = 10, 0.7, 4.0


def settle(settings: MaldiSettings, cubes: Sequence[Path]) -> dict[str, Any]:
    """Return a value for each setting that follows the data, and that the study does not state."""
    width, spacing = settings.peak_width_ppm, settings.point_spacing_ppm
    if width is None or spacing is None:
        measured_width, measured_spacing = _measure(cubes, settings.spectra)
        width, spacing = width or measured_width, spacing or measured_spacing
    points = width / spacing
    derived = {
        "tolerance_ppm": width,
        "smoothing_half_window_points": 0,
        "baseline_half_window_points": int(np.clip(round(_BASELINE_WIDTHS * points), 1, 2000)),
        "peak_half_window_points": int(np.clip(round(_PEAK_WIDTHS * points), 1, 2000)),
        "signal_to_noise": _SIGNAL_TO_NOISE,
    }
    unstated = {key: derived[key] for key in derived if key not in settings.model_fields_set}
    return {"peak_width_ppm": width, "point_spacing_ppm": spacing, **unstated}


def _measure(paths: Sequence[Path], kind: str) -> tuple[float, float]:
    """Return the peak width and the spacing of points, in ppm."""
    widths, spacings = list[float](), list[float]()
    peak_lists: list[list[tuple[np.ndarray, np.ndarray]]] = []
    # The others are tried only while the evenly chosen cubes leave too little to go by.
    chosen = evenly_chosen(len(paths), _CUBES).tolist()
    for turn, number in enumerate(dict.fromkeys([*chosen, *range(len(paths))])):
        if turn >= _CUBES and np.isfinite(widths).sum() + len(peak_lists) >= _LEAST_PEAKS:
            break
        # A damaged file is for its own task to report.
        with suppress(DamagedFileError, OSError):
            cube = Cube(paths[number])
            if not (rows := _sound_rows(cube)):
                continue
            if holds_centroids(cube, kind)[0]:
                peak_lists.append(rows)
            else:
                widths.append(profile_width(rows))
                spacings.append(_middle_spacing(rows[0][0]))
    if len(peak_lists) > len(spacings):
        width = _preferred(min(centroid_width(peak_lists), _WIDEST_SCATTER_PPM))
        return width, float(f"{width / _SCATTERS_PER_WIDTH:.2g}")
    spacing = float(f"{_median(spacings, _UNKNOWN_PPM / 10):.2g}")
    return _preferred(max(_median(widths, _UNKNOWN_PPM), _LEAST_WIDTH_POINTS * spacing)), spacing


def _sound_rows(cube: Cube) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return some spectra from all over the cube, the brightest first."""
    lengths = cube.header.mz.length
    most = int(np.clip(_MOST_POINTS // max(lengths.max(), 1), 1, _PIXELS))
    pixels = scattered_pixels(cube.coordinates, np.flatnonzero(lengths), most)
    spectra = cube.read(pixels) if len(pixels) else Spectra.from_rows([])
    rows = [(mz[mz > 0], values[mz > 0].astype(float)) for mz, values in spectra.rows()]
    sound = [row for row in rows if np.isfinite(row[1]).all() and (row[1] > 0).any()]
    return sorted(sound, key=lambda row: -row[1].sum())


def profile_width(rows: Sequence[tuple[np.ndarray, np.ndarray]]) -> float:
    """Return the median width at half height of the mean's tallest peaks in ppm, or NaN."""
    mz = rows[0][0]
    mean = np.mean(
        [row[1] if np.array_equal(row[0], mz) else np.interp(mz, *row) for row in rows], axis=0
    )
    blocks = np.array_split(np.arange(len(mz)), np.clip(len(mz) // _LEAST_BLOCK_POINTS, 1, _BLOCKS))
    middles = [block.mean() for block in blocks]
    heights = mean - np.interp(np.arange(len(mz)), middles, [np.median(mean[b]) for b in blocks])
    spreads = [np.median(np.abs(heights[block] - np.median(heights[block]))) for block in blocks]
    noise = MAD_TO_SIGMA * np.repeat(spreads, [len(block) for block in blocks])
    is_top = np.r_[False, (heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]), False]
    tops = np.flatnonzero(is_top[: len(mz)] & (heights > _CLEAR_DEVIATIONS * noise))
    widths = []
    for top in tops[np.argsort(-heights[tops], kind="stable")[:_MAXIMA_TRIED]]:
        left = _half_height_mz(mz[top::-1], heights[top::-1])
        right = _half_height_mz(mz[top:], heights[top:])
        if right > left:
            widths.append((right - left) / mz[top] * 1e6)
        if len(widths) == _TALL_PEAKS:
            break
    return _median(widths, np.nan)


def _half_height_mz(mz: np.ndarray, heights: np.ndarray) -> float:
    """Where the heights first fall to half of the first; NaN if they rise above it sooner."""
    half = heights[0] / 2
    stop = int(((heights <= half) | (heights > heights[0])).argmax())
    if heights[stop] > half:
        return np.nan
    return float(np.interp(half, heights[[stop, stop - 1]], mz[[stop, stop - 1]]))


def _middle_spacing(mz: np.ndarray) -> float:
    """The step in ppm near the middle of the points. A median skips any runs that were cut out."""
    middle = mz[len(mz) * 2 // 5 : len(mz) * 3 // 5 + 2]
    steps = np.diff(middle) / middle[1:] * 1e6
    return _median(steps[steps > 0], np.nan)


def centroid_width(cubes: Sequence[Sequence[tuple[np.ndarray, np.ndarray]]]) -> float:
    """Return three times the scatter of tall centroids between pixels, in ppm.

    Where a cube has one spectrum, or its pixels share an axis, the scatter is that between cubes.
    Where all cubes share an axis, any width will do that keeps its masses apart.
    """
    brightest = [rows[0] for rows in cubes]
    for groups in (cubes, [brightest]):
        scatter = _median([_scatter(rows) for rows in groups], 0.0)
        if scatter > _NARROWEST_PPM / 100:
            return _SCATTERS_PER_WIDTH * scatter
    gaps = np.diff(np.log(np.unique(brightest[0][0]))) * 1e6
    return min(float(np.quantile(gaps, 0.01)) / 4, _UNKNOWN_PPM) if len(gaps) else _UNKNOWN_PPM


def _scatter(rows: Sequence[tuple[np.ndarray, np.ndarray]]) -> float:
    """The standard deviation in ppm of one ion's m/z, from pairs of similarly bright spectra.

    A pair's common shift counts as scatter, since the pixels of a cube are not recalibrated apart.
    """
    offsets = [np.empty(0)]
    for (mz, heights), (other, _) in pairwise(rows[: max(2, len(rows) // 2)]):
        tall = mz[np.argsort(-heights, kind="stable")[:_TALL_PEAKS]]
        nearest = np.searchsorted((other[1:] + other[:-1]) / 2, tall)
        offsets.append(np.abs(other[nearest] / tall - 1) * 1e6)
    pooled = np.concatenate(offsets)
    if len(pooled) < _LEAST_PEAKS:
        return np.nan
    # An ion that the other spectrum lacks lies far beyond the lower quartile.
    matched = pooled[pooled <= 10 * np.quantile(pooled, 0.25)]
    return MAD_TO_SIGMA * float(np.median(matched)) / np.sqrt(2)


def _median(values: Any, otherwise: float) -> float:
    known = np.asarray(values, float)[np.isfinite(values)]
    return float(np.median(known)) if len(known) else otherwise


def _preferred(ppm: float) -> float:
    """The nearest of six round numbers in each decade."""
    ppm = float(np.clip(ppm, _NARROWEST_PPM, _WIDEST_PPM))
    choices = _PREFERRED_NUMBERS * 10.0 ** np.floor(np.log10(ppm))
    return float(f"{choices[np.abs(np.log(choices / ppm)).argmin()]:.2g}")
