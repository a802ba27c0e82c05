"""Whether a cube's mean spectrum holds real peaks, familiar ones, and how far they drift."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.spectra import MAD_TO_SIGMA, Spectra

# Gaussian noise stays under 6 standard deviations in even the longest spectrum.
_CLEAR_DEVIATIONS = 8
_NEIGHBOURHOOD_POINTS = 2000

_LANDMARKS = 40
_SEARCH_TOLERANCES = 20
_MIN_AGREEING_PEAKS, _MIN_AGREEING_SHARE = 3, 0.25


def count_clear_peaks(mean: Spectra, peaks: Spectra, recipe: Recipe) -> int:
    """Count the peaks that noise cannot explain. The MAD rule alone finds hundreds in a blank.

    Noise is judged nearby, since it falls with mass. The ends are skipped, because TopHat leaves a
    sloping baseline's edge standing there.
    """
    mz, values = mean[0]
    edge = min(recipe.baseline_half_window_points, len(mz) // 10)
    points = np.searchsorted(mz, peaks.mz)
    points = points[(points >= edge) & (points < len(mz) - edge)]
    block_count = max(1, len(mz) // _NEIGHBOURHOOD_POINTS)
    borders = np.linspace(0, len(mz), block_count + 1).astype(int)
    clear = 0
    for first, last in pairwise(borders):
        heights = values[points[(points >= first) & (points < last)]]
        if len(heights):
            centre = np.median(values[first:last])
            noise = MAD_TO_SIGMA * np.median(np.abs(values[first:last] - centre))
            clear += int((heights > centre + _CLEAR_DEVIATIONS * noise).sum())
    return clear


def mass_drift_ppm(peaks: Spectra, mz: np.ndarray, heights: np.ndarray, tolerance: float) -> float:
    """Return the shift in ppm shared by a cube's tallest peaks against the reference's, or NaN."""
    observed = _tallest(peaks.mz, peaks.intensity, _LANDMARKS)
    reference = _tallest(mz, heights, 2 * _LANDMARKS)
    shifts = (observed[:, None] / reference[reference > 0] - 1).ravel()
    shifts = shifts[np.abs(shifts) <= _SEARCH_TOLERANCES * tolerance]
    shifts = shifts[np.argsort(np.abs(shifts), kind="stable")]
    agreeing = np.abs(shifts[:, None] - shifts) <= tolerance / 4
    support = agreeing.sum(axis=1)
    if support.max(initial=0) < max(
        _MIN_AGREEING_PEAKS, _MIN_AGREEING_SHARE * min(len(observed), len(reference))
    ):
        return np.nan
    return float(np.median(shifts[agreeing[support.argmax()]])) * 1e6


def share_recognised(
    peaks: Spectra, mz: np.ndarray, heights: np.ndarray, tolerance: float, shift_ppm: float = 0.0
) -> float:
    """Return the share of the tallest reference peaks that are among the cube's tall peaks."""
    observed = _tallest(peaks.mz, peaks.intensity, 2 * _LANDMARKS) / (1 + shift_ppm / 1e6)
    landmarks = _tallest(mz, heights, _LANDMARKS)
    return float(
        (np.abs(observed[:, None] - landmarks) <= tolerance * landmarks).any(axis=0).mean()
    )


def least_share_recognised(of_training: Sequence[float]) -> float:
    """A cube must show two thirds as many peaks as the training cubes' 10th percentile."""
    return float(2 / 3 * np.quantile(of_training, 0.1))


def _tallest(mz: np.ndarray, heights: np.ndarray, count: int) -> np.ndarray:
    return mz[np.argsort(-heights, kind="stable")[:count]]
