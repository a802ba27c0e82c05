"""Whether a cube's mean spectrum holds real peaks, and how far they have drifted."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gpu_thyro.maldi.processing.loops import MAD_TO_SIGMA
from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.spectra import Spectra

# Gaussian noise stays under 6 deviations in even the longest spectrum.
_CLEAR_DEVIATIONS = 8
_NEIGHBOURHOOD_POINTS = 2000

_OWN_LANDMARKS, _MODEL_LANDMARKS = 40, 60
_SEARCH_TOLERANCES = 10
_MIN_AGREEING_PEAKS = 3


def count_clear_peaks(mean: Spectra, peaks: Spectra, recipe: Recipe) -> int:
    """Peaks that noise cannot explain. The MAD rule alone finds hundreds in a blank.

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


@dataclass(frozen=True)
class Drift:
    ppm: float
    """NaN when too few peaks agree on a shift."""
    defeats_matching: bool


def mass_drift(peaks: Spectra, mz: np.ndarray, heights: np.ndarray, tolerance: float) -> Drift:
    """The shift that most of a cube's tallest peaks share, against the tallest reference peaks."""
    own = peaks.mz[np.argsort(-peaks.intensity, kind="stable")[:_OWN_LANDMARKS]]
    reference = mz[np.argsort(-heights, kind="stable")[:_MODEL_LANDMARKS]]
    shifts = (own[:, None] / reference[reference > 0] - 1).ravel()
    shifts = shifts[np.abs(shifts) <= _SEARCH_TOLERANCES * tolerance]
    shifts = shifts[np.argsort(np.abs(shifts), kind="stable")]
    agreeing = np.abs(shifts[:, None] - shifts) <= tolerance / 4
    support = agreeing.sum(axis=1)
    if support.max(initial=0) < _MIN_AGREEING_PEAKS:
        return Drift(np.nan, defeats_matching=False)
    shift = float(np.median(shifts[agreeing[support.argmax()]]))
    in_place = (np.abs(shifts) <= tolerance / 4).sum()
    is_convincing = support.max() > 2 * in_place + _MIN_AGREEING_PEAKS
    return Drift(shift * 1e6, defeats_matching=bool(is_convincing and abs(shift) > tolerance))
