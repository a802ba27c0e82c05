"""Finding peaks: on a mean of binned profiles, or among lists of centroids."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import pdtrc

from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.spectra import MAD_TO_SIGMA

BINS_PER_WIDTH = 3

# In bins. The narrowest filter parts a shoulder from its neighbour, and the others see weak peaks.
_SCALES = (0.8, 1.6, 3.2)
_NOISE_BLOCK_BINS = 100 * BINS_PER_WIDTH
# Averaging many pixels leaves ripples of the baseline that are small, and yet far above the noise.
_LEAST_NOISE_OF_LEVEL, _LEAST_NOISE_OF_TALLEST = 0.002, 1e-4
_LEAST_SHARE_OF_NOISE = 0.4
_CHANCE, _LONGEST_GAP_BINS = 1e-7, 20 * BINS_PER_WIDTH


class Peaks(NamedTuple):
    log_mz: np.ndarray
    heights: np.ndarray
    support: np.ndarray
    """For a profile, the ratio of signal to noise. For centroids, how many were gathered."""


def profile_peaks(
    log_mz: np.ndarray, spectrum: np.ndarray, recipe: Recipe, half: np.ndarray | None = None
) -> Peaks:
    """Return the places where the root of a binned spectrum bends downward more than noise can.

    Unlike a local maximum, a bend also shows a peak on the flank of a taller one, and is blind to
    what is left of the baseline. The root evens out the noise of counting.

    In a crowded spectrum the peaks themselves pass for noise. `half` is the mean of half of the
    spectra, which differs from the whole mean by noise alone.
    """
    if len(spectrum) < 3 or not spectrum.any():
        return Peaks(*np.empty((3, 0)))
    level = _by_block(spectrum, 0.5)
    root = np.sqrt(spectrum + level)
    least_noise = np.maximum(
        _LEAST_NOISE_OF_LEVEL * np.sqrt(level), _LEAST_NOISE_OF_TALLEST * root.max()
    )
    places, ratios, half_window = np.empty(0), np.empty(0), recipe.peak_half_window_points
    for scale in _SCALES:
        bend = _bend(root, scale)
        noise = _noise_of(bend)
        if half is not None:
            unrepeated = _noise_of(_bend(np.sqrt(half + level) - root, scale))
            noise = np.clip(unrepeated, _LEAST_SHARE_OF_NOISE * noise, noise)
        ratio = bend / np.maximum(noise, least_noise / scale**2)
        is_top = bend == ndimage.maximum_filter1d(bend, 2 * half_window + 1)
        is_top[1:] &= bend[1:] > bend[:-1]
        tops = np.flatnonzero((is_top & (ratio > recipe.signal_to_noise))[1:-1]) + 1
        left, middle, right = bend[tops - 1], bend[tops], bend[tops + 1]
        found = tops + (right - left) / (2 * (2 * middle - left - right))
        is_new = np.ones(len(found), bool)
        if len(places):
            known = nearest(places, found)
            is_new = np.abs(places[known] - found) > max(half_window, BINS_PER_WIDTH, 2 * scale)
            np.maximum.at(ratios, known[~is_new], ratio[tops[~is_new]])
        places, ratios = np.r_[places, found[is_new]], np.r_[ratios, ratio[tops[is_new]]]
        order = np.argsort(places)
        places, ratios = places[order], ratios[order]
    bins = np.arange(len(spectrum))
    heights = np.interp(places, bins, spectrum - level)
    is_raised = heights > 0
    return Peaks(np.interp(places, bins, log_mz)[is_raised], heights[is_raised], ratios[is_raised])


def recurring_peaks(
    log_mz: np.ndarray, heights: np.ndarray, tolerance: float, least: int, lists: int
) -> Peaks:
    """Return the places where pooled centroids crowd together, with their summed heights.

    A place needs `least` centroids within the tolerance. Unless that is one, it also needs more
    than the noise centroids around it could give by chance, or else to be in half of the `lists`.
    """
    if not len(log_mz):
        return Peaks(*np.empty((3, 0)))
    step, reach = tolerance / BINS_PER_WIDTH, BINS_PER_WIDTH
    cells = np.floor(log_mz / step).astype(np.int64)
    cells -= cells.min() - 2 * reach
    # Long empty stretches are shortened, so that the filters' cost follows the data.
    if cells.max() > len(cells):
        occupied, which = np.unique(cells, return_inverse=True)
        cells = np.cumsum(np.minimum(np.diff(occupied, prepend=0), _LONGEST_GAP_BINS))[which]
    counts = np.bincount(cells, minlength=cells.max() + 2 * reach + 1).astype(float)
    density = ndimage.gaussian_filter1d(counts, 1.0, mode="constant")
    is_top = (density > 0) & (density == ndimage.maximum_filter1d(density, 2 * reach - 1))
    tops = np.flatnonzero(is_top)
    tops = tops[np.diff(tops, prepend=-reach) >= reach]
    if least > 1:
        crowds = ndimage.convolve1d(counts, np.ones(2 * reach - 1), mode="constant")
        # Clipping leaves the peaks themselves out of the background.
        usual = _by_block(crowds, 0.5)
        clipped = np.minimum(crowds, usual + 3 * np.sqrt(usual) + 1)
        background = ndimage.uniform_filter1d(clipped, _NOISE_BLOCK_BINS).clip(min=0)[tops]
        is_common = crowds[tops] >= np.minimum(lists, lists / 2 + background)
        tops = tops[is_common | (pdtrc(crowds[tops] - 1, background) < _CHANCE)]
        if not len(tops):
            return Peaks(*np.empty((3, 0)))
    owner = nearest(tops, np.arange(len(counts)))[cells]
    is_near = np.abs(cells - tops[owner]) <= reach
    owner, found = owner[is_near], np.bincount(owner[is_near], minlength=len(tops))
    places, sums = (np.bincount(owner, each[is_near], len(tops)) for each in (log_mz, heights))
    is_kept = found >= least
    return Peaks(places[is_kept] / found[is_kept], sums[is_kept], found[is_kept])


def nearest(ascending: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the index of the value that is nearest to each target."""
    return np.searchsorted((ascending[:-1] + ascending[1:]) / 2, targets)


def greatest(values: np.ndarray, most: int) -> np.ndarray:
    """Return the indices of the `most` greatest values, ascending."""
    return np.sort(np.argsort(-values, kind="stable")[:most])


def _bend(values: np.ndarray, scale: float) -> np.ndarray:
    smooth = ndimage.gaussian_filter1d(values, scale, mode="nearest")
    return -np.diff(smooth, 2, prepend=smooth[0], append=smooth[-1])


def _noise_of(bend: np.ndarray) -> np.ndarray:
    """The local standard deviation, from the lower quartile, which crowded peaks raise least."""
    quartile_to_median = 2.117
    return MAD_TO_SIGMA * quartile_to_median * _by_block(np.abs(bend), 0.25)


def _by_block(values: np.ndarray, quantile: float) -> np.ndarray:
    """A quantile of the values in each block, interpolated between the blocks' middles."""
    size = min(len(values), _NOISE_BLOCK_BINS)
    firsts = np.linspace(0, len(values) - size, -(-len(values) // size)).astype(int)
    rank = int(quantile * (size - 1))
    of_block = np.partition(values[firsts[:, None] + np.arange(size)], rank)[:, rank]
    return np.interp(np.arange(len(values)), firsts + size / 2, of_block)
