"""Finding how wide a field's nuclei are, when nothing says how large its pixels are.

The network looks at a few windows of the field at each of several scales, an octave apart. Wherever
it is sure of a nucleus it also says how wide that is. The votes of all scales are pooled, and the
width with the most support wins. The network's share of the cost does not grow with the field.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.compute.threads import map_ahead
from gpu_thyro.cytology.segmenter.architecture import (
    CELL_PX,
    CORE,
    DIAMETER_PX,
    INPUT_OF_LEVEL,
    SIZE,
)

Network = Callable[[np.ndarray], np.ndarray]

_SCALES = 1, 2, 4, 8, 16
_WINDOW_PX, _MOST_WINDOWS = 96, 6
_LEAST_SIDE_PX = 24
# A ballot has a bin for each of these widths, in octaves: from 4 to 256 image pixels.
_OCTAVES = np.linspace(2, 8, 97)
# A vote counts less the further its nucleus is from the size that the network knows best.
_TRUSTED_OCTAVES = 0.7
_SUPPORT_OCTAVES, _AVERAGED_OCTAVES = 0.4, 1.0
# About a fifth of the core of one clear nucleus.
_LEAST_VOTES = 8


def typical_diameter(fields: Sequence[np.ndarray], network: Network, threads: int) -> float | None:
    """The width of the fields' typical nucleus in image pixels, or None if none shows."""

    def poll(views: Iterable[tuple[np.ndarray, float]]) -> Iterator[np.ndarray]:
        return map_ahead(lambda view: _votes(*view, network), views, threads=threads, ahead=threads)

    views = [view for rgb in fields for view in _views(rgb)]
    votes = sum(poll(views), np.zeros(len(_OCTAVES)))
    # Tiny nuclei get few votes until they are enlarged, and whole cells might outvote them.
    if _winner(votes) is None or votes[2**_OCTAVES < DIAMETER_PX].sum() >= _LEAST_VOTES:
        enlarged = ((_doubled(windows[:2]), 0.5) for windows, scale in views if scale == 1)
        votes = sum(poll(enlarged), votes)
    return _winner(votes)


def _views(rgb: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """The windows to look at, and their scale, at each scale that leaves enough pixels."""
    pyramid = [np.ascontiguousarray(rgb)]
    while len(pyramid) < len(_SCALES) + 2:
        pyramid.append(_halved(pyramid[-1]))
    return [
        (_windows(level, quartered), scale)
        for scale, level, quartered in zip(_SCALES, pyramid, pyramid[2:], strict=False)
        if min(level.shape[:2]) >= _LEAST_SIDE_PX
    ]


def _votes(windows: np.ndarray, scale: float, network: Network) -> np.ndarray:
    maps = network(INPUT_OF_LEVEL.take(windows.transpose(0, 3, 1, 2)))
    is_core = maps[:, CORE] > 0
    logits, sizes = maps[:, CORE][is_core], maps[:, SIZE][is_core]
    weights = (1 + np.exp(-logits)) ** -4 * _bell(sizes / _TRUSTED_OCTAVES)
    bins = np.digitize(sizes + np.log2(DIAMETER_PX * scale), (_OCTAVES[:-1] + _OCTAVES[1:]) / 2)
    return np.bincount(bins, weights, len(_OCTAVES))


def _winner(votes: np.ndarray) -> float | None:
    """The mean width near the best supported one, so that a mixed field gets a middle scale."""
    support = _bell((_OCTAVES[:, None] - _OCTAVES) / _SUPPORT_OCTAVES) @ votes
    if support.max() < _LEAST_VOTES:
        return None
    is_near = abs(_OCTAVES - _OCTAVES[support.argmax()]) <= _AVERAGED_OCTAVES
    return float(2 ** np.average(_OCTAVES[is_near], weights=votes[is_near]))


def _bell(deviations: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * deviations**2)


def _windows(level: np.ndarray, quartered: np.ndarray) -> np.ndarray:
    """The windows that have the darkest spots of a nucleus's size, the best first."""
    (tops, height), (lefts, width) = map(_cuts, level.shape[:2])
    spots = _spots(quartered, INPUT_OF_LEVEL)
    scores = np.add.reduceat(np.add.reduceat(spots, lefts // 4, axis=1), tops // 4)
    best = np.argsort(-scores, axis=None, kind="stable")[:_MOST_WINDOWS]
    corners = zip(tops[best // len(lefts)], lefts[best % len(lefts)], strict=True)
    return np.stack([level[top : top + height, left : left + width] for top, left in corners])


def _cuts(side: int) -> tuple[np.ndarray, int]:
    """Where the windows begin along a side, and how long they are."""
    count = -(-side // _WINDOW_PX)
    return np.arange(count) * side // count, side // count // CELL_PX * CELL_PX


def _doubled(windows: np.ndarray) -> np.ndarray:
    for axis in (1, 2):
        places = np.arange(2 * windows.shape[axis])
        nearest, second = (
            windows.take(pixels, axis, mode="clip")
            for pixels in (places // 2, places // 2 + 2 * (places % 2) - 1)
        )
        windows = ((3 * nearest.astype(np.uint16) + second + 2) // 4).astype(np.uint8)
    return windows


@compiled
def _halved(rgb: np.ndarray) -> np.ndarray:
    height, width = len(rgb) // 2, rgb.shape[1] // 2
    half, sums = np.empty((height, width, 3), np.uint8), np.empty(6 * width, np.uint16)
    rows, lines = rgb.reshape(len(rgb), 3 * rgb.shape[1]), half.reshape(height, 3 * width)
    for y in range(height):
        upper, lower, line = rows[2 * y], rows[2 * y + 1], lines[y]
        for place in range(len(sums)):
            sums[place] = upper[place] + lower[place]
        for x in range(width):
            for channel in range(3):
                line[3 * x + channel] = (sums[6 * x + channel] + sums[6 * x + 3 + channel] + 2) >> 2
    return half


@compiled
def _spots(rgb: np.ndarray, density_of_level: np.ndarray) -> np.ndarray:
    """How much darker each pixel is than its surroundings in every direction, to the fourth power.

    Lines and edges score nothing, and the power lets one nucleus outweigh many red cells.
    """
    height, width, _ = rgb.shape
    density, spots = np.empty((height, width), np.float32), np.zeros((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            density[y, x] = density_of_level[rgb[y, x, 0]] + density_of_level[rgb[y, x, 1]]
    for y in range(2, height - 2):
        above, row, below = density[y - 2], density[y], density[y + 2]
        for x in range(width - 4):
            straight = max(above[x + 2] + below[x + 2], row[x] + row[x + 4])
            slanting = max(above[x] + below[x + 4], above[x + 4] + below[x])
            spots[y, x + 2] = max(2 * row[x + 2] - max(straight, slanting), 0) ** 4
    return spots
