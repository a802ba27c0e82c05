"""Segmenting on the CPU. The loops are the twins of kernels.cu."""

from itertools import pairwise, product

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.compute.threads import map_ahead
from gpu_thyro.cytology.particles.runs import BEGIN, END, ROW, connect, find_runs, paint
from gpu_thyro.cytology.segmenter.architecture import (
    CELL_PX,
    CONTEXT_PX,
    CORE,
    INPUT_OF_LEVEL,
    NUCLEUS,
    SIZE,
)
from gpu_thyro.cytology.segmenter.objects import (
    AREA,
    FIRST,
    STEPS,
    SURE,
    SURE_LOGIT,
    empty_tallies,
    numbers_of,
)
from gpu_thyro.cytology.segmenter.resampling import (
    network_side,
    shown_side,
    taps_to_image,
    taps_to_network,
)
from gpu_thyro.cytology.segmenter.runtime import run_network

# The network needs about 150 MB for a tile of this side, whatever the size of the field.
TILE_PX = 1152
_ALL = slice(None)


def segment_field(rgb: np.ndarray, scale: float, threads: int) -> np.ndarray:
    logits = logits_of(np.ascontiguousarray(rgb), scale, threads)
    return labels_of(logits, rgb.shape[0], rgb.shape[1], scale, threads)


def logits_of(rgb: np.ndarray, scale: float, threads: int) -> np.ndarray:
    """The maps of nuclei and cores. Tiles overlap by all that the network sees: no seam shows."""
    sides = [network_side(side, scale) for side in rgb.shape[:2]]
    logits = np.empty((SIZE, *sides), np.float32)

    def fill(tile: tuple[tuple[int, int], ...]) -> None:
        (top, bottom), (left, right) = tile
        rows, columns = (slice(max(start - CONTEXT_PX, 0), end + CONTEXT_PX) for start, end in tile)
        (maps,) = run_network(network_input(rgb, scale, rows, columns)[None])
        maps = maps[:SIZE, top - rows.start :, left - columns.start :]
        logits[:, top:bottom, left:right] = maps[:, : bottom - top, : right - left]

    tiles = list(product(*map(_spans, sides)))
    list(map_ahead(fill, tiles, threads=min(threads, len(tiles)), ahead=len(tiles)))
    return logits


def _spans(side: int) -> list[tuple[int, int]]:
    tiles = -(-side // TILE_PX)
    return list(pairwise(side // CELL_PX * cut // tiles * CELL_PX for cut in range(tiles + 1)))


def network_input(
    rgb: np.ndarray, scale: float, rows: slice = _ALL, columns: slice = _ALL
) -> np.ndarray:
    """These rows and columns of the network's three input planes."""
    height, width, _ = rgb.shape
    down = (table[rows] for table in taps_to_network(height, scale))
    pixels, shares = (table[columns] for table in taps_to_network(width, scale))
    first, after = 3 * int(pixels.min()), 3 * int(pixels.max()) + 3
    # Unsigned places spare the loop a test for negative indices.
    across = (3 * pixels - first).astype(np.uint32), shares
    return _resample(rgb.reshape(height, 3 * width), first, after, *down, *across, INPUT_OF_LEVEL)


def labels_of(
    maps: np.ndarray, height: int, width: int, scale: float, threads: int = 1
) -> np.ndarray:
    """The nuclei in the network's maps, as labels of the image's size."""
    nucleus, core = np.ascontiguousarray(maps[NUCLEUS]), np.ascontiguousarray(maps[CORE])
    is_nucleus = nucleus[: shown_side(height, scale), : shown_side(width, scale)] > 0
    pieces, numbers = _pieces(is_nucleus, core)

    # A square lies between four of the network's pixels, and is known by its top left one.
    is_touched = is_nucleus.copy()
    is_touched[:-1] |= is_nucleus[1:]
    is_touched[:, :-1] |= is_touched[:, 1:].copy()
    down, across = (_taps_by_square(side, scale) for side in (height, width))
    labels = np.zeros((height, width), np.int32)

    def draw(squares: np.ndarray) -> None:
        _draw(squares, nucleus, pieces, numbers, *down, *across, labels)

    bands = np.array_split(find_runs(is_touched), threads)
    list(map_ahead(draw, bands, threads=threads, ahead=threads))
    return labels


def _pieces(is_nucleus: np.ndarray, core: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Share the nuclei's pixels among the cores. Return that image, and each piece's label."""
    height, width = is_nucleus.shape
    core_runs = find_runs(is_nucleus & (core[:height, :width] > 0))
    cores, count = connect(core_runs, diagonals=False)
    pieces, nearest = (np.zeros((height, width), np.int32) for _ in range(2))
    paint(core_runs, cores + 1, pieces)
    _find_nearest_cores(find_runs(is_nucleus), pieces, STEPS, nearest)
    tallies, waiting = empty_tallies(count), np.empty((np.count_nonzero(is_nucleus), 2), np.int64)
    _grow(core_runs, pieces, nearest, core, SURE_LOGIT, waiting, tallies)
    return pieces, numbers_of(tallies)


def _taps_by_square(side: int, scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The taps along one side of the image, and the first image pixel in each square along it."""
    pixels, shares = taps_to_image(side, scale)
    return pixels, shares, np.searchsorted(pixels[:, 0], np.arange(shown_side(side, scale) + 1))


@compiled
def _resample(
    image: np.ndarray,
    first: int,
    after: int,
    rows: np.ndarray,
    row_shares: np.ndarray,
    places: np.ndarray,
    column_shares: np.ndarray,
    input_of_level: np.ndarray,
) -> np.ndarray:
    """Average down each line of bytes from `first` to `after`, and then across its `places`."""
    planes = np.empty((3, len(rows), len(places)), np.float32)
    line = np.empty(after - first, np.float32)
    greens, blues = line[1:], line[2:]
    for y in range(len(rows)):
        line[:] = 0
        for tap in range(rows.shape[1]):
            levels, share = image[rows[y, tap], first:after], row_shares[y, tap]
            for place in range(len(line)):
                line[place] += share * np.float32(levels[place])
        for x in range(len(places)):
            red = green = blue = np.float32(0.5)
            for tap in range(places.shape[1]):
                pixel, share = places[x, tap], column_shares[x, tap]
                red += share * line[pixel]
                green += share * greens[pixel]
                blue += share * blues[pixel]
            planes[0, y, x] = input_of_level[np.uint8(red)]
            planes[1, y, x] = input_of_level[np.uint8(green)]
            planes[2, y, x] = input_of_level[np.uint8(blue)]
    return planes


@compiled
def _find_nearest_cores(
    runs: np.ndarray, cores: np.ndarray, steps: np.ndarray, nearest: np.ndarray
) -> None:
    """Searching around the few pixels that need it is far quicker than a distance transform."""
    height, width = cores.shape
    for run in range(len(runs)):
        y = runs[run, ROW]
        for x in range(runs[run, BEGIN], runs[run, END]):
            for step in range(len(steps)):
                row, column = y + steps[step, 0], x + steps[step, 1]
                if 0 <= row < height and 0 <= column < width and cores[row, column]:
                    nearest[y, x] = cores[row, column]
                    break


@compiled
def _grow(
    core_runs: np.ndarray,
    pieces: np.ndarray,
    nearest: np.ndarray,
    core: np.ndarray,
    sure_logit: float,
    waiting: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Flood each core in `pieces` over the pixels that are nearest to it, and tally them.

    `nearest` is cleared on the way. Labelling it anew, as the card does, would take much longer.
    """
    height, width = pieces.shape
    for run in range(len(core_runs)):
        y, x = core_runs[run, ROW], core_runs[run, BEGIN]
        piece = nearest[y, x]
        if not piece:
            continue
        nearest[y, x], waiting[0, 0], waiting[0, 1], count = 0, y, x, 1
        while count:
            count -= 1
            y, x = waiting[count, 0], waiting[count, 1]
            pieces[y, x] = piece
            tallies[piece, AREA] += 1
            tallies[piece, SURE] += core[y, x] > sure_logit
            tallies[piece, FIRST] = min(tallies[piece, FIRST], y * width + x)
            for row, column in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                if 0 <= row < height and 0 <= column < width and nearest[row, column] == piece:
                    nearest[row, column], waiting[count, 0], waiting[count, 1] = 0, row, column
                    count += 1


@compiled
def _draw(
    squares: np.ndarray,
    nucleus: np.ndarray,
    pieces: np.ndarray,
    numbers: np.ndarray,
    rows: np.ndarray,
    row_shares: np.ndarray,
    first_rows: np.ndarray,
    columns: np.ndarray,
    column_shares: np.ndarray,
    first_columns: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Outlines follow the interpolated logit, so they do not show the network's coarser pixels."""
    around, shares = np.empty(4, np.int32), np.empty(4, np.float32)
    for run in range(len(squares)):
        top, begin, end = squares[run, ROW], squares[run, BEGIN], squares[run, END]
        for y in range(first_rows[top], first_rows[top + 1]):
            above, below = pieces[rows[y, 0]], pieces[rows[y, 1]]
            for x in range(first_columns[begin], first_columns[end]):
                left, right = columns[x, 0], columns[x, 1]
                if above[left] == above[right] == below[left] == below[right]:
                    labels[y, x] = numbers[above[left]]
                    continue
                logit = np.float32(0)
                for corner in range(4):
                    row, column = rows[y, corner >> 1], columns[x, corner & 1]
                    around[corner] = numbers[pieces[row, column]]
                    shares[corner] = row_shares[y, corner >> 1] * column_shares[x, corner & 1]
                    logit += shares[corner] * nucleus[row, column]
                if logit <= 0:
                    continue
                most = np.float32(0)
                for corner in range(4):
                    votes = np.float32(0)
                    for other in range(4):
                        if around[other] == around[corner]:
                            votes += shares[other]
                    if around[corner] and votes > most:
                        labels[y, x], most = around[corner], votes
