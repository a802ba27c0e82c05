"""The CPU's inner loops. Each spectrum goes through every step while it is in the core's cache.

SciPy's filters give the same numbers, but one step at a time, in float64 and without vector
instructions. Loops here index slices from zero: any other index makes Numba test for a negative
one, and LLVM then will not vectorise.
"""

import numba
import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.maldi.processing.median import INFINITY_BITS, median
from gpu_thyro.maldi.spectra import MAD_TO_SIGMA

_SMOOTHING_TILE = 2048
_ZERO = np.float32(0)
_ALL_BUT_THE_SIGN = 0x7FFFFFFF


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@compiled
def _add_five_pairs(
    tile: np.ndarray, left: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> None:
    """Add five steps of the filter in one pass. `left` begins at the outermost of them."""
    first, second, third, fourth, fifth = weights[:5]
    for i in range(len(tile)):
        total = tile[i] + first * (left[i + 4] + right[i])
        total += second * (left[i + 3] + right[i + 1])
        total += third * (left[i + 2] + right[i + 2])
        total += fourth * (left[i + 1] + right[i + 3])
        tile[i] = total + fifth * (left[i] + right[i + 4])


@compiled
def _smooth(raw: np.ndarray, out: np.ndarray, weights: np.ndarray) -> None:
    points, window = len(raw), len(weights)
    half = window // 2
    if points < window:
        for i in range(points):
            out[i] = raw[i] if raw[i] > 0 else _ZERO
        return
    by_step = weights[half, half:].astype(np.float32)
    for start in range(half, points - half, _SMOOTHING_TILE):
        tile = out[start : min(start + _SMOOTHING_TILE, points - half)]
        centre, weight = raw[start:], by_step[0]
        for i in range(len(tile)):
            tile[i] = weight * centre[i]
        for step in range(1, half - 3, 5):
            _add_five_pairs(tile, raw[start - step - 4 :], raw[start + step :], by_step[step:])
        for step in range(half - half % 5 + 1, half + 1):
            left, right, weight = raw[start - step :], raw[start + step :], by_step[step]
            for i in range(len(tile)):
                tile[i] += weight * (left[i] + right[i])
        for i in range(len(tile)):
            tile[i] = tile[i] if tile[i] > 0 else _ZERO
    for place in range(window):
        if place != half:
            first = 0 if place < half else points - window
            fitted = 0.0
            for i in range(window):
                fitted += weights[place, i] * raw[first + i]
            out[first + place] = fitted if fitted > 0 else 0.0


@compiled
def _widen(values: np.ndarray, out: np.ndarray, covered: int, reach: int, is_max: bool) -> None:
    """From the extremes of windows of `covered` points, make those of `reach` more points."""
    second, third = values[min(covered, reach) :], values[min(2 * covered, reach) :]
    fourth = values[reach:]
    if is_max:
        for i in range(len(out)):
            out[i] = max(max(values[i], second[i]), max(third[i], fourth[i]))
    else:
        for i in range(len(out)):
            out[i] = min(min(values[i], second[i]), min(third[i], fourth[i]))


@compiled
def _running_extreme(scratch: np.ndarray, row: int, points: int, half: int, is_max: bool) -> int:
    """Take the maximum or minimum around each of the points that begin at `scratch[row, half]`.

    Each pass makes the window four times as wide. The result begins at the same column, in the row
    that is returned.
    """
    window, length, covered = 2 * half + 1, points + 2 * half, 1
    scratch[row, :half] = scratch[row, half + points : length] = -np.inf if is_max else np.inf
    while covered < window:
        reach = min(3 * covered, window - covered)
        length -= reach
        first = half if covered + reach == window else 0
        _widen(scratch[row], scratch[1 - row, first : first + length], covered, reach, is_max)
        row, covered = 1 - row, covered + reach
    return row


@compiled
def _top_hat(raw: np.ndarray, out: np.ndarray, half: int, scratch: np.ndarray) -> None:
    points = len(raw)
    _copy(raw, scratch[0, half:])
    eroded = _running_extreme(scratch, 0, points, half, False)
    baseline = scratch[_running_extreme(scratch, eroded, points, half, True), half:]
    for i in range(points):
        above = raw[i] - baseline[i]
        out[i] = above if above > 0 else _ZERO


@compiled
def _is_finite(raw: np.ndarray) -> bool:
    bits, largest = raw.view(np.int32), np.int32(0)
    for i in range(len(bits)):
        largest = max(largest, np.int32(bits[i] & _ALL_BUT_THE_SIGN))
    return bool(largest < INFINITY_BITS)


@compiled
def _varies(raw: np.ndarray) -> bool:
    point = 1
    while point < len(raw) and raw[point] == raw[0]:
        point += 1
    return point < len(raw)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"})
def _trapezoid_area(values: np.ndarray, mz: np.ndarray) -> float:
    next_values, next_mz = values[1:], mz[1:]
    total = 0.0
    for i in range(len(next_values)):
        total += (np.float64(values[i]) + np.float64(next_values[i])) * (next_mz[i] - mz[i])
    return total / 2


@compiled
def correct_and_normalise(
    values: np.ndarray,
    starts: np.ndarray,
    mz: np.ndarray,
    mz_starts: np.ndarray,
    weights: np.ndarray,
    baseline_half: int,
    baseline_first: bool,
    longest: int,
) -> np.ndarray:
    """Process `values` in place, and return each row's area. Unusable rows become zeros."""
    areas = np.zeros(len(mz_starts))
    between = np.empty(longest, np.float32)
    scratch = np.empty((2, longest + 2 * baseline_half), np.float32)
    for row in range(len(areas)):
        spectrum = values[starts[row] : starts[row + 1]]
        half_done = between[: len(spectrum)]
        is_finite = _is_finite(spectrum)
        area = 0.0 if is_finite else np.nan
        # Smoothing a flat line leaves rounding error, which normalising would blow up into peaks.
        if is_finite and _varies(spectrum):
            if not baseline_half:
                _copy(spectrum, half_done)
                _smooth(half_done, spectrum, weights)
            elif baseline_first:
                _top_hat(spectrum, half_done, baseline_half, scratch)
                _smooth(half_done, spectrum, weights)
            else:
                _smooth(spectrum, half_done, weights)
                _top_hat(half_done, spectrum, baseline_half, scratch)
            area = _trapezoid_area(spectrum, mz[mz_starts[row] :])
        scale = np.float32(1 / area)
        if 0 < scale < np.inf:
            for i in range(len(spectrum)):
                spectrum[i] *= scale
        else:
            spectrum[:] = 0
            area = 0.0 if area < np.inf else np.nan
        areas[row] = area
    return areas


@compiled
def normalise_centroids(values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's positive values as shares of their sum, and the sums.

    A row with a value that is not finite becomes zeros, and its sum is NaN.
    """
    shares, sums = np.zeros(len(values), np.float32), np.zeros(len(starts) - 1)
    for row in range(len(sums)):
        heights, total = values[starts[row] : starts[row + 1]], 0.0
        for i in range(len(heights)):
            total += max(heights[i], _ZERO)
        sums[row] = total if _is_finite(heights) else np.nan
        if sums[row] > 0:
            of_row = shares[starts[row] :]
            for i in range(len(heights)):
                of_row[i] = heights[i] / total if heights[i] > 0 else 0.0
    return shares, sums


@compiled
def mad_noise(spectrum: np.ndarray, scratch: np.ndarray) -> float:
    centre, deviations = median(spectrum), scratch[: len(spectrum)]
    for i in range(len(spectrum)):
        deviations[i] = abs(spectrum[i] - centre)
    return MAD_TO_SIGMA * float(median(deviations))


@compiled
def _tops_its_window(spectrum: np.ndarray, point: int, half: int) -> bool:
    """Whether a point is above all within `half` to its left, and below none to its right."""
    height = spectrum[point]
    for step in range(1, half + 1):
        left = spectrum[point - step] if step <= point else _ZERO
        right = spectrum[point + step] if point + step < len(spectrum) else _ZERO
        if left >= height or right > height:
            return False
    return True


@compiled
def _flag_summits(spectrum: np.ndarray, least: np.float32, flags: np.ndarray) -> None:
    """Flag the few points that could be peaks: both ends, and the tall ones among neighbours."""
    middle, right, inner = spectrum[1:], spectrum[2:], flags[1:]
    for i in range(len(right)):
        inner[i] = (middle[i] > spectrum[i]) & (middle[i] >= max(right[i], least))
    flags[0] = flags[len(spectrum) - 1] = True
    flags[len(spectrum) : len(spectrum) // 8 * 8 + 8] = False


@compiled
def pick_peaks(
    values: np.ndarray,
    starts: np.ndarray,
    mz: np.ndarray,
    mz_starts: np.ndarray,
    half: int,
    signal_to_noise: float,
    longest: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return all rows' peak m/z values and heights, and the index at which each row's begin."""
    rows = len(mz_starts)
    # Two peaks lie more than a half-window apart.
    capacity = len(values) // (half + 1) + rows
    peak_mz, heights = np.empty(capacity), np.empty(capacity, np.float32)
    peak_starts = np.zeros(rows + 1, np.int64)
    scratch = np.empty(longest, np.float32)
    flags = np.empty(longest // 8 * 8 + 8, np.uint8)
    flag_words = flags.view(np.uint64)
    found = 0
    for row in range(rows):
        spectrum = values[starts[row] : starts[row + 1]]
        if len(spectrum):
            threshold = signal_to_noise * mad_noise(spectrum, scratch)
            _flag_summits(spectrum, np.float32(threshold), flags)
            for word in range(len(spectrum) // 8 + 1):
                if not flag_words[word]:
                    continue
                for point in range(8 * word, 8 * word + 8):
                    is_tall = flags[point] and spectrum[point] > threshold
                    if is_tall and _tops_its_window(spectrum, point, half):
                        peak_mz[found] = mz[mz_starts[row] + point]
                        heights[found] = spectrum[point]
                        found += 1
        peak_starts[row + 1] = found
    return peak_mz[:found].copy(), heights[:found].copy(), peak_starts
