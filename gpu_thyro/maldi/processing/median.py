"""The exact median of non-negative float32 values, from passes that vectorise.

Partitioning branches on every value. Counting does not, and a handful of counts corner any rank.
Non-negative floats sort as their bits do, so the search is over integers and must end.
"""

from typing import Any

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.maldi.processing.lanes import LANES, lanes_above, load, lowest_bit, repeated

INFINITY_BITS = 0x7F800000
MASK_POINTS = 7 * LANES
"""A search marks this many points in the bits of one number, and only then branches on them.

An eighth vector would reach the sign bit, and compiled code must not overflow a signed number.
"""
_SAMPLE_SIZE = 32
# The gap between two pivots says little of the values' density unless this many lie in it.
_LEAST_COUNT_FOR_SLOPE = 30
_MOST_STALLS, _FEW_KEYS = 4, 400


@compiled
def _count_at_most(keys: np.ndarray, pivot: int) -> int:
    bound, above = np.int32(pivot), np.int32(0)
    for i in range(len(keys)):
        above = np.int32(above + np.int32(keys[i] > bound))
    return len(keys) - np.int64(above)  # type: ignore[return-value]


@compiled
def _neighbours(keys: np.ndarray, pivot: int) -> tuple[Any, Any]:
    """Return the largest key at or below the pivot, and the smallest above it.

    Counted upward from just above the pivot, the keys below it wrap around and come last.
    """
    origin, nearest, farthest = np.uint32(pivot + 1), np.uint32(0xFFFFFFFF), np.uint32(0)
    for i in range(len(keys)):
        distance = np.uint32(np.uint32(keys[i]) - origin)
        nearest, farthest = min(nearest, distance), max(farthest, distance)
    return np.int64(np.uint32(origin + farthest)), np.int64(np.uint32(origin + nearest))


@compiled
def _keys_between(keys: np.ndarray, low: int, high: int, count: int) -> np.ndarray:
    """Return the `count` keys that are above `low` and at most `high`."""
    found, values = np.empty(count, np.int32), keys.view(np.float32)
    least = repeated(np.int32(low + 1).view(np.float32))
    most = repeated(np.int32(high).view(np.float32))
    end = len(keys) // MASK_POINTS * MASK_POINTS
    taken = 0
    for at in range(0, end, MASK_POINTS):
        bits = (1 << MASK_POINTS) - 1
        for first in range(0, MASK_POINTS, LANES):
            vector = load(values, at + first)
            bits ^= (lanes_above(least, vector) | lanes_above(vector, most)) << first
        while bits and taken < count:
            found[taken] = keys[at + lowest_bit(bits)]
            taken, bits = taken + 1, bits & (bits - 1)
    for at in range(end, len(keys)):
        if low < keys[at] <= high and taken < count:
            found[taken] = keys[at]
            taken += 1
    return found


@compiled
def _middle_keys(keys: np.ndarray) -> tuple[int, int]:
    """Return the two keys around the middle. Of an odd number, the second is the middle one.

    The search is by secants, and halves the range whenever those stop gaining. Once few keys are
    left in the range, it goes on among those alone.
    """
    wanted, (pivot, gap_per_key) = len(keys) // 2, _guess_from_sample(keys)
    low, low_count, high, high_count = -1, 0, INFINITY_BITS, len(keys)
    last_pivot, last_miss, least_miss, stalls = -1, 0, len(keys), 0
    while high - low > 1:
        if high_count - low_count <= _FEW_KEYS < len(keys):
            keys = _keys_between(keys, low, high, high_count - low_count)
            wanted, low_count, high_count = wanted - low_count, 0, len(keys)
        pivot = min(max(pivot, low + 1), high - 1)
        count = _count_at_most(keys, pivot)
        miss = wanted - count
        if not miss:
            return _neighbours(keys, pivot)
        if miss > 0:
            low, low_count = pivot, count
        else:
            high, high_count = pivot, count
        if last_pivot >= 0 and abs(last_miss - miss) >= _LEAST_COUNT_FOR_SLOPE:
            gap_per_key = (pivot - last_pivot) / (last_miss - miss)
        stalls += 2 * abs(miss) > least_miss
        last_pivot, last_miss, least_miss = pivot, miss, min(least_miss, abs(miss))
        # Aiming a little too far closes the range from its other side.
        beyond = np.sign(miss) * _FEW_KEYS // 8 if len(keys) > _FEW_KEYS else 0
        pivot += int((miss + beyond) * gap_per_key)
        if stalls > _MOST_STALLS or not low <= pivot <= high:
            pivot = (low + high) // 2
    return high, high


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
    lower, upper = np.array(_middle_keys(values.view(np.int32)), np.int32).view(np.float32)
    return upper if len(values) % 2 else (lower + upper) * np.float32(0.5)
