"""The CPU's twins of the kernels in bins.cu."""

import numba
import numpy as np

from gpu_thyro.compute.jit import compiled

DROPPED_BITS = 15
_ONE = np.uint64(1)
_CODES, _FIRST_STEP = 1 << 16, 8


def encoded(values: np.ndarray) -> np.ndarray:
    """Return 16-bit codes for float32 values that are not negative. They are right to 0.2%.

    Unlike float16, a code has the whole range of float32, and Numba can read it.
    """
    codes = np.empty(values.shape, np.uint16)
    _encode(values.ravel().view(np.uint32), codes.ravel())
    return codes


def decoded(codes: np.ndarray) -> np.ndarray:
    return (codes.astype(np.uint32) << DROPPED_BITS).view(np.float32)


@compiled
def value_of(code: np.uint16) -> np.float32:
    return np.uint32(code << DROPPED_BITS).view(np.float32)


@compiled
def _encode(bits: np.ndarray, codes: np.ndarray) -> None:
    for i in range(len(bits)):
        codes[i] = (bits[i] + np.uint32(1 << (DROPPED_BITS - 1))) >> np.uint32(DROPPED_BITS)


@compiled
def _place_edges(
    axis: np.ndarray, edges: np.ndarray, clipped: np.ndarray, rights: np.ndarray, shares: np.ndarray
) -> None:
    """Fill in the edges as clipped to the axis, and the first point at or above each.

    `shares` says how far each edge lies from there toward the point before, as a share of the step.
    """
    # Unsigned indices spare Numba its test for a negative one.
    right = np.uint64(0)
    for edge in range(len(edges)):
        clipped[edge] = place = min(max(edges[edge], axis[0]), axis[-1])
        while axis[right] < place:
            right += _ONE
        rights[edge] = right
        if axis[right] > place:
            shares[edge] = (axis[right] - place) / (axis[right] - axis[right - _ONE])


@compiled
def _doubled_trapezoids(values: np.ndarray, mz: np.ndarray, areas: np.ndarray) -> None:
    next_values, next_mz = values[1:], mz[1:]
    for i in range(len(next_values)):
        areas[i] = (np.float64(values[i]) + np.float64(next_values[i])) * (next_mz[i] - mz[i])


@compiled
def average_into_bins(
    values: np.ndarray, starts: np.ndarray, mz: np.ndarray, mz_starts: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Return rows by bins: the mean of the line through a row's points, or 0 off its axis."""
    binned = np.zeros((len(mz_starts), len(edges) - 1), np.float32)
    trapezoids, slivers, placed = np.empty(len(mz)), np.empty(len(edges)), -1
    clipped, shares = np.empty(len(edges)), np.empty(len(edges))
    rights = np.empty(len(edges), np.uint64)
    for row in range(len(binned)):
        spectrum = values[starts[row] : starts[row + 1]]
        axis = mz[mz_starts[row] : mz_starts[row] + len(spectrum)]
        if len(axis) < 2:
            continue
        if mz_starts[row] != placed:
            _place_edges(axis, edges, clipped, rights, shares)
            placed = mz_starts[row]
        _doubled_trapezoids(spectrum, axis, trapezoids)
        # A sliver is twice the area under the line from an edge up to the next point.
        for edge in range(len(edges)):
            right, slivers[edge] = rights[edge], 0.0
            gap = axis[right] - clipped[edge]
            if gap > 0:
                high, low = np.float64(spectrum[right]), np.float64(spectrum[right - _ONE])
                slivers[edge] = gap * (2.0 * high + (low - high) * shares[edge])
        for column in range(len(edges) - 1):
            width = clipped[column + 1] - clipped[column]
            if width > 0:
                area, point, end = slivers[column], rights[column], rights[column + 1]
                while point < end:
                    area += trapezoids[point]
                    point += _ONE
                binned[row, column] = (area - slivers[column + 1]) / (2.0 * width)
    return binned


@compiled
def sum_counts(rows: np.ndarray, areas: np.ndarray) -> np.ndarray:
    total = np.zeros(rows.shape[1])
    for row in range(len(rows)):
        # The devices add up an area in different orders, which rounding it hides.
        spectrum, area = rows[row], np.float64(np.float32(areas[row]))
        if area > 0:
            for i in range(len(total)):
                total[i] += spectrum[i] * area
    return total


@compiled
def _count_below(codes: np.ndarray, code: int) -> int:
    bound, below = np.uint16(code), 0
    # A count of 16 bits takes twice as many codes at once as a wider one.
    for first in range(0, len(codes), 1 << 15):
        run, of_run = codes[first : first + (1 << 15)], np.uint16(0)
        for i in range(len(run)):
            of_run = np.uint16(of_run + np.uint16(run[i] < bound))
        below += int(of_run)
    return below


@compiled
def median_codes(codes: np.ndarray, first: int, end: int, hints: np.ndarray) -> np.ndarray:
    """Return each row's upper median over these columns, found by counts that vectorise.

    The `hints` change only the speed. A row's search starts as far from its hint as the row before
    ended from its own, and widens its steps until it has the median cornered.
    """
    medians, offset = np.empty(len(codes), np.uint16), 0
    for row in range(len(codes)):
        of_row, hint = codes[row, first:end], int(hints[row])
        low, high, trial, step = 0, _CODES, hint + offset, _FIRST_STEP
        while high - low > 1:
            if not low < trial < high:
                trial = (low + high) // 2
            if _count_below(of_row, trial) <= len(of_row) // 2:
                low, trial = trial, trial + step
            else:
                high, trial = trial, trial - step
            step *= 2
        medians[row], offset = low, low - hint
    return medians


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"})
def _weighted_sum(codes: np.ndarray, weights: np.ndarray) -> np.float32:
    total = 0.0
    for i in range(len(codes)):
        total += np.float64(weights[i]) * value_of(codes[i])
    return np.float32(total)


@compiled
def share_within(codes: np.ndarray, weights: np.ndarray, first: int, end: int) -> np.ndarray:
    """Return the share of each row's weighted sum that these columns hold, or 1 if it is none."""
    shares = np.ones(len(codes), np.float32)
    for row in range(len(codes)):
        before = _weighted_sum(codes[row, :first], weights)
        inside = _weighted_sum(codes[row, first:end], weights[first:])
        if inside > 0:
            shares[row] = inside / (
                before + inside + _weighted_sum(codes[row, end:], weights[end:])
            )
    return shares


@compiled
def read_peaks(
    codes: np.ndarray,
    firsts: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    matrix = np.empty((len(codes), len(firsts)), np.float32)
    for row in range(len(codes)):
        of_row = codes[row]
        for peak in range(len(firsts)):
            total, offset = 0.0, firsts[peak] - starts[peak]
            for i in range(starts[peak], starts[peak + 1]):
                value = value_of(of_row[np.uint64(i + offset)])
                total += np.float64(weights[np.uint64(i)]) * value
            matrix[row, peak] = total
    return matrix
