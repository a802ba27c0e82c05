"""Classifiers' settings, each of which trains a plain scorer, on the CPU or with cuML.

The libraries are imported when they are needed, since most commands train nothing.
"""

import threading
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.learn.folds import CannotFitError
from gpu_thyro.learn.scorers import LEAF, RadialSvm, Trees

Trainer = Literal["sklearn", "cuml"]
"""Whose models are trained: scikit-learn's on the CPU, or cuML's on a GPU."""


@dataclass(frozen=True)
class Backend:
    """What a fit computes with: the trainer of SVMs and forests, and the device for kernels."""

    trainer: Trainer = "sklearn"
    device: DeviceKind = "cpu"


# cuML does not promise to be thread-safe. The rest of a fit goes on beside its calls.
_CUML_TURN = threading.Lock()
_CUML_BINS = 128
_TREELITE_LESS_THAN = 2

_SvmArrays = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The support vectors, their coefficients, and the intercept."""


@dataclass(frozen=True)
class SvmCandidate:
    cost: float
    gamma: float

    def train(
        self, x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trainer: Trainer
    ) -> RadialSvm:
        if outcomes.min() == outcomes.max():
            raise CannotFitError("a class has no patient to train on")
        # libsvm stops at a point that depends on which class comes first. In R that is the first
        # row's, and here it is label 0, so the labels are swapped to make the two agree.
        solve = self._by_cuml if trainer == "cuml" else self._by_libsvm
        vectors, coefficients, intercept = solve(x, outcomes ^ outcomes[0], weights)
        sign = -1.0 if outcomes[0] else 1.0
        return RadialSvm(
            support_vectors=np.array(vectors, np.float64, order="C"),
            dual_coefficients=sign * np.array(coefficients, np.float64).ravel(),
            intercept=sign * float(np.ravel(intercept)[0]),
            gamma=self.gamma,
        )

    def _by_libsvm(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> _SvmArrays:
        """Call the solver inside scikit-learn's `SVC`, which a test holds it equal to.

        Its module is private. But on a few dozen rows, `SVC` takes twenty times as long as it does.
        """
        from sklearn.svm import _libsvm

        x, labels, weights = (np.ascontiguousarray(each, float) for each in (x, labels, weights))
        _libsvm.set_verbosity_wrap(0)
        _, vectors, _, coefficients, intercept, *_ = _libsvm.fit(
            x, labels, C=self.cost, gamma=self.gamma, sample_weight=weights, cache_size=200
        )
        # libsvm's scores are positive for label 0.
        return vectors, -coefficients, -intercept

    def _by_cuml(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> _SvmArrays:
        svm = _cuml().svm.SVC(C=self.cost, gamma=self.gamma, output_type="numpy")
        with _CUML_TURN:
            svm.fit(x, labels, sample_weight=weights)
        return svm.support_vectors_, svm.dual_coef_, svm.intercept_


@dataclass(frozen=True)
class _Ensemble:
    trees: int = 200
    seed: int = 0


@dataclass(frozen=True)
class ForestCandidate(_Ensemble):
    def train(
        self, x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trainer: Trainer
    ) -> Trees:
        if trainer == "sklearn":
            from gpu_thyro.learn.trees import random_forest

            return random_forest(x, outcomes, weights, self.trees, self.seed)

        # One stream is what cuML's own test of repeatability uses.
        forest = _cuml().ensemble.RandomForestClassifier(
            n_estimators=self.trees,
            random_state=self.seed,
            n_streams=1,
            n_bins=min(_CUML_BINS, len(x)),
        )
        with _CUML_TURN:
            model = forest.fit(x.astype(np.float32), outcomes, sample_weight=weights).as_treelite()
        return _from_treelite(model, forest.feature_importances_)


@dataclass(frozen=True)
class ExtraTreesCandidate(_Ensemble):
    """Extra trees. cuML has none, so they are always grown on the CPU."""

    def train(
        self, x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trainer: Trainer
    ) -> Trees:
        from gpu_thyro.learn.trees import extra_trees

        return extra_trees(x, outcomes, weights, self.trees, self.seed)


@dataclass(frozen=True)
class BoostingCandidate(_Ensemble):
    """Gradient boosting, whose score is the log-odds. It too is always grown on the CPU."""

    def train(
        self, x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trainer: Trainer
    ) -> Trees:
        from gpu_thyro.learn.trees import gradient_boosting

        return gradient_boosting(x, outcomes, weights, self.trees, self.seed)


Candidate = SvmCandidate | ForestCandidate | ExtraTreesCandidate | BoostingCandidate
ENSEMBLES: dict[str, type[ForestCandidate | ExtraTreesCandidate | BoostingCandidate]] = {
    "extra_trees": ExtraTreesCandidate,
    "boosting": BoostingCandidate,
    "forest": ForestCandidate,
}


def grow_tree(
    x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, depth: int, min_leaf_samples: int
) -> Trees:
    """One decision tree, split by entropy."""
    from gpu_thyro.learn.trees import entropy_tree

    return entropy_tree(x, outcomes, weights, depth, min_leaf_samples)


def ridge_by_cuml(
    x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """One fit of `learn.ridge`. cuML has a single penalty, so the columns are scaled instead."""
    is_used, scales = weights > 0, penalties**-0.5
    rows = int(is_used.sum())
    model = _cuml().linear_model.LogisticRegression(C=1 / rows, output_type="numpy")
    with _CUML_TURN:
        model.fit(x[is_used] * scales, outcomes[is_used], sample_weight=rows * weights[is_used])
    return scales * np.ravel(model.coef_)


def cuml_disagreement() -> float:
    """The largest difference between the two libraries' SVM decisions, on simulated rows."""
    rng = np.random.default_rng(0)
    outcomes = np.arange(400) % 2
    x, weights = rng.normal(0.5 * outcomes[:, None], size=(400, 10)), rng.uniform(0.5, 1.5, 400)
    svm = SvmCandidate(cost=1.0, gamma=0.1)
    on_gpu, on_cpu = (
        svm.train(x, outcomes, weights, "cuml"),
        svm.train(x, outcomes, weights, "sklearn"),
    )
    return float(np.abs(on_gpu.score(x) - on_cpu.score(x)).max())


def _cuml() -> Any:
    with _CUML_TURN, current_gpu().keeping_memory_pool():
        import cuml.ensemble
        import cuml.linear_model
        import cuml.svm

    return cuml


def _treelite_nodes(tree: Any) -> tuple[np.ndarray, ...]:
    left, threshold = tree.get_field("cleft"), tree.get_field("threshold").astype(np.float64)
    is_strict = tree.get_field("cmp") == _TREELITE_LESS_THAN
    threshold[is_strict] = np.nextafter(threshold[is_strict], -np.inf)
    shares = np.zeros(len(left))
    first_class = tree.get_field("leaf_vector_begin")[left == LEAF].astype(np.int64)
    shares[left == LEAF] = tree.get_field("leaf_vector")[first_class + 1]
    return left, tree.get_field("cright"), tree.get_field("split_index"), threshold, shares


def _from_treelite(forest: Any, importance: Any) -> Trees:
    """Convert cuML's forest. The score is the mean vote for the positive class, less a half."""
    trees = [_treelite_nodes(forest.get_tree_accessor(tree)) for tree in range(forest.num_tree)]
    sizes = [len(tree[0]) for tree in trees]
    roots = starts_of(sizes)[:-1]
    left, right, feature, threshold, values = map(np.concatenate, zip(*trees, strict=True))
    is_leaf, root_of_node = left == LEAF, np.repeat(roots, sizes)
    return Trees(
        roots=roots,
        left=np.where(is_leaf, LEAF, left + root_of_node),
        right=np.where(is_leaf, LEAF, right + root_of_node),
        feature=np.where(is_leaf, 0, feature),
        threshold=threshold,
        leaf_score=1 / len(trees) * values,
        offset=-0.5,
        importance=np.asarray(importance, np.float64),
    )
