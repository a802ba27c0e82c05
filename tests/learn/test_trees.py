"""Our trees against scikit-learn's, node for node and to the last bit."""

import platform

import numpy as np
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils._sorting import _py_simultaneous_sort

from gpu_thyro.learn.folds import class_balanced
from gpu_thyro.learn.imputation import MedianImputation
from gpu_thyro.learn.scorers import LEAF
from gpu_thyro.learn.trainers import ENSEMBLES, grow_tree
from gpu_thyro.learn.trees import weighted_forest
from gpu_thyro.learn.trees.boosting import pairwise_sum
from gpu_thyro.learn.trees.sorting import ROW, sort_rows, sorting_room

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"),
    reason="elsewhere scikit-learn may fuse multiply-adds, and so choose other equally good splits",
)

PEERS = {
    "forest": RandomForestClassifier,
    "extra_trees": ExtraTreesClassifier,
    "boosting": GradientBoostingClassifier,
}
# From 1.10, boosting rounds a leaf's value in another way, and so picks other equally good splits.
ONLY_1_9 = pytest.mark.skipif(not sklearn.__version__.startswith("1.9."), reason="needs 1.9")
NAMES = ["forest", "extra_trees", pytest.param("boosting", marks=ONLY_1_9)]
COLUMNS = {
    "plain": lambda values: values,
    "rounded": lambda values: values.round(1),
    "binary": lambda values: values > 0.5,
    "imputed": lambda values: np.where(np.abs(values) < 1, 0, values),
    "constant": lambda values: np.full_like(values, 3.3),
    "nearly constant": lambda values: 1e-7 * values,
    "a few bits apart": lambda values: 1 + 3e-7 * values,
    "huge": lambda values: 1e30 * values,
}
WEIGHTS = {
    "equal": lambda rng, outcomes: np.ones(len(outcomes)),
    "balanced": lambda rng, outcomes: class_balanced(np.ones(len(outcomes)), outcomes),
    "by patient": lambda rng, outcomes: 1 / rng.integers(1, 8, len(outcomes)),
    "far apart": lambda rng, outcomes: 10 ** rng.uniform(-4, 4, len(outcomes)),
}


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.sampled_from([2, 3, 5, 9, 16, 17, 24, 60, 150, 400]))
    kinds = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=20))
    outcomes = rng.permutation(np.r_[0, 1, rng.random(rows - 2) < 0.35]).astype(int)
    values = rng.normal(draw(st.sampled_from([0, 0.7, 5])) * outcomes, size=(len(kinds), rows))
    x = np.array([COLUMNS[kind](each) for kind, each in zip(kinds, values, strict=True)], float).T
    if draw(st.booleans()):
        x = np.c_[x, x[:, ::2], -x[:, ::3]]
    return x, outcomes, WEIGHTS[draw(st.sampled_from(list(WEIGHTS)))](rng, outcomes)


@st.composite
def tables_of_cases(draw):
    """Fields at two magnifications, each filled out with its case's means at the other."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    cases, fields = draw(st.integers(4, 30)), draw(st.sampled_from([2, 6, 20]))
    diagnoses, shape = np.arange(cases) % 2, (cases, fields, draw(st.integers(2, 30)))
    values = rng.normal(rng.normal(0.5 * diagnoses, 1)[:, None, None], size=shape)
    is_own = np.arange(fields)[:, None] % 2 == (rng.random(shape[2]) < 0.8)
    x = np.where(is_own, values, values.mean(axis=1, keepdims=True)).reshape(-1, shape[2])
    # Some features repeat others, as IntDen does RawIntDen, and some are whole numbers.
    x, outcomes = np.c_[x, 2 * x[:, ::3], (5 * x[:, ::4]).round()], diagnoses.repeat(fields)
    return x, outcomes, WEIGHTS[draw(st.sampled_from(list(WEIGHTS)))](rng, outcomes)


def assert_same_trees(ours, estimators):
    trees = [estimator.tree_ for estimator in np.ravel(estimators)]
    for tree, root, end in zip(trees, ours.roots, [*ours.roots[1:], len(ours.left)], strict=True):
        splits = tree.children_left != LEAF
        np.testing.assert_array_equal(ours.left[root:end] != LEAF, splits)
        for found, expected in [
            (ours.left - root, tree.children_left),
            (ours.right - root, tree.children_right),
            (ours.feature, tree.feature),
            (ours.threshold, tree.threshold),
        ]:
            np.testing.assert_array_equal(found[root:end][splits], expected[splits])


def examples(count):
    return settings(max_examples=count, deadline=None, derandomize=True)


@pytest.mark.parametrize("name", NAMES)
@examples(50)
@given(tables(), st.integers(0, 2**32 - 1))
def test_an_ensemble_is_scikit_learns(name, table, seed):
    trees = 12 if name == "boosting" else 4
    ours = ENSEMBLES[name](trees, seed).train(*table, "sklearn")
    peer = PEERS[name](n_estimators=trees, random_state=seed).fit(*table)
    assert_same_trees(ours, peer.estimators_)
    new = np.r_[table[0], np.random.default_rng(seed).permuted(table[0], axis=0)]
    risks = expit(ours.score(new)) if name == "boosting" else ours.score(new) + 0.5
    np.testing.assert_allclose(risks, peer.predict_proba(new)[:, 1], rtol=0, atol=1e-12)
    assert ours.score(new[1:2]) == ours.score(new)[1]


@ONLY_1_9
@examples(25)
@given(tables_of_cases(), st.integers(0, 2**32 - 1))
def test_boosting_on_the_tied_fields_of_cases_is_scikit_learns(table, seed):
    """Many features set the same cases apart, so rounding chooses among them."""
    peer = GradientBoostingClassifier(n_estimators=20, random_state=seed).fit(*table)
    assert_same_trees(ENSEMBLES["boosting"](20, seed).train(*table, "sklearn"), peer.estimators_)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shift", [0.3, 6])
def test_a_whole_ensemble_and_its_importances_are_scikit_learns(name, shift):
    rng, outcomes = np.random.default_rng(0), np.arange(21) % 2
    x, weights = rng.normal(shift * outcomes[:, None], size=(21, 86)), rng.uniform(0.5, 2, 21)
    # Boosting goes on long after the classes have come apart.
    trees = 450 if name == "boosting" else 50
    ours = ENSEMBLES[name](trees, 3).train(x, outcomes, weights, "sklearn")
    peer = PEERS[name](n_estimators=trees, random_state=3).fit(x, outcomes, weights)
    assert_same_trees(ours, peer.estimators_)
    np.testing.assert_allclose(ours.importance, peer.feature_importances_, atol=1e-12)


def test_boosting_fits_its_rows_as_any_version_of_scikit_learn_does():
    rng, outcomes = np.random.default_rng(0), np.arange(300) % 2
    table = rng.normal(0.7 * outcomes[:, None], size=(300, 6)), outcomes, rng.uniform(0.5, 2, 300)
    ours = ENSEMBLES["boosting"](40, 3).train(*table, "sklearn")
    peer = GradientBoostingClassifier(n_estimators=40, random_state=3).fit(*table)
    np.testing.assert_allclose(ours.score(table[0]), peer.decision_function(table[0]), atol=1e-10)


@examples(80)
@given(tables(), st.integers(1, 6), st.sampled_from([1, 2, 5, 20]))
def test_the_entropy_tree_is_scikit_learns(table, depth, least):
    ours = grow_tree(*table, depth, least)
    peer = DecisionTreeClassifier(
        criterion="entropy", max_depth=depth, min_samples_leaf=least, random_state=0
    ).fit(*table)
    assert_same_trees(ours, [peer])
    size = peer.tree_.weighted_n_node_samples
    laplace = (peer.tree_.value[:, 0, 1] * size + 1) / (size + 2)
    np.testing.assert_allclose(ours.leaf_score, laplace, rtol=1e-14)


@examples(30)
@given(tables())
def test_the_weighted_forest_has_scikit_learns_trees(table):
    (x, outcomes, weights), rng, peers = table, np.random.RandomState(5), []
    for _ in range(3):
        draws = np.bincount(rng.randint(len(x), size=len(x)), minlength=len(x))
        tree = DecisionTreeClassifier(max_features="sqrt", random_state=rng)
        peers.append(tree.fit(x, outcomes, draws * weights))
    assert_same_trees(weighted_forest(*table, trees=3, seed=5), peers)


@pytest.mark.parametrize("size", [15, 16, 33, 200, 5000])
@pytest.mark.parametrize("absent_ranks", [0, 100_000])
def test_tied_rows_are_sorted_as_scikit_learn_sorts_them(size, absent_ranks):
    """Its trees seldom show this order, so the oracle is the private sort that they use."""
    steps, rng = np.arange(size), np.random.default_rng(size)
    # A peak or a valley gives such poor pivots that heapsort takes over.
    shapes = [steps % 7, np.minimum(steps, size - steps), np.abs(steps - size // 2) // 2]
    # These range from one value throughout to a few tied pairs.
    shapes += [
        rng.integers(values, size=size) for values in np.geomspace(1, 50 * size, 30, dtype=int)
    ]
    for shape in shapes:
        rows, expected = steps.astype(ROW), steps.copy()
        values, ranks = np.unique(shape, return_inverse=True)
        rank_count = len(values) + absent_ranks
        sort_rows(ranks.astype(ROW), rank_count, rows, sorting_room(size))
        _py_simultaneous_sort(
            shape.astype(np.float32), expected, size, use_three_way_partition=True
        )
        np.testing.assert_array_equal(rows, expected)


def test_sums_are_rounded_as_numpy_rounds_them():
    values = np.random.default_rng(0).lognormal(0, 3, 20_000)
    for size in [*range(300), 1000, 8193, 20_000]:
        assert pairwise_sum(values[:size]) == values[:size].sum()


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_value_that_cannot_be_compared_is_refused(value):
    with pytest.raises(ValueError, match="undefined, or too large"):
        grow_tree(np.array([[0], [value]]), np.arange(2), np.ones(2), 3, 1)


@pytest.mark.parametrize("rows", [1, 2, 7, 30])
def test_imputed_medians_are_scikit_learns(rows):
    rng = np.random.default_rng(rows)
    x = np.where(rng.random((rows, 20)) < np.linspace(0, 1, 20), np.nan, rng.random((rows, 20)))
    expected = SimpleImputer(strategy="median", keep_empty_features=True).fit_transform(x)
    np.testing.assert_array_equal(MedianImputation.of(x).apply(x), expected)
