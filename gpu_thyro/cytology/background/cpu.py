"""Background subtraction on the CPU, a row at a time so that each stays in the cache.

Each loop over a row is a small function of its own, which the compiler can turn into vector
instructions. Tables of places are unsigned, which spares it a test for negative indices.
"""

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.cytology.background.ball import Ball, enlargement
from gpu_thyro.cytology.background.hsb import FADING_ROW_LENGTH, fading_table, saturation_table

_f32 = np.float32
_THIRD = _f32(0.33333333)
_ROWS_AT_ONCE = 5
_VECTOR_LENGTH = 8


def corrected_green(rgb: np.ndarray, ball: Ball, by_brightness: bool, smooth: bool) -> np.ndarray:
    height, width, _ = rgb.shape
    rows = rgb.reshape(height, 3 * width)
    shrunk = np.full((-(-height // ball.shrink), -(-width // ball.shrink)), np.inf, np.float32)
    _negate_smooth_and_shrink(rows, ball.shrink, by_brightness, smooth, shrunk)
    # The ball's centre may be outside the image, where there is nothing for it to touch.
    centres = _eroded(np.pad(shrunk, 2 * ball.half, constant_values=np.inf), ball)
    # Dilating is eroding the negative, and that also undoes the first negation.
    background = _eroded(np.negative(centres, out=centres), ball)
    x_first, x_weight = enlargement(width, ball.shrink)
    weights = x_first.astype(np.uint32), x_weight, *enlargement(height, ball.shrink)
    green = np.empty((height, width), np.uint8)
    _subtract(rows, background, *weights, by_brightness, saturation_table(), fading_table(), green)
    return green


@compiled
def _lesser(first: np.float32, second: np.float32) -> np.float32:
    """Unlike `min`, which has to mind NaN, this is one instruction."""
    return first if first < second else second


@compiled
def _smoothed_row(
    row: np.ndarray, by_brightness: bool, smooth: bool, spare: np.ndarray, out: np.ndarray
) -> None:
    width = len(out)
    plane = spare[1:] if smooth else out
    if by_brightness:
        for x in range(width):
            plane[x] = -_f32(max(row[3 * x], row[3 * x + 1], row[3 * x + 2]))
    else:
        for x in range(width):
            plane[x] = -_f32(row[3 * x + 1])
    if smooth:
        spare[0], spare[width + 1] = plane[0], plane[width - 1]
        following = spare[2:]
        for x in range(width):
            out[x] = (spare[x] + plane[x] + following[x]) * _THIRD


@compiled
def _negate_smooth_and_shrink(
    rows: np.ndarray, shrink: int, by_brightness: bool, smooth: bool, shrunk: np.ndarray
) -> None:
    height, width = len(rows), rows.shape[1] // 3
    recent, spare = np.empty((3, width), np.float32), np.empty(width + 2, np.float32)
    lowest = np.empty(width, np.float32)
    _smoothed_row(rows[0], by_brightness, smooth, spare, recent[0])
    for y in range(height):
        following = min(y + 1, height - 1)
        _smoothed_row(rows[following], by_brightness, smooth, spare, recent[following % 3])
        above, line, below = recent[max(y - 1, 0) % 3], recent[y % 3], recent[following % 3]
        if y % shrink == 0:
            lowest[:] = np.inf
        for x in range(width):
            level = (above[x] + line[x] + below[x]) * _THIRD if smooth else line[x]
            lowest[x] = _lesser(lowest[x], level)
        if y % shrink == shrink - 1 or y == height - 1:
            out = shrunk[y // shrink]
            for offset in range(shrink):
                columns = lowest[offset::shrink]
                for x in range(len(columns)):
                    out[x] = _lesser(out[x], columns[x])


def _eroded(values: np.ndarray, ball: Ball) -> np.ndarray:
    """Erode `values` wherever the ball's whole patch fits.

    The patch is symmetric, so a quarter of it is enough. The rows under it are folded along the
    middle one, and what one of its columns finds there also serves the mirrored column.
    """
    half, (height, width) = ball.half, values.shape
    # Visiting a row twice changes nothing, and makes their number a whole multiple.
    rows = np.arange(-(-(half + 1) // _ROWS_AT_ONCE) * _ROWS_AT_ONCE) % (half + 1)
    out = np.full((height - 2 * half, width - 2 * half), np.inf, np.float32)
    _erode(values, rows, np.ascontiguousarray(ball.heights[: half + 1, rows]), out)
    return out


@compiled
def _erode(values: np.ndarray, rows: np.ndarray, heights: np.ndarray, out: np.ndarray) -> None:
    """`heights` has the ball's height at each of `rows`, for each column up to the middle one."""
    width, last = values.shape[1], 2 * (len(heights) - 1)
    # Rows of whole vectors are aligned in memory, and are read much faster.
    padded = -(-width // _VECTOR_LENGTH) * _VECTOR_LENGTH
    folded, lowest = np.empty((len(rows), padded), np.float32), np.empty(width, np.float32)
    for y in range(len(out)):
        for place in range(len(rows)):
            upper, lower = values[y + rows[place]], values[y + last - rows[place]]
            line = folded[place]
            for x in range(width):
                line[x] = _lesser(upper[x], lower[x])
        for column in range(len(heights)):
            lowest[:] = np.inf
            for first in range(0, len(rows), _ROWS_AT_ONCE):
                _lower_to_rows(folded[first:], heights[column, first:], lowest)
            left, right, line = lowest[column:], lowest[last - column :], out[y]
            for x in range(len(line)):
                line[x] = _lesser(line[x], _lesser(left[x], right[x]))


@compiled
def _lower_to_rows(rows: np.ndarray, heights: np.ndarray, out: np.ndarray) -> None:
    """Memory sets the pace here, and taking a few rows together saves most trips to `out`."""
    in_registers = heights[0], heights[1], heights[2], heights[3], heights[4]
    for x in range(len(out)):
        lowest = out[x]
        for row in range(_ROWS_AT_ONCE):
            lowest = _lesser(lowest, rows[row, x] - in_registers[row])
        out[x] = lowest


@compiled
def _subtract(
    rows: np.ndarray,
    background: np.ndarray,
    x_first: np.ndarray,
    x_weight: np.ndarray,
    y_first: np.ndarray,
    y_weight: np.ndarray,
    by_brightness: bool,
    saturations: np.ndarray,
    fadings: np.ndarray,
    green: np.ndarray,
) -> None:
    width = len(x_first)
    widened, widened_up_to = np.empty((2, width), np.float32), -1
    enlarged, shares = np.empty(width, np.float32), np.empty(width, np.float32)
    extremes, differences = np.empty(width, np.uint16), np.empty(width, np.uint32)
    for y in range(len(rows)):
        while widened_up_to <= y_first[y]:
            widened_up_to += 1
            _widen(background[widened_up_to], x_first, x_weight, widened[widened_up_to % 2])
        above, below, weight = widened[y_first[y] % 2], widened[(y_first[y] + 1) % 2], y_weight[y]
        for x in range(width):
            enlarged[x] = above[x] * weight + below[x] * (_f32(1) - weight)
        row, out = rows[y], green[y]
        if by_brightness:
            _find_places(row, extremes, differences)
            for x in range(width):
                shares[x] = saturations[extremes[x]] * fadings[differences[x]]
            for x in range(width):
                brightness = _corrected(_f32(np.uint8(extremes[x] >> 8)), enlarged[x]) / _f32(255)
                out[x] = np.int32(brightness * (_f32(1) - shares[x]) * _f32(255) + _f32(0.5))
        else:
            for x in range(width):
                out[x] = np.int32(_corrected(_f32(row[3 * x + 1]), enlarged[x]))


@compiled
def _widen(samples: np.ndarray, first: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    following = samples[1:]
    for x in range(len(out)):
        out[x] = samples[first[x]] * weight[x] + following[first[x]] * (_f32(1) - weight[x])


@compiled
def _corrected(level: np.float32, background: np.float32) -> np.float32:
    lifted = level - background + _f32(255.5)
    return np.floor(_lesser(lifted if lifted > _f32(0) else _f32(0), _f32(255)))


@compiled
def _find_places(row: np.ndarray, extremes: np.ndarray, differences: np.ndarray) -> None:
    """Write each pixel's places in the table of saturations and in that of fadings."""
    for x in range(len(extremes)):
        red, green, blue = row[3 * x], row[3 * x + 1], row[3 * x + 2]
        extremes[x] = 256 * max(red, green, blue) + min(red, green, blue)
        differences[x] = FADING_ROW_LENGTH * (red + 255 - green) + (blue + 255 - green)
