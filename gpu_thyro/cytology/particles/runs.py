"""Connected regions of a mask, as runs along its rows. Far fewer runs than pixels need joining.

A run is a row of three numbers: its row in the image, its first column, and the column after its
last. Runs come in raster order.
"""

import numpy as np

from gpu_thyro.compute.jit import compiled

ROW, BEGIN, END = 0, 1, 2
_RUNS_AT_ONCE = 1 << 15


def find_runs(image: np.ndarray) -> np.ndarray:
    """Return each run of true pixels in a mask, or of one label other than 0 in a label image."""
    height, width = image.shape
    changes = np.zeros(width // 8 + 1, np.uint64)
    block, found, row = np.empty((width + _RUNS_AT_ONCE, 3), np.int64), [], 0
    while row < height:
        row, count = _scan(image, row, changes, changes.view(np.bool_), block)
        found.append(block[:count].copy())
    return np.concatenate(found)


@compiled
def _scan(
    image: np.ndarray, y: int, words: np.ndarray, changes: np.ndarray, runs: np.ndarray
) -> tuple[int, int]:
    """Write runs from row `y` on while there is room, and return the next row and their number.

    `changes` marks where a row's value changes. `words` is the same memory, 8 marks at a time.
    """
    height, width = image.shape
    count, changes[width] = 0, True
    while y < height and count + width <= len(runs):
        row, following, inner, begin = image[y], image[y, 1:], changes[1:], 0
        for x in range(width - 1):
            inner[x] = row[x] != following[x]
        for word in range(len(words)):
            if words[word]:
                for x in range(8 * word, 8 * word + 8):
                    if changes[x]:
                        if row[begin]:
                            runs[count, ROW], runs[count, BEGIN], runs[count, END] = y, begin, x
                            count += 1
                        begin = x
        y += 1
    return y, count


def connect(runs: np.ndarray, *, diagonals: bool) -> tuple[np.ndarray, int]:
    """Return each run's region, numbered in raster order, and the number of regions."""
    regions = np.arange(len(runs))
    return regions, _connect(runs, int(diagonals), regions)


@compiled
def _root(parents: np.ndarray, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@compiled
def _connect(runs: np.ndarray, reach: int, parents: np.ndarray) -> int:
    """Join the runs that touch, and then replace each one's parent by its region's number."""
    above = 0
    for run in range(len(runs)):
        row, begin, end = runs[run, ROW] - 1, runs[run, BEGIN] - reach, runs[run, END] + reach
        while runs[above, ROW] < row or (runs[above, ROW] == row and runs[above, END] <= begin):
            above += 1
        touching = above
        while runs[touching, ROW] == row and runs[touching, BEGIN] < end:
            first, second = _root(parents, touching), _root(parents, run)
            parents[max(first, second)] = min(first, second)
            touching += 1
    count = 0
    # A parent always comes before its child, and so has its number already.
    for run in range(len(runs)):
        is_root = parents[run] == run
        parents[run] = count if is_root else parents[parents[run]]
        count += is_root
    return count


def with_holes_filled(runs: np.ndarray, height: int, width: int) -> np.ndarray:
    """Join a mask's runs across the background that is not 4-connected to the image's border."""
    gaps, run_after = _gaps_between(runs, height, width)
    regions, count = connect(gaps, diagonals=False)
    rows, begins, ends = gaps.T
    is_hole = np.ones(count, bool)
    is_hole[regions[(rows == 0) | (rows == height - 1) | (begins == 0) | (ends == width)]] = False
    is_first = np.ones(len(runs) + 1, bool)
    is_first[run_after[is_hole[regions]]] = False
    filled = runs.compress(is_first[:-1], axis=0)
    filled[:, END] = runs[:, END][is_first[1:]]
    return filled


@compiled
def _gaps_between(runs: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the runs of the background, and for each the number of the run that follows it."""
    gaps = np.empty((len(runs) + height, 3), np.int64)
    run_after = np.empty(len(gaps), np.int64)
    run = count = 0
    for y in range(height):
        begin = 0
        while begin < width:
            is_last = run == len(runs) or runs[run, ROW] > y
            end = width if is_last else runs[run, BEGIN]
            if begin < end:
                gaps[count, ROW], gaps[count, BEGIN], gaps[count, END] = y, begin, end
                run_after[count] = run
                count += 1
            begin = width if is_last else runs[run, END]
            run += not is_last
    return gaps[:count], run_after[:count]


@compiled
def paint(runs: np.ndarray, labels: np.ndarray, image: np.ndarray) -> None:
    """Give each run's pixels its label."""
    for run in range(len(runs)):
        image[runs[run, ROW], runs[run, BEGIN] : runs[run, END]] = labels[run]
