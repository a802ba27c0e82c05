"""Finding one node's split. The node's rows are `rows[start:end]`, which are shuffled about."""

import math
from typing import NamedTuple

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.learn.trees.criteria import NO_ROWS, Sums, merit, plus, sums_before, sums_without
from gpu_thyro.learn.trees.sorting import sort_together, swap

LARGEST_DRAW = 2**31 - 1

# Values that are no further apart than this count as equal.
_SAME = np.float32(1e-7)
# A node with a smaller share of the rows sorts them faster than it could pick them from all rows.
_LEAST_SHARE_TO_PICK = 1 / 16


class Features(NamedTuple):
    """The training table, with a row for each feature."""

    values: np.ndarray
    order: np.ndarray
    """The table's rows in order of each feature, where that `is_presorted`."""
    is_presorted: np.ndarray


class Rules(NamedTuple):
    criterion: int
    features_tried: int
    """How many features each node draws."""
    has_random_thresholds: bool = False
    depth: int = LARGEST_DRAW
    least_leaf_rows: int = 1


class Workspace(NamedTuple):
    """What changes while a tree grows."""

    random_state: np.ndarray
    rows: np.ndarray
    """The rows that have any weight. Those of one node are side by side."""
    values: np.ndarray
    """Those rows' values of the feature that is being tried."""
    node_of_row: np.ndarray
    deck: np.ndarray
    """The features to draw from. Those known to be constant in a node come first."""
    constants: np.ndarray
    """The constant features, in the order in which they were found."""


@compiled
def find_split(
    features: Features,
    terms: np.ndarray,
    rules: Rules,
    space: Workspace,
    start: int,
    end: int,
    whole: Sums,
    inherited: int,
) -> tuple[int, float, int, int]:
    """Try features at random, and move the rows that go left of the best split to the front.

    `inherited` counts the features that the node's ancestors found constant. Return the feature,
    the threshold, the place of the first row that goes right (or `end`, if nothing can be split),
    and the new count of constant features.
    """
    random_state, rows, values, node_of_row, deck, constants = space
    table, order, is_presorted = features
    can_pick, node = end - start >= _LEAST_SHARE_TO_PICK * len(terms), node_of_row[rows[start]]
    best_merit, best_feature, best_threshold, best_cut = -math.inf, 0, 0.0, end
    # The deck holds inherited constants (drawn, then undrawn), newly found constants, undrawn
    # features, and tried ones. A constant counts as a draw, but one other feature must be tried.
    redrawn, found, undrawn_end, draws, feature = 0, 0, len(deck), 0, 0
    while undrawn_end > inherited + found and (
        draws < rules.features_tried or undrawn_end == len(deck)
    ):
        draws += 1
        card = redrawn + _draw(random_state) % (undrawn_end - found - redrawn)
        if card < inherited:
            deck[card], deck[redrawn] = deck[redrawn], deck[card]
            redrawn += 1
            continue
        card += found
        feature = deck[card]

        if can_pick and is_presorted[feature]:
            place, rank = start, 0
            while place < end:
                rows[place] = order[feature, rank]
                place += node_of_row[rows[place]] == node
                rank += 1
        lowest, highest = _gather(table, feature, rows, values, start, end)
        if not rules.has_random_thresholds and not (can_pick and is_presorted[feature]):
            sort_together(values, rows, start, end)
        if highest <= lowest + _SAME:
            deck[card], deck[inherited + found] = deck[inherited + found], feature
            found += 1
            continue
        undrawn_end -= 1
        deck[card], deck[undrawn_end] = deck[undrawn_end], feature

        if rules.has_random_thresholds:
            threshold = _between(np.float64(lowest), np.float64(highest), _draw(random_state))
            cut = _partition(values, rows, start, end, threshold)
            left = sums_before(whole, terms, rows, start, cut, end)
            worth = merit(rules.criterion, left, whole)
        else:
            worth, threshold, cut = _best_cut(values, rows, terms, rules, start, end, whole)
        if worth > best_merit:
            best_merit, best_feature, best_threshold, best_cut = worth, feature, threshold, cut

    if best_cut < end and not (rules.has_random_thresholds and feature == best_feature):
        _gather(table, best_feature, rows, values, start, end)
        _partition(values, rows, start, end, best_threshold)
    # The node's sibling, which comes later, inherits only the first of the constants.
    for card in range(inherited):
        deck[card] = constants[card]
    for card in range(inherited, inherited + found):
        constants[card] = deck[card]
    return best_feature, best_threshold, best_cut, inherited + found


@compiled
def _draw(random_state: np.ndarray) -> int:
    """The next number up to `LARGEST_DRAW` from Marsaglia's 32-bit xorshift generator."""
    bits = max(random_state[0], 1)
    bits ^= (bits << 13) & 0xFFFFFFFF
    bits ^= bits >> 17
    bits ^= (bits << 5) & 0xFFFFFFFF
    random_state[0] = bits
    return bits & LARGEST_DRAW


@compiled
def _between(lowest: float, highest: float, draw: int) -> float:
    threshold = (highest - lowest) * draw / LARGEST_DRAW + lowest
    return lowest if threshold == highest else threshold


@compiled
def _gather(
    table: np.ndarray, feature: int, rows: np.ndarray, values: np.ndarray, start: int, end: int
) -> tuple[np.float32, np.float32]:
    """Fill in the rows' values of a feature, and return the lowest and the highest."""
    lowest = highest = table[feature, rows[start]]
    for place in range(start, end):
        value = values[place] = table[feature, rows[place]]
        lowest, highest = min(lowest, value), max(highest, value)
    return lowest, highest


@compiled
def _partition(values: np.ndarray, rows: np.ndarray, start: int, end: int, threshold: float) -> int:
    """Move the rows above the threshold to the end, and return the place of the first."""
    while start < end:
        if values[start] <= threshold:
            start += 1
        else:
            end -= 1
            swap(values, rows, start, end)
    return end


@compiled
def _best_cut(
    values: np.ndarray,
    rows: np.ndarray,
    terms: np.ndarray,
    rules: Rules,
    start: int,
    end: int,
    whole: Sums,
) -> tuple[float, float, int]:
    """Try each gap between sorted values. Return the first best one's merit, middle and place."""
    best_merit, best_cut = -math.inf, start + 1
    left, last_cut = NO_ROWS, start
    for cut in range(start + 1, end - rules.least_leaf_rows + 1):
        left = plus(left, terms, rows[cut - 1])
        if cut - start >= rules.least_leaf_rows and values[cut] > values[cut - 1] + _SAME:
            if cut - last_cut > end - cut:
                # After a long run of ties, scikit-learn counts back from the end.
                left = sums_without(whole, terms, rows, cut, end)
            worth, last_cut = merit(rules.criterion, left, whole), cut
            if worth > best_merit:
                best_merit, best_cut = worth, cut
    return best_merit, values[best_cut - 1] / 2.0 + values[best_cut] / 2.0, best_cut
