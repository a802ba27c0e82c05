"""The trees of scikit-learn 1.9's classifiers with their default settings, grown by Numba.

A study grows tens of thousands of trees on a few dozen rows. scikit-learn then spends nearly all
its time checking and cloning, and holds the GIL meanwhile. With the same seed, these functions give
its trees to the last bit, which `tests/learn/test_trees.py` holds them to. They do not call it, so
no result depends on the installed version, though versions differ in how they break ties.
"""

from functools import lru_cache

import numpy as np
from scipy.special import logit

from gpu_thyro.learn.scorers import LEAF, Trees
from gpu_thyro.learn.trees.boosting import LEARNING_RATE, boost
from gpu_thyro.learn.trees.criteria import ENTROPY, GINI, SQUARED_ERROR
from gpu_thyro.learn.trees.growing import grow_on_classes
from gpu_thyro.learn.trees.sorting import ROW
from gpu_thyro.learn.trees.splitting import LARGEST_DRAW, Features, Rules

_BOOSTED_DEPTH = 3


def extra_trees(
    x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trees: int, seed: int
) -> Trees:
    """As `ExtraTreesClassifier`. The score is the mean vote for the positive class, less a half."""
    rules = Rules(GINI, int(np.sqrt(x.shape[1])), has_random_thresholds=True)
    return _forest(x, outcomes, np.tile(weights, (trees, 1)), _splitting_seeds(seed, trees), rules)


def random_forest(
    x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trees: int, seed: int
) -> Trees:
    """As `RandomForestClassifier`, whose weights are the rows' chances of being drawn."""
    reached = np.cumsum(weights / weights.sum())
    reached /= reached[-1]
    rng, draws = np.random.RandomState(0), np.empty((trees, len(x)))
    for tree, tree_seed in enumerate(_tree_seeds(seed, trees).tolist()):
        rng.seed(tree_seed)
        drawn = reached.searchsorted(rng.random_sample(len(x)), side="right")
        draws[tree] = np.bincount(drawn, minlength=len(x))
    rules = Rules(GINI, int(np.sqrt(x.shape[1])))
    return _forest(x, outcomes, draws, _splitting_seeds(seed, trees), rules)


def weighted_forest(
    x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trees: int, seed: int
) -> Trees:
    """A random forest that draws all rows alike, and weighs those that it drew."""
    rng, draws, seeds = np.random.RandomState(seed), np.empty((trees, len(x))), np.empty(trees, int)
    for tree in range(trees):
        draws[tree] = np.bincount(rng.randint(len(x), size=len(x)), minlength=len(x))
        seeds[tree] = rng.randint(LARGEST_DRAW)
    return _forest(x, outcomes, draws * weights, seeds, Rules(GINI, int(np.sqrt(x.shape[1]))))


def gradient_boosting(
    x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trees: int, seed: int
) -> Trees:
    """As `GradientBoostingClassifier`. The score is the log-odds."""
    by_class = np.bincount(outcomes, weights, 2)
    prior = float(logit(by_class[1] / by_class.sum()))
    rules = Rules(SQUARED_ERROR, x.shape[1], depth=_BOOSTED_DEPTH)
    features = _features(x, rules, sums_are_exact=False)
    nodes = boost(
        features, _floats(outcomes), _floats(weights), prior, _tree_seeds(seed, trees), rules
    )
    return _as_trees(nodes, LEARNING_RATE * nodes["value"], prior, _gains(nodes), x.shape[1])


def entropy_tree(
    x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, depth: int, least_leaf_rows: int
) -> Trees:
    """As `DecisionTreeClassifier` with the entropy criterion and a seed of 0.

    The score differs by Laplace's rule, which makes a small pure leaf less sure than a large one.
    """
    rules = Rules(ENTROPY, x.shape[1], depth=depth, least_leaf_rows=least_leaf_rows)
    nodes = _grown(x, outcomes, weights[None], _tree_seeds(0, 1), rules)
    shares = (nodes["value"] * nodes["weight"] + 1) / (nodes["weight"] + 2)
    return _as_trees(nodes, shares, -0.5, _gains(nodes), x.shape[1])


def _forest(
    x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, seeds: np.ndarray, rules: Rules
) -> Trees:
    nodes = _grown(x, outcomes, weights, seeds, rules)
    # Every tree counts alike towards the importances, however much it gained.
    gains = _gains(nodes)
    by_tree = np.bincount(nodes["tree"], gains)
    shares = gains / np.where(by_tree > 0, by_tree, np.inf)[nodes["tree"]]
    return _as_trees(nodes, 1 / len(seeds) * nodes["value"], -0.5, shares, x.shape[1])


def _grown(
    x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, seeds: np.ndarray, rules: Rules
) -> np.ndarray:
    features = _features(x, rules, sums_are_exact=np.array_equal(weights, weights.round()))
    return grow_on_classes(features, _floats(outcomes), _floats(weights), seeds, rules)


def _features(x: np.ndarray, rules: Rules, *, sums_are_exact: bool) -> Features:
    """Sort and rank each feature once for all trees."""
    values = np.array(x.T, np.float32, order="C")
    if not np.isfinite(values).all():
        raise ValueError("a feature is undefined, or too large for float32")
    if rules.has_random_thresholds:
        unused = np.empty((0, 0), ROW)
        return Features(values, unused, unused, np.zeros(len(values), bool))
    order, ranks = values.argsort(), np.zeros(values.shape, ROW)
    in_order = np.take_along_axis(values, order, axis=1)
    is_new = in_order[:, 1:] != in_order[:, :-1]
    np.put_along_axis(ranks, order[:, 1:], is_new.cumsum(axis=1), axis=1)
    return Features(values, order.astype(ROW), ranks, is_new.all(axis=1) | sums_are_exact)


def _floats(values: np.ndarray) -> np.ndarray:
    """Numba would compile everything again for another type or layout."""
    return np.require(values, np.float64, ["C_CONTIGUOUS", "WRITEABLE"])


@lru_cache(maxsize=16)
def _tree_seeds(seed: int, trees: int) -> np.ndarray:
    return np.random.RandomState(seed).randint(LARGEST_DRAW, size=trees, dtype=np.int64)


@lru_cache(maxsize=16)
def _splitting_seeds(seed: int, trees: int) -> np.ndarray:
    """In a forest, each tree's seed starts a generator whose first number seeds its splits."""
    rng, seeds = np.random.RandomState(0), np.empty(trees, np.int64)
    for tree, tree_seed in enumerate(_tree_seeds(seed, trees).tolist()):
        rng.seed(tree_seed)
        seeds[tree] = rng.randint(LARGEST_DRAW)
    return seeds


def _gains(nodes: np.ndarray) -> np.ndarray:
    """How much weighted impurity each node's split removes."""
    mixed = nodes["weight"] * nodes["impurity"]
    return np.where(nodes["left"] == LEAF, 0, mixed - mixed[nodes["left"]] - mixed[nodes["right"]])


def _as_trees(
    nodes: np.ndarray, scores: np.ndarray, offset: float, gains: np.ndarray, features: int
) -> Trees:
    importance = np.bincount(nodes["feature"], gains, features)
    return Trees(
        roots=np.flatnonzero(np.diff(nodes["tree"], prepend=-1)),
        left=nodes["left"].copy(),
        right=nodes["right"].copy(),
        feature=nodes["feature"].copy(),
        threshold=nodes["threshold"].copy(),
        leaf_score=scores,
        offset=offset,
        importance=importance / (importance.sum() or 1),
    )
