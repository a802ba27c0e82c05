"""A label image's tallies on the CPU."""

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.cytology.nuclei.tallies import (
    AROUND,
    CORE,
    FINE,
    GRADIENTS,
    INSIDE,
    LABEL,
    STAIN_COLUMNS,
    LabelTallies,
)
from gpu_thyro.cytology.particles.cpu import tally_runs
from gpu_thyro.cytology.particles.outlines import has_label, trace
from gpu_thyro.cytology.particles.runs import BEGIN, ROW, connect, find_runs


def tally_labels(rgb: np.ndarray, labels: np.ndarray) -> LabelTallies:
    runs = find_runs(labels)
    owners = labels[runs[:, ROW], runs[:, BEGIN]].astype(np.int64)
    order = np.argsort(owners, kind="stable")
    # With each label moved to rows of its own, runs connect only to those of the same label.
    apart = runs[order]
    apart[:, ROW] += owners[order] * (len(labels) + 1)
    particles = tally_runs(rgb[..., 1], labels, runs[order], *connect(apart, diagonals=True))
    firsts = particles.first_pixels
    starts = starts_of(particles.lengths)
    paths = np.empty((starts[-1], 2), np.int32)
    _trace_all(labels, firsts, starts, paths)
    stain = np.zeros((len(firsts), STAIN_COLUMNS), np.int64)
    _sum_stain(rgb, labels, particles.boxes, firsts, stain)
    return LabelTallies(particles, paths, stain)


@compiled
def _trace_all(
    labels: np.ndarray, firsts: np.ndarray, starts: np.ndarray, paths: np.ndarray
) -> None:
    for piece in range(len(firsts)):
        trace(labels, firsts[piece, 0], firsts[piece, 1], paths[starts[piece] : starts[piece + 1]])


@compiled
def _sum_stain(
    rgb: np.ndarray, labels: np.ndarray, boxes: np.ndarray, firsts: np.ndarray, stain: np.ndarray
) -> None:
    height, width = labels.shape
    for piece in range(len(boxes)):
        top, left, bottom, right = boxes[piece]
        sums, label = stain[piece], labels[firsts[piece, 1], firsts[piece, 0]]
        sums[LABEL] = label
        rim = max(1, (min(bottom - top, right - left) + 3) // 6)
        half = (rim + 1) // 2
        for y in range(max(top - rim, 0), min(bottom + rim, height)):
            for x in range(max(left - rim, 0), min(right + rim, width)):
                is_own = labels[y, x] == label
                if is_own or not labels[y, x]:
                    first = INSIDE if is_own else AROUND
                    sums[first] += 1
                    for channel in range(3):
                        sums[first + 1 + channel] += rgb[y, x, channel]
                if (
                    is_own
                    and has_label(labels, label, x - rim, y)
                    and has_label(labels, label, x + rim, y)
                    and has_label(labels, label, x, y - rim)
                    and has_label(labels, label, x, y + rim)
                ):
                    level = np.int64(rgb[y, x, 1])
                    across = np.int64(rgb[y, x + half, 1]) - np.int64(rgb[y, x - half, 1])
                    down = np.int64(rgb[y + half, x, 1]) - np.int64(rgb[y - half, x, 1])
                    to_right, to_below = rgb[y, x + 1, 1] - level, rgb[y + 1, x, 1] - level
                    sums[CORE] += 1
                    sums[CORE + 1] += level
                    sums[CORE + 2] += level * level
                    sums[FINE] += to_right * to_right + to_below * to_below
                    sums[GRADIENTS] += across * across
                    sums[GRADIENTS + 1] += down * down
                    sums[GRADIENTS + 2] += across * down
