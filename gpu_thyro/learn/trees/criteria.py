"""How mixed a node's rows are, and how good a split is, from three sums over the rows.

A row's three terms are its weight and then, for classes, its weight if it is negative and its
weight if it is positive. For a number, they are its weight, and that times the number and times its
square. The operations are in scikit-learn's order, since rounding decides between equal splits.
"""

import math

import numba
import numpy as np

from gpu_thyro.compute.jit import compiled

GINI, ENTROPY, SQUARED_ERROR = range(3)

Sums = tuple[float, float, float]
NO_ROWS = (0.0, 0.0, 0.0)


@compiled
def plus(sums: Sums, terms: np.ndarray, row: int) -> Sums:
    return sums[0] + terms[row, 0], sums[1] + terms[row, 1], sums[2] + terms[row, 2]


@compiled
def minus(sums: Sums, part: Sums) -> Sums:
    return sums[0] - part[0], sums[1] - part[1], sums[2] - part[2]


@compiled
def sums_of(terms: np.ndarray, rows: np.ndarray, count: int) -> Sums:
    """Add up the first `count` rows."""
    sums = NO_ROWS
    for place in range(count):
        sums = plus(sums, terms, rows[place])
    return sums


@compiled
def sums_less_rest(whole: Sums, terms: np.ndarray, rows: np.ndarray, count: int) -> Sums:
    """The same sums but for rounding, by taking the other rows from those of them all."""
    for place in range(len(rows) - 1, count - 1, -1):
        whole = minus(whole, plus(NO_ROWS, terms, rows[place]))
    return whole


@compiled
def sums_before(cut: int, whole: Sums, terms: np.ndarray, rows: np.ndarray) -> Sums:
    """Sum the rows before `cut`, working from whichever end is nearer."""
    if 2 * cut <= len(rows):
        return sums_of(terms, rows, cut)
    return sums_less_rest(whole, terms, rows, cut)


@compiled
def impurity(criterion: int, sums: Sums) -> float:
    if criterion == SQUARED_ERROR:
        weight, total, squares = sums
        return squares / weight - (total / weight) * (total / weight)
    return _gini(sums) if criterion == GINI else _entropy(sums)


# This is the innermost loop's work, and a call would cost several times as much.
@numba.njit(cache=True, error_model="numpy", forceinline=True)
def merit(criterion: int, left: Sums, whole: Sums) -> float:
    """A number that ranks a node's splits as the fall in impurity does."""
    right = minus(whole, left)
    if left[0] < 0 or right[0] < 0:
        # Rounding has swallowed the weight of one side.
        return -math.inf
    if criterion == SQUARED_ERROR:
        return left[1] * left[1] / left[0] + right[1] * right[1] / right[0]
    if criterion == GINI:
        return -right[0] * _gini(right) - left[0] * _gini(left)
    return -right[0] * _entropy(right) - left[0] * _entropy(left)


@compiled
def _gini(sums: Sums) -> float:
    weight, negative, positive = sums
    return 1.0 - (negative * negative + positive * positive) / (weight * weight)


@compiled
def _entropy(sums: Sums) -> float:
    entropy = 0.0
    for of_class in (sums[1], sums[2]):
        if of_class > 0:
            share = of_class / sums[0]
            entropy -= share * (math.log(share) / math.log(2.0))
    return entropy
