"""Gradient boosting of the log loss: each tree is grown on the errors of those before it."""

import math

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.learn.scorers import LEAF
from gpu_thyro.learn.trees.growing import NODE, grow
from gpu_thyro.learn.trees.splitting import Features, Rules

LEARNING_RATE = 0.1

# Below these log-odds, one plus the odds is one.
_NEGLIGIBLE_LOG_ODDS = -37
_NO_CURVATURE = 1e-150
_LANES, _LONGEST_BLOCK = 8, 128


@compiled
def boost(
    features: Features,
    outcomes: np.ndarray,
    weights: np.ndarray,
    prior: float,
    seeds: np.ndarray,
    rules: Rules,
) -> np.ndarray:
    """Return the nodes of a tree for each seed. A leaf's value is its step in log-odds."""
    size, nodes, count = len(outcomes), np.empty(0, NODE), np.int64(0)
    log_odds, errors, leaves = np.empty(size), np.empty(size), np.empty(size, np.int64)
    terms = np.empty((size, 3))
    log_odds[:] = prior
    for tree in range(len(seeds)):
        for row in range(size):
            error = errors[row] = _error(outcomes[row], log_odds[row])
            terms[row, 0], terms[row, 1] = weights[row], weights[row] * error
            terms[row, 2] = weights[row] * error * error
        root = count
        nodes, count = grow(features, terms, rules, tree, seeds[tree], nodes, count)
        for row in range(size):
            leaves[row] = _leaf_of(features.values, row, nodes, root)
        for node in range(root, count):
            is_leaf = nodes[node].left == LEAF
            nodes[node].value = _step(node, leaves, outcomes, errors, weights) if is_leaf else 0.0
        for row in range(size):
            log_odds[row] += LEARNING_RATE * nodes[leaves[row]].value
    return nodes[:count]


@compiled
def _error(outcome: float, log_odds: float) -> float:
    """The outcome less its probability, in a form that keeps its digits when it is small."""
    if log_odds <= _NEGLIGIBLE_LOG_ODDS:
        return outcome - math.exp(log_odds)
    odds_against = math.exp(-log_odds)
    return (outcome * odds_against - (1 - outcome)) / (1 + odds_against)


@compiled
def _leaf_of(table: np.ndarray, row: int, nodes: np.ndarray, place: int) -> int:
    while nodes[place].left != LEAF:
        node = nodes[place]
        place = node.left if table[node.feature, row] <= node.threshold else node.right
    return place


@compiled
def _step(
    leaf: int, leaves: np.ndarray, outcomes: np.ndarray, errors: np.ndarray, weights: np.ndarray
) -> float:
    """Newton's step for a leaf: its rows' mean error over their mean variance."""
    terms, used = np.empty((3, len(leaves))), 0
    for row in range(len(leaves)):
        if leaves[row] == leaf:
            risk, weight = outcomes[row] - errors[row], weights[row]
            terms[0, used], terms[1, used] = weight, weight * errors[row]
            terms[2, used] = weight * (risk * (1 - risk))
            used += 1
    weight = pairwise_sum(terms[0, :used])
    error = pairwise_sum(terms[1, :used]) / weight
    variance = pairwise_sum(terms[2, :used]) / weight
    return error / variance if abs(variance) >= _NO_CURVATURE else 0.0


@compiled
def pairwise_sum(values: np.ndarray) -> float:
    """The sum as NumPy rounds it, by halving down to blocks. Numba's own sum is a plain loop."""
    if len(values) <= _LONGEST_BLOCK:
        return _block_sum(values)
    # A part that has been halved comes up again, empty, when its halves are ready to be added.
    parts, sums = [(0, len(values))], [0.0]
    while parts:
        start, end = parts.pop()
        if start == end:
            sums.append(sums.pop() + sums.pop())
        elif end - start <= _LONGEST_BLOCK:
            sums.append(_block_sum(values[start:end]))
        else:
            middle = start + (end - start) // (2 * _LANES) * _LANES
            parts.append((start, start))
            parts.append((start, middle))
            parts.append((middle, end))
    return sums.pop()


@compiled
def _block_sum(values: np.ndarray) -> float:
    """Every eighth value shares a running sum. What is left over is added at the end."""
    in_lanes = len(values) // _LANES * _LANES
    a = b = c = d = e = f = g = h = 0.0
    for at in range(0, in_lanes, _LANES):
        a, b, c, d = a + values[at], b + values[at + 1], c + values[at + 2], d + values[at + 3]
        e, f, g, h = e + values[at + 4], f + values[at + 5], g + values[at + 6], h + values[at + 7]
    total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for at in range(in_lanes, len(values)):
        total += values[at]
    return total
