"""Bins for single pixels, which keep the peaks of cells that fill only a little of each smear."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.maldi.binning import NO_COLUMN, Bins, bin_peaks
from gpu_thyro.maldi.settings import MaldiSettings, Recipe
from gpu_thyro.maldi.spectra import MAD_TO_SIGMA, Features, Spectra

_NOISE_SAMPLES, _CLEAR_DEVIATIONS = 41, 5
_LEAST_PIXELS, _LEAST_SHARE = 2, 0.02


def clear_peaks(spectra: Spectra, peaks: Spectra, recipe: Recipe, is_centroid: bool) -> Spectra:
    """Keep the peaks that stand clear of the noise around them. Most of a pixel's peaks do not."""
    rows, mz = peaks.row_of_point, peaks.mz_of_point
    found = (np.searchsorted(spectra[row][0], peaks[row][0]) for row in range(len(peaks)))
    points, lengths = np.concatenate([np.empty(0, int), *found]), spectra.lengths[rows]
    step = 1 if is_centroid else recipe.peak_half_window_points
    span = np.minimum(step * (_NOISE_SAMPLES - 1), lengths - 1)
    first = spectra.starts[rows] + np.clip(points - span // 2, 0, lengths - 1 - span)
    offsets = span[:, None] * np.arange(_NOISE_SAMPLES) // (_NOISE_SAMPLES - 1)
    around = spectra.intensity[first[:, None] + offsets]
    centre = np.median(around, axis=1)
    noise = MAD_TO_SIGMA * np.median(np.abs(around - centre[:, None]), axis=1)
    is_clear = peaks.intensity > centre + _CLEAR_DEVIATIONS * noise
    if is_centroid:
        # So short a list has been rid of its noise already.
        is_clear |= lengths < _NOISE_SAMPLES
    else:
        # TopHat leaves the ends of a sloping baseline standing.
        edge = np.minimum(recipe.baseline_half_window_points, lengths // 10)
        is_clear &= (points >= edge) & (points < lengths - edge)
    counts = np.bincount(rows[is_clear], minlength=len(peaks))
    return Spectra(mz[is_clear], peaks.intensity[is_clear], starts_of(counts))


def with_recurring_peaks(
    frequent: Bins, cubes: Sequence[Spectra], clear: Iterable[Spectra], settings: MaldiSettings
) -> Bins:
    """Add a bin for each peak that is clear in a few pixels of `min_frequency` of the cubes.

    `frequent` comes from all the peaks of `cubes`. Its filter counts glass, and so loses every
    peak of cells that cover less than `min_frequency` of the pixels.
    """
    tolerance = settings.tolerance_ppm / 1e6
    recurring = _recurring_mz(clear, settings)
    is_new = _window_of(recurring, Features.around(frequent.mz, tolerance)) == NO_COLUMN
    if not is_new.any():
        return frequent

    mz = np.concatenate([frequent.mz, recurring[is_new]])
    order = np.argsort(mz)
    # The last entry leaves NO_COLUMN as it is.
    columns = np.append(np.argsort(order), NO_COLUMN)[frequent.peak_column]
    mz, is_added = mz[order], order >= len(frequent.mz)
    peaks = np.concatenate([cube.mz_of_point for cube in cubes])
    heights = np.concatenate([cube.intensity for cube in cubes])
    lengths = np.concatenate([cube.lengths for cube in cubes])
    rows = np.repeat(np.arange(len(lengths)), lengths)

    # An added bin takes each pixel's tallest peak in its window, as a model reads a feature.
    windows = _window_of(peaks, Features.around(mz, tolerance))
    free = np.flatnonzero((columns == NO_COLUMN) & (windows != NO_COLUMN) & is_added[windows])
    free = free[np.argsort(-heights[free], kind="stable")]
    taken = free[np.unique(rows[free] * len(mz) + windows[free], return_index=True)[1]]
    columns[taken] = windows[taken]
    is_kept = columns != NO_COLUMN
    return Bins(
        mz=mz,
        frequency=np.bincount(columns[is_kept], minlength=len(mz)) / len(lengths),
        mean_height=np.bincount(columns[is_kept], heights[is_kept], len(mz)) / len(lengths),
        peak_mz=np.where(is_kept, mz[columns], frequent.peak_mz),
        peak_column=columns,
    )


def _recurring_mz(clear: Iterable[Spectra], settings: MaldiSettings) -> np.ndarray:
    binned = partial(bin_peaks, tolerance_ppm=settings.tolerance_ppm, strict=False)
    per_cube = []
    for peaks in clear:
        bins = binned([peaks], min_frequency=_LEAST_SHARE)
        recurs = np.rint(bins.frequency * len(peaks)) >= _LEAST_PIXELS
        per_cube.append((bins.mz[recurs], bins.mean_height[recurs]))
    return binned([Spectra.from_rows(per_cube)], min_frequency=settings.min_frequency).mz


def _window_of(mz: np.ndarray, features: Features) -> np.ndarray:
    """The feature whose window holds each m/z, or NO_COLUMN."""
    place = np.searchsorted(features.lower, mz, "right") - 1
    return np.where(mz < np.append(features.upper, -np.inf)[place], place, NO_COLUMN)
