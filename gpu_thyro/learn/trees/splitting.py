"""Finding the split of one node, among features that are drawn at random."""

import math
from typing import NamedTuple

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.learn.trees.criteria import NO_ROWS, Sums, merit, plus, sums_before, sums_less_rest
from gpu_thyro.learn.trees.sorting import SortingRoom, sort_rows

LARGEST_DRAW = 2**31 - 1

# Values that are no further apart than this count as equal.
_SAME = np.float32(1e-7)
# A node with a smaller share of the rows sorts them faster than it could pick them from all rows.
_LEAST_SHARE_TO_PICK = 1 / 16


class Features(NamedTuple):
    """The training table, with a row for each feature."""

    values: np.ndarray
    order: np.ndarray
    """The table's rows in order of each feature."""
    ranks: np.ndarray
    """How many distinct values of the feature are below each value."""
    is_presorted: np.ndarray
    """Whether a node can take its rows in that `order`, since no other could change a sum."""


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
    values: np.ndarray
    """Room for a node's values of the feature that is being tried."""
    node_of_row: np.ndarray
    deck: np.ndarray
    """The features to draw from. Those known to be constant in a node come first."""
    constants: np.ndarray
    """The constant features, in the order in which they were found."""
    sorting: SortingRoom


@compiled
def find_split(
    features: Features,
    terms: np.ndarray,
    rules: Rules,
    space: Workspace,
    rows: np.ndarray,
    whole: Sums,
    inherited: int,
) -> tuple[int, float, int, int]:
    """Find the best split of a node's `rows`, and move those that go left to the front.

    `inherited` counts the features that the node's ancestors found constant. Return the feature,
    the threshold, how many rows go left (none, if nothing can be split), and the new count of
    constant features.
    """
    random_state, values, node_of_row, deck, constants, sorting = space
    table, order, ranks, is_presorted = features
    can_pick = len(rows) >= _LEAST_SHARE_TO_PICK * len(terms)
    best_merit, best_feature, best_threshold, best_cut = -math.inf, 0, 0.0, 0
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
            _pick_in_order(order, feature, node_of_row, rows)
        elif not rules.has_random_thresholds:
            sort_rows(ranks[feature], ranks[feature, order[feature, -1]] + 1, rows, sorting)
        lowest, highest = _gather(table, feature, rows, values)
        if highest <= lowest + _SAME:
            deck[card], deck[inherited + found] = deck[inherited + found], feature
            found += 1
            continue
        undrawn_end -= 1
        deck[card], deck[undrawn_end] = deck[undrawn_end], feature

        if rules.has_random_thresholds:
            threshold = _between(np.float64(lowest), np.float64(highest), _draw(random_state))
            cut = _partition(values, rows, threshold)
            worth = merit(rules.criterion, sums_before(cut, whole, terms, rows), whole)
        else:
            worth, threshold, cut = _best_cut(values, rows, terms, rules, whole, best_merit)
        if worth > best_merit:
            best_merit, best_feature, best_threshold, best_cut = worth, feature, threshold, cut

    if best_cut and not (rules.has_random_thresholds and feature == best_feature):
        _gather(table, best_feature, rows, values)
        _partition(values, rows, best_threshold)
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
def _pick_in_order(
    order: np.ndarray, feature: int, node_of_row: np.ndarray, rows: np.ndarray
) -> None:
    """Sort a node's rows by picking them out of all the rows, which are sorted already."""
    node, place = node_of_row[rows[0]], 0
    for rank in range(order.shape[1]):
        row = rows[place] = order[feature, rank]
        place += node_of_row[row] == node
        if place == len(rows):
            break


@compiled
def _gather(
    table: np.ndarray, feature: int, rows: np.ndarray, values: np.ndarray
) -> tuple[np.float32, np.float32]:
    """Fill in the rows' values of a feature, and return the lowest and the highest."""
    lowest = highest = table[feature, rows[0]]
    for place in range(len(rows)):
        value = values[place] = table[feature, rows[place]]
        lowest, highest = min(lowest, value), max(highest, value)
    return lowest, highest


@compiled
def _partition(values: np.ndarray, rows: np.ndarray, threshold: float) -> int:
    """Move the rows above the threshold to the end, and return how many are left before them."""
    place, cut = 0, len(rows)
    while place < cut:
        if values[place] <= threshold:
            place += 1
        else:
            cut -= 1
            values[place], values[cut] = values[cut], values[place]
            rows[place], rows[cut] = rows[cut], rows[place]
    return cut


@compiled
def _best_cut(
    values: np.ndarray, rows: np.ndarray, terms: np.ndarray, rules: Rules, whole: Sums, rival: float
) -> tuple[float, float, int]:
    """Try each gap between sorted values. Return the first best one's merit, middle and place.

    If none is better than the `rival` merit, that comes back, with a cut that means nothing.
    """
    best_merit, best_cut = rival, 1
    left, last_cut = NO_ROWS, 0
    for place in range(len(rows) - rules.least_leaf_rows):
        left, cut = plus(left, terms, rows[place]), place + 1
        if cut >= rules.least_leaf_rows and values[cut] > values[place] + _SAME:
            if cut - last_cut > len(rows) - cut:
                # After a long run of ties, scikit-learn counts back from the end.
                left = sums_less_rest(whole, terms, rows, cut)
            worth, last_cut = merit(rules.criterion, left, whole), cut
            if worth > best_merit:
                best_merit, best_cut = worth, cut
    return best_merit, values[best_cut - 1] / 2.0 + values[best_cut] / 2.0, best_cut
