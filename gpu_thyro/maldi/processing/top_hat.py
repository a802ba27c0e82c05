"""TopHat on the CPU: a spectrum less the running maximum of its running minimum.

Van Herk's method finds a running extreme with three comparisons a point, whatever the window, but
each comparison waits for the one before. So the spectrum is cut into eight overlapping stretches,
which are laid side by side and go through the method together, one in each lane.
"""

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.maldi.processing.lanes import (
    LANES,
    greater,
    lesser,
    load,
    repeated,
    store,
    transpose_four,
)


@compiled
def _stretch_length(points: int) -> int:
    """How many points each lane answers for. They are moved four at a time."""
    return -(-points // (4 * LANES)) * 4


@compiled
def top_hat_scratch(longest: int, half: int) -> np.ndarray:
    return np.empty((2, LANES * (_stretch_length(longest) + 4 * half)), np.float32)


@compiled
def _running_extreme(
    values: np.ndarray, out: np.ndarray, rows: int, window: int, is_maximum: bool
) -> None:
    """Give each of the first `rows` rows of `out` the extreme of the window that it starts.

    Rows are taken in blocks of one window. A row's window is then the rest of its own block,
    followed by the beginning of the next.
    """
    neutral = repeated(-np.inf if is_maximum else np.inf)
    for first in range(0, rows, window):
        extreme = neutral
        for row in range(first + window - 1, first - 1, -1):
            value = load(values, LANES * row)
            extreme = greater(extreme, value) if is_maximum else lesser(extreme, value)
            store(out, LANES * row, extreme)
        extreme = neutral
        for row in range(first + 1, min(first + window, rows)):
            value, rest = load(values, LANES * (row + window - 1)), load(out, LANES * row)
            extreme = greater(extreme, value) if is_maximum else lesser(extreme, value)
            store(out, LANES * row, greater(extreme, rest) if is_maximum else lesser(extreme, rest))


@compiled
def top_hat(raw: np.ndarray, out: np.ndarray, half: int, scratch: np.ndarray) -> None:
    points, length, window = len(raw), _stretch_length(len(raw)), 2 * half + 1
    line, stretches = scratch[0], scratch[1]
    # Each stretch has two half-windows more at both ends. Beyond the spectrum nothing counts.
    line[: 2 * half] = line[2 * half + points : LANES * length + 4 * half] = np.inf
    inside = line[2 * half :]
    for i in range(points):
        inside[i] = raw[i]
    for row in range(0, length + 4 * half, 4):
        for lane in (0, 4):
            transpose_four(line, lane * length + row, length, stretches, LANES * row + lane, LANES)

    eroded, rows = line, length + 2 * half
    _running_extreme(stretches, eroded, rows, window, False)
    for lane in range(LANES):
        first_point = lane * length - half
        for row in range(-first_point):
            eroded[LANES * row + lane] = -np.inf
        for row in range(max(points - first_point, 0), rows):
            eroded[LANES * row + lane] = -np.inf
    _running_extreme(eroded, stretches, length, window, True)

    baseline = line
    for row in range(0, length, 4):
        for lane in (0, 4):
            transpose_four(
                stretches, LANES * row + lane, LANES, baseline, lane * length + row, length
            )
    for i in range(points):
        above = raw[i] - baseline[i]
        out[i] = above if above > 0 else np.float32(0)
