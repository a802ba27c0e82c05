"""Fisher's and Mann and Whitney's tests, and the false discovery rate.

The results are those of `scipy.stats`, which takes longer to import than a nomogram takes to fit.
"""

import math

import numpy as np
from scipy.special import gammaln, ndtr

_MOST_FOR_EXACT_RANKS = 8
# Two tables that are equally likely may differ by this share once their chances are rounded.
_ROUNDING = 1e-7


def fisher_test(some: int, among: int, others: int, among_others: int) -> float:
    """Return the two-sided p-value of Fisher's exact test that two proportions are equal."""
    counts, chances = _hypergeometric(some + others, among, among_others)
    return min(float(chances[chances <= chances[counts == some] * (1 + _ROUNDING)].sum()), 1.0)


def fisher_test_of_excess(some: int, among: int, others: int, among_others: int) -> float:
    """Return the one-sided p-value of the same test, where the first proportion is the greater."""
    counts, chances = _hypergeometric(some + others, among, among_others)
    return float(chances[counts >= some].sum())


def _hypergeometric(total: int, among: int, among_others: int) -> tuple[np.ndarray, np.ndarray]:
    """Return how many of `total` cases could be in the first of two groups, and each's chance."""
    counts = np.arange(max(total - among_others, 0), min(total, among) + 1)
    cells = np.array([counts, among - counts, total - counts, among_others - total + counts])
    logs = -gammaln(cells + 1).sum(axis=0)
    chances = np.exp(logs - logs.max(initial=-np.inf))
    return counts, chances / chances.sum()


def mann_whitney_test(first: np.ndarray, second: np.ndarray) -> float:
    """Return the two-sided p-value of the Mann-Whitney test.

    It is exact if one sample is small and no values are tied. Otherwise it is from the normal
    approximation, with corrections for ties and for continuity.
    """
    fewer, more = sorted([len(first), len(second)])
    ordered, count = np.sort(second), fewer + more
    wins = sum(np.searchsorted(ordered, first, side).sum() for side in ("left", "right")) / 2
    wins = min(wins, fewer * more - wins)
    ties = np.unique(np.r_[first, second], return_counts=True)[1].astype(float)
    if fewer <= _MOST_FOR_EXACT_RANKS and len(ties) == count:
        return min(2 * float(_chances_of_wins(fewer, more)[: int(wins) + 1].sum()), 1.0)
    if len(ties) == 1:
        return 1.0
    variance = fewer * more / 12 * (count + 1 - (ties**3 - ties).sum() / (count * (count - 1)))
    return min(2 * float(ndtr((wins + 0.5 - fewer * more / 2) / np.sqrt(variance))), 1.0)


def _chances_of_wins(fewer: int, more: int) -> np.ndarray:
    """Return the null distribution of U, whose generating function is the Gaussian binomial."""
    ways = np.zeros(fewer * more + 1)
    ways[0] = 1
    for size in range(1, fewer + 1):
        # Multiply the polynomial by 1 - q^(more + size), and divide it by 1 - q^size.
        ways[more + size :] -= ways[: -more - size].copy()
        for start in range(size):
            ways[start::size] = ways[start::size].cumsum()
    return ways / math.comb(fewer + more, fewer)


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values for the false discovery rate, by Benjamini and Hochberg's method."""
    falling, adjusted = np.argsort(-p_values), np.empty(len(p_values))
    ranks = np.arange(len(p_values), 0, -1)
    adjusted[falling] = np.minimum.accumulate(p_values[falling] * (len(p_values) / ranks))
    return adjusted
