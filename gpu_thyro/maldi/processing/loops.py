"""The CPU's inner loops. Each spectrum goes through every step while it is in the core's cache.

SciPy's filters give the same numbers, but one step at a time, in float64 and without vector
instructions. Plain loops here index slices from zero, since any other index makes Numba test for a
negative one, and LLVM then will not vectorise. Where it cannot do so anyway, the loops use `lanes`.

Numba's cache notices changes to this file alone. After editing `lanes`, `median` or `top_hat`,
delete the `__pycache__` beside them.
"""

from typing import Any

import numba
import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.maldi.processing.lanes import (
    EVERY_LANE,
    LANES,
    greater,
    lanes_above,
    load,
    lowest_bit,
    repeated,
    store,
)
from gpu_thyro.maldi.processing.median import INFINITY_BITS, MASK_POINTS, median
from gpu_thyro.maldi.processing.top_hat import top_hat, top_hat_scratch
from gpu_thyro.maldi.spectra import MAD_TO_SIGMA

_ZERO = np.float32(0)
_ALL_BUT_THE_SIGN = 0x7FFFFFFF


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@compiled
def _add_pair(total: Any, weight: Any, raw: np.ndarray, at: int, step: int) -> Any:
    return total + weight * (load(raw, at - step) + load(raw, at + step))


@compiled
def _smooth(raw: np.ndarray, out: np.ndarray, weights: np.ndarray) -> None:
    points, window = len(raw), len(weights)
    half = window // 2
    if points < window:
        for i in range(points):
            out[i] = raw[i] if raw[i] > 0 else _ZERO
        return
    by_step, zero = weights[half, half:].astype(np.float32), repeated(_ZERO)
    # Four vectors at a time keep the adders busy, since each sum waits for its last term.
    end = points - half - (points - 2 * half) % (4 * LANES)
    for at in range(half, end, 4 * LANES):
        weight = repeated(by_step[0])
        first, second = weight * load(raw, at), weight * load(raw, at + LANES)
        third, fourth = weight * load(raw, at + 2 * LANES), weight * load(raw, at + 3 * LANES)
        for step in range(1, half + 1):
            weight = repeated(by_step[step])
            first = _add_pair(first, weight, raw, at, step)
            second = _add_pair(second, weight, raw, at + LANES, step)
            third = _add_pair(third, weight, raw, at + 2 * LANES, step)
            fourth = _add_pair(fourth, weight, raw, at + 3 * LANES, step)
        store(out, at, greater(first, zero))
        store(out, at + LANES, greater(second, zero))
        store(out, at + 2 * LANES, greater(third, zero))
        store(out, at + 3 * LANES, greater(fourth, zero))
    for at in range(end, points - half):
        total = by_step[0] * raw[at]
        for step in range(1, half + 1):
            total += by_step[step] * (raw[at - step] + raw[at + step])
        out[at] = total if total > 0 else _ZERO
    for place in range(window):
        if place != half:
            first = 0 if place < half else points - window
            fitted = 0.0
            for i in range(window):
                fitted += weights[place, i] * raw[first + i]
            out[first + place] = fitted if fitted > 0 else 0.0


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
    scratch = top_hat_scratch(longest, baseline_half)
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
                top_hat(spectrum, half_done, baseline_half, scratch)
                _smooth(half_done, spectrum, weights)
            else:
                _smooth(spectrum, half_done, weights)
                top_hat(half_done, spectrum, baseline_half, scratch)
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
            total += float(max(heights[i], _ZERO))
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
    if half >= LANES and half <= point < len(spectrum) - half:
        heights = repeated(height)
        for covered in range(LANES, half + LANES, LANES):
            reach = min(covered, half)
            left, right = load(spectrum, point - reach), load(spectrum, point + reach + 1 - LANES)
            if lanes_above(heights, left) != EVERY_LANE or lanes_above(right, heights):
                return False
        return True
    for step in range(1, half + 1):
        before = spectrum[point - step] if step <= point else _ZERO
        after = spectrum[point + step] if point + step < len(spectrum) else _ZERO
        if before >= height or after > height:
            return False
    return True


@compiled
def _find_summits(spectrum: np.ndarray, least: np.float32, summits: np.ndarray) -> int:
    """List the few points that could be peaks, and return their number.

    They are those of at least this height that top both neighbours, and those near the two ends.
    """
    summits[0], count, floor = 0, 1, repeated(least)
    end = 1 + max(len(spectrum) - 2, 0) // MASK_POINTS * MASK_POINTS
    for at in range(1, end, MASK_POINTS):
        bits = 0
        for first in range(0, MASK_POINTS, LANES):
            left, heights = load(spectrum, at + first - 1), load(spectrum, at + first)
            needed = greater(load(spectrum, at + first + 1), floor)
            bits |= (lanes_above(heights, left) & ~lanes_above(needed, heights)) << first
        while bits:
            summits[count] = at + lowest_bit(bits)
            count, bits = count + 1, bits & (bits - 1)
    for at in range(end, len(spectrum)):
        summits[count] = at
        count += 1
    return count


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
    scratch, summits = np.empty(longest, np.float32), np.empty(longest, np.int64)
    found = 0
    for row in range(rows):
        spectrum = values[starts[row] : starts[row + 1]]
        if len(spectrum):
            threshold = signal_to_noise * mad_noise(spectrum, scratch)
            for point in summits[: _find_summits(spectrum, np.float32(threshold), summits)]:
                if spectrum[point] > threshold and _tops_its_window(spectrum, point, half):
                    peak_mz[found], heights[found] = mz[mz_starts[row] + point], spectrum[point]
                    found += 1
        peak_starts[row + 1] = found
    return peak_mz[:found].copy(), heights[:found].copy(), peak_starts
