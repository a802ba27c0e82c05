"""Ruling out, without sorting them, the features that cannot be among the best.

A feature's values are counted in bins. A cut between two bins is a real split, so its gain sets a
bar for the other features. A cut anywhere within a run of bins can gain no more than it would if
all of one class in that run came before all of the other. Few features can reach the bar even then,
and only those are sorted.
"""

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.mirna.ranking.cpu import impurity
from gpu_thyro.stats.means import mean_of_defined

# A small cohort gets about a bin for each sample, and a large one a bin for every few.
_EXTRA_BINS, _SAMPLES_PER_BIN = 128, 8
_SDS_IN_BINS = 8
_SAMPLES_FOR_RANGES = 500
# The table of entropies is rounded, which can put a bound a few units under a gain.
_ROUNDING = 16
# One integer holds two counts: that of all samples, and above it that of the positives.
_COUNT_BITS = 32


def shortlist(
    discriminators: np.ndarray,
    references: np.ndarray,
    labellings: np.ndarray,
    entropies: np.ndarray,
    top: int,
) -> np.ndarray:
    """Return a mask of discriminators by references.

    It has every feature that, in some labelling, is the best of one of the `top` discriminators.
    """
    # Samples that every labelling treats alike are counted together.
    _, examples, groups = np.unique(
        np.ascontiguousarray(labellings.T).view(f"V{labellings.itemsize * len(labellings)}")[:, 0],
        return_index=True,
        return_inverse=True,
    )
    labels = labellings[:, examples].astype(np.int64)
    tallies = np.ascontiguousarray((labels >= 0) + ((labels == 1) << _COUNT_BITS))
    bins = len(groups) // _SAMPLES_PER_BIN + min(len(groups), _EXTRA_BINS)
    starts, widths = _ranges(discriminators, references)
    arguments = starts, bins / widths, bins, groups.astype(np.int32), tallies, entropies
    bounds, reached = _screen(discriminators, references, *arguments, top)
    bars = np.sort(reached, axis=1)[:, -top:][:, :1]
    return (bounds >= np.maximum(reached, bars)[..., None]).any(axis=0)


def _ranges(discriminators: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each feature's bins start, and their total width for each discriminator.

    Both are in millionths of a cycle. They are rough, since they decide only how much is ruled out.
    """
    some = slice(None, None, 1 + references.shape[1] // _SAMPLES_FOR_RANGES)
    levels = mean_of_defined(references[:, some].T)
    offsets = mean_of_defined(references[:, some] - levels[:, None]) - discriminators[:, some]
    centres = mean_of_defined(offsets.T)
    spreads = np.sqrt(mean_of_defined((offsets.T - centres) ** 2))
    widths = 1e6 * _SDS_IN_BINS * np.fmax(spreads, 1e-3)
    return np.nan_to_num(1e6 * (centres[:, None] + levels)) - widths[:, None] / 2, widths


@compiled
def _screen(
    discriminators: np.ndarray,
    references: np.ndarray,
    starts: np.ndarray,
    scales: np.ndarray,
    bins: int,
    groups: np.ndarray,
    tallies: np.ndarray,
    entropies: np.ndarray,
    top: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each labelling, each feature's bound and each discriminator's best gain so far.

    A feature that could not reach the bar of its time has the bound -1.
    """
    bounds = np.empty((len(tallies), len(discriminators), len(references)), np.int64)
    reached = np.zeros((len(tallies), len(discriminators)), np.int64)
    bars = np.zeros(len(tallies), np.int64)
    below, cells = np.empty((bins + 2, tallies.shape[1]), np.uint32), np.empty_like(groups)
    # The largest sets of normalisers come last, and are the likeliest to set a high bar.
    for variant in range(len(references) - 1, -1, -1):
        for marker in range(len(discriminators)):
            start, scale = starts[marker, variant], scales[marker]
            _count(references[variant], discriminators[marker], start, scale, groups, cells, below)
            for labelling in range(len(tallies)):
                best = reached[labelling, marker]
                bounds[labelling, marker, variant], gain = _search(
                    below, tallies[labelling], max(bars[labelling], best), entropies
                )
                if gain > best:
                    reached[labelling, marker] = gain
                    bars[labelling] = _raised(bars[labelling], reached[labelling], top)
    return bounds, reached


@compiled
def _raised(bar: int, reached: np.ndarray, top: int) -> int:
    """Return the least gain above the bar, if `top` discriminators have passed it."""
    passed, least = 0, bar
    for gain in reached:
        if gain > bar:
            least = min(least, gain) if passed else gain
            passed += 1
    return least if passed >= top else bar


@compiled
def _count(
    reference: np.ndarray,
    discriminator: np.ndarray,
    start: float,
    scale: float,
    groups: np.ndarray,
    cells: np.ndarray,
    below: np.ndarray,
) -> None:
    """Fill `below` with how many of each group lie below each edge. Its last row takes NaN."""
    last, width, counts = len(below) - 2.0, below.shape[1], below.ravel()
    # This loop is apart from the counting, so that it can be vectorised.
    for sample in range(len(groups)):
        place = (np.rint((reference[sample] - discriminator[sample]) * 1e6) - start) * scale + 1
        inside = min(max(place, 1.0), last)
        cells[sample] = np.int32(inside if place == place else last + 1) * width + groups[sample]
    counts.fill(0)
    for sample in range(len(cells)):
        counts[np.uint32(cells[sample])] += 1
    for cell in range(len(counts) - width):
        counts[np.uint64(cell + width)] += counts[cell]


@compiled
def _search(
    below: np.ndarray, tallies: np.ndarray, bar: int, entropies: np.ndarray
) -> tuple[int, int]:
    """Return a bound on a feature's gain, or -1 if that is under the bar; and a gain that it has.

    It crosses the bins in strides that lengthen where the bound is low, and halve where it is not.
    """
    last = len(below) - 2

    def left_of(edge: int) -> tuple[np.uint64, np.uint64]:
        both = 0
        for group in range(len(tallies)):
            both += tallies[group] * below[np.uint64(edge), group]
        return np.uint64(both & ((1 << _COUNT_BITS) - 1)), np.uint64(both >> _COUNT_BITS)

    total, total_positive = left_of(last)
    whole = impurity(total, total_positive, entropies)

    def gain(left: np.uint64, positive: np.uint64) -> int:
        right = impurity(total - left, total_positive - positive, entropies)
        return whole - impurity(left, positive, entropies) - right

    highest, best, edge, stride = -1, 0, 0, last // 3 + 1
    left = positive = np.uint64(0)
    while edge < last:
        stride = min(stride, last - edge)
        next_left, next_positive = left_of(edge + stride)
        added = next_positive - positive
        bound = _ROUNDING + max(
            gain(left + added, next_positive), gain(next_left - added, positive)
        )
        is_open = bound >= max(bar, best)
        if is_open and stride > 1:
            stride //= 2
            continue
        edge, left, positive = edge + stride, next_left, next_positive
        if is_open:
            highest, best = max(highest, bound), max(best, gain(left, positive))
        else:
            stride += stride // 2 + 1
    return highest, best
