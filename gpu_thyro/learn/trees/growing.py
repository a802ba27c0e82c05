"""Growing one tree depth first, and many trees that each have their own row weights."""

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.learn.scorers import LEAF
from gpu_thyro.learn.trees.criteria import (
    SQUARED_ERROR,
    impurity,
    minus,
    sums_before,
    sums_of,
)
from gpu_thyro.learn.trees.sorting import ROW, sorting_room
from gpu_thyro.learn.trees.splitting import Features, Rules, Workspace, find_split

NODE = np.dtype(
    [(name, np.int64) for name in ("tree", "left", "right", "feature")]
    + [(name, np.float64) for name in ("threshold", "impurity", "weight", "value")]
)
"""All the trees of an ensemble share one array of these.

A node's `value` is its weighted share of positives. Boosting puts its own in place of that.
"""

_ROUNDING = np.finfo(np.float64).eps


@compiled
def grow_on_classes(
    features: Features, outcomes: np.ndarray, weights: np.ndarray, seeds: np.ndarray, rules: Rules
) -> np.ndarray:
    """Return the nodes of a tree for each seed and row of `weights`."""
    terms, nodes, count = np.empty((len(outcomes), 3)), np.empty(0, NODE), np.int64(0)
    for tree in range(len(seeds)):
        for row in range(len(outcomes)):
            weight, outcome = weights[tree, row], outcomes[row]
            terms[row, 0], terms[row, 1] = weight, weight * (1 - outcome)
            terms[row, 2] = weight * outcome
        nodes, count = grow(features, terms, rules, tree, seeds[tree], nodes, count)
    return nodes[:count]


@compiled
def grow(
    features: Features,
    terms: np.ndarray,
    rules: Rules,
    tree: int,
    seed: int,
    nodes: np.ndarray,
    count: int,
) -> tuple[np.ndarray, int]:
    """Add a tree after the first `count` nodes. Return the nodes, and how many there now are."""
    nodes = _with_room(nodes, count, 2 * len(terms))
    space, criterion = _workspace(len(terms), len(features.values), seed), rules.criterion
    # Each node's rows are a stretch of these.
    all_rows = _rows_with_weight(terms)
    everything = sums_of(terms, all_rows, len(all_rows))
    # Each entry has a node's start, end, depth, impurity and inherited constant features. Only a
    # right child has its parent, because a left child is always the next node.
    waiting = [(0, len(all_rows), 0, impurity(criterion, everything), 0, LEAF)]
    while waiting:
        start, end, depth, mixing, constants, parent = waiting.pop()
        if parent != LEAF:
            nodes[parent].right = count
        rows, node = all_rows[start:end], nodes[count]
        for row in rows:
            space.node_of_row[row] = count
        whole = sums_of(terms, rows, len(rows))
        node.tree, node.left, node.right, node.feature, node.threshold = tree, LEAF, LEAF, 0, 0.0
        node.impurity, node.weight, node.value = mixing, whole[0], _share(whole)
        count += 1
        if depth >= rules.depth or len(rows) < 2 * rules.least_leaf_rows or mixing <= _ROUNDING:
            continue

        feature, threshold, cut, constants = find_split(
            features, terms, rules, space, rows, whole, constants
        )
        if not cut:
            continue
        left = sums_before(cut, whole, terms, rows)
        if criterion == SQUARED_ERROR:
            # scikit-learn adds up the squares from the start, even where the end is nearer.
            left = left[0], left[1], sums_of(terms, rows, cut)[2]
        right = minus(whole, left)
        on_left, on_right = impurity(criterion, left), impurity(criterion, right)
        fall = mixing - right[0] / whole[0] * on_right - left[0] / whole[0] * on_left
        if whole[0] / everything[0] * fall + _ROUNDING < 0:
            continue
        node.left, node.feature, node.threshold = count, feature, threshold
        waiting.append((start + cut, end, depth + 1, on_right, constants, count - 1))
        waiting.append((start, start + cut, depth + 1, on_left, constants, LEAF))
    return nodes, count


@compiled
def _share(sums: tuple[float, float, float]) -> float:
    negative, positive = sums[1] / sums[0], sums[2] / sums[0]
    return positive / (negative + positive)


@compiled
def _rows_with_weight(terms: np.ndarray) -> np.ndarray:
    rows, count = np.empty(len(terms), ROW), 0
    for row in range(len(terms)):
        rows[count] = row
        count += terms[row, 0] != 0
    return rows[:count]


@compiled
def _workspace(rows: int, features: int, seed: int) -> Workspace:
    random_state, node_of_row = np.empty(1, np.int64), np.empty(rows, np.int64)
    random_state[0], node_of_row[:] = seed, -1
    deck, constants = np.empty(features, np.int64), np.empty(features, np.int64)
    for feature in range(features):
        deck[feature] = feature
    values = np.empty(rows, np.float32)
    return Workspace(random_state, values, node_of_row, deck, constants, sorting_room(rows))


@compiled
def _with_room(nodes: np.ndarray, count: int, more: int) -> np.ndarray:
    if count + more <= len(nodes):
        return nodes
    larger = np.empty(2 * count + more, NODE)
    for place in range(count):
        larger[place] = nodes[place]
    return larger
