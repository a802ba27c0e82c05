"""The exact median of non-negative float32 values, from passes that vectorise.

Partitioning branches on every value. Counting does not, and a handful of counts corner any rank.
Non-negative floats sort as their bits do, so the search is over integers and must end.
"""

import numpy as np

from gpu_thyro.compute.jit import compiled

INFINITY_BITS = 0x7F800000
_SAMPLE_SIZE = 32
# The gap between two pivots says little of the values' density unless this many lie in it.
_LEAST_COUNT_FOR_SLOPE = 30
_MOST_STALLS = 4


@compiled
def _count_at_most(keys: np.ndarray, pivot: int) -> int:
    bound, above = np.int32(pivot), np.int32(0)
    for i in range(len(keys)):
        above = np.int32(above + np.int32(keys[i] > bound))
    return len(keys) - np.int64(above)  # type: ignore[return-value]


@compiled
def _neighbours(keys: np.ndarray, pivot: int) -> tuple[np.int32, np.int32]:
    """Return the largest key at or below the pivot, and the smallest above it.

    Counted upward from just above the pivot, the keys below it wrap around and come last.
    """
    origin, nearest, farthest = np.uint32(pivot + 1), np.uint32(0xFFFFFFFF), np.uint32(0)
    for i in range(len(keys)):
        distance = np.uint32(np.uint32(keys[i]) - origin)
        nearest, farthest = min(nearest, distance), max(farthest, distance)
    return np.int32(origin + farthest), np.int32(origin + nearest)


@compiled
def _find_pivot(keys: np.ndarray, wanted: int) -> tuple[int, bool]:
    """Return a pivot with exactly `wanted` keys at or below it, and True.

    If ties make that impossible, return the tied key and False. The search is by secants, and it
    halves the range whenever those stop gaining.
    """
    pivot, gap_per_key = _guess_from_sample(keys)
    low, high, last_pivot, last_count, least_miss, stalls = -1, INFINITY_BITS, -1, 0, len(keys), 0
    while high - low > 1:
        pivot = min(max(pivot, low + 1), high - 1)
        count = _count_at_most(keys, pivot)
        miss = wanted - count
        if not miss:
            return pivot, True
        low, high = (pivot, high) if miss > 0 else (low, pivot)
        if last_pivot >= 0 and abs(count - last_count) >= _LEAST_COUNT_FOR_SLOPE:
            gap_per_key = (pivot - last_pivot) / (count - last_count)
        stalls += 2 * abs(miss) > least_miss
        last_pivot, last_count, least_miss = pivot, count, min(least_miss, abs(miss))
        pivot += int(miss * gap_per_key)
        if stalls > _MOST_STALLS or not low <= pivot <= high:
            pivot = (low + high) // 2
    return high, False


@compiled
def _guess_from_sample(keys: np.ndarray) -> tuple[int, float]:
    """Return a sample's median, and about how far apart the sorted keys lie there."""
    sample = np.empty(_SAMPLE_SIZE, np.int64)
    for i in range(_SAMPLE_SIZE):
        key, place = keys[i * len(keys) // _SAMPLE_SIZE], i
        while place and sample[place - 1] > key:
            sample[place] = sample[place - 1]
            place -= 1
        sample[place] = key
    middle_third = sample[2 * _SAMPLE_SIZE // 3] - sample[_SAMPLE_SIZE // 3]
    return sample[_SAMPLE_SIZE // 2], 3 * middle_third / len(keys)


@compiled
def median(values: np.ndarray) -> np.float32:
    if len(values) == 1:
        return values[0]
    keys = values.view(np.int32)
    pivot, is_exact = _find_pivot(keys, len(keys) // 2)
    middle = np.full(2, pivot, np.int32)
    if is_exact:
        middle[0], middle[1] = _neighbours(keys, pivot)
    lower, upper = middle.view(np.float32)
    return upper if len(keys) % 2 else (lower + upper) * np.float32(0.5)
