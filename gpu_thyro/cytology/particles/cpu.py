"""The sums and outlines from which particles are measured, tallied on the CPU."""

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.cytology.particles.measurements import (
    GREY_COLUMNS,
    MOMENT_COLUMNS,
    OUTLINE_COLUMNS,
    Tallies,
)
from gpu_thyro.cytology.particles.outlines import hull_measures, trace
from gpu_thyro.cytology.particles.runs import BEGIN, END, ROW, connect, find_runs, with_holes_filled


def tally_particles(green: np.ndarray, threshold: int, include_holes: bool) -> Tallies:
    mask = green <= threshold
    runs = find_runs(mask)
    if include_holes:
        # The mask is left as it is, since it serves only for outer outlines.
        runs = with_holes_filled(runs, *mask.shape)
    return tally_runs(green, mask, runs, *connect(runs, diagonals=True))


def tally_runs(
    green: np.ndarray, mask: np.ndarray, runs: np.ndarray, regions: np.ndarray, count: int
) -> Tallies:
    """Tally the connected regions of a mask or a label image, given the region of each run."""
    by_region = runs.take(np.argsort(regions, kind="stable"), axis=0)
    tallies = Tallies(
        np.empty((count, 4), np.int64),
        np.zeros((count, GREY_COLUMNS), np.int64),
        np.zeros((count, MOMENT_COLUMNS), np.int64),
        np.empty((count, OUTLINE_COLUMNS)),
    )
    starts, height = starts_of(np.bincount(regions)), len(mask)
    spare = np.empty((2, height), np.int64), np.empty((2 * height + 2, 2), np.int64)
    _tally_pixels(
        green,
        by_region,
        starts,
        np.zeros(256, np.int64),
        tallies.boxes,
        tallies.greys,
        tallies.moments,
    )
    _tally_outlines(mask, by_region, starts, *spare, np.empty((0, 2), np.int32), tallies.outlines)
    return tallies


@compiled
def _tally_pixels(
    green: np.ndarray,
    runs: np.ndarray,
    starts: np.ndarray,
    histogram: np.ndarray,
    boxes: np.ndarray,
    greys: np.ndarray,
    moments: np.ndarray,
) -> None:
    for particle in range(len(boxes)):
        first, after, box = starts[particle], starts[particle + 1], boxes[particle]
        top, left, right = runs[first, ROW], runs[first, BEGIN], runs[first, END]
        for run in range(first, after):
            left, right = min(left, runs[run, BEGIN]), max(right, runs[run, END])
        box[0], box[1], box[2], box[3] = top, left, runs[after - 1, ROW] + 1, right
        area = 0
        for run in range(first, after):
            row, begin, end = runs[run, ROW], runs[run, BEGIN], runs[run, END]
            for level in green[row, begin:end]:
                histogram[level] += 1
            area += end - begin
            _add_moments(begin - left, end - left, row - top, moments[particle])
        _summarise_and_clear(histogram, area, greys[particle])


@compiled
def _tally_outlines(
    mask: np.ndarray,
    runs: np.ndarray,
    starts: np.ndarray,
    extents: np.ndarray,
    hull: np.ndarray,
    no_path: np.ndarray,
    outlines: np.ndarray,
) -> None:
    lefts, rights = extents[0], extents[1]
    for particle in range(len(outlines)):
        first, after, out = starts[particle], starts[particle + 1], outlines[particle]
        for run in range(first, after):
            row = runs[run, ROW]
            if run == first or runs[run - 1, ROW] != row:
                lefts[row] = runs[run, BEGIN]
            rights[row] = runs[run, END]
        x, top, bottom = runs[first, BEGIN], runs[first, ROW], runs[after - 1, ROW] + 1
        out[0] = x
        out[1], out[2] = trace(mask, x, top, no_path)
        out[3], out[4], out[5] = hull_measures(lefts[top:bottom], rights[top:bottom], hull)


@compiled
def _add_moments(begin: int, end: int, y: int, sums: np.ndarray) -> None:
    pixels = end - begin
    sum_x = (begin + end - 1) * pixels // 2
    sums[0] += sum_x
    sums[1] += y * pixels
    sums[2] += ((end - 1) * end * (2 * end - 1) - (begin - 1) * begin * (2 * begin - 1)) // 6
    sums[3] += y * y * pixels
    sums[4] += y * sum_x


@compiled
def _summarise_and_clear(histogram: np.ndarray, area: int, out: np.ndarray) -> None:
    """Write a histogram's `Tallies.greys` to `out`, and zero the histogram.

    The mode is the lowest among ties, and the median is the upper of two middle values.
    """
    tallest = 0
    for level in range(256):
        pixels = histogram[level]
        if pixels:
            if pixels > tallest:
                out[5], tallest = level, pixels
            if not out[0]:
                out[6] = level
            out[7] = level
            if out[0] <= area // 2:
                out[8] = level
            for power in range(5):
                out[power] += pixels
                pixels *= level
            histogram[level] = 0
