"""Classifiers for a table of any shape, whose columns are standardised."""

from dataclasses import dataclass

import numpy as np

from gpu_thyro.learn.folds import MOST_SVM_ROWS_PER_CLASS, class_balanced
from gpu_thyro.learn.ridge import fit_ridges
from gpu_thyro.learn.scorers import Linear, RadialSvm, Trees
from gpu_thyro.learn.trainers import ForestCandidate, SvmCandidate, Trainer


@dataclass(frozen=True)
class LogisticCandidate:
    """Ridge logistic regression, for balanced weights."""

    spread: float
    """The prior standard deviation of the log-odds, which all the columns share between them."""

    def train(
        self, x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trainer: Trainer
    ) -> Linear:
        rows, columns = x.shape
        penalties = np.full((columns, 1), columns / (self.spread**2 * rows))
        slopes = fit_ridges(x, outcomes, weights[:, None] / weights.sum(), penalties, trainer)
        return Linear(slopes[:, 0].astype(np.float64), 0.0)


@dataclass(frozen=True)
class TableSvmCandidate:
    """A radial SVM whose width follows the number of columns that were selected."""

    cost: float

    def train(
        self, x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trainer: Trainer
    ) -> RadialSvm:
        if trainer == "sklearn":
            rows = np.sort([row for side in (0, 1) for row in _spread_over(outcomes == side)])
            x, outcomes = x[rows], outcomes[rows]
            weights = class_balanced(weights[rows], outcomes)
        return SvmCandidate(self.cost, 1 / x.shape[1]).train(x, outcomes, weights, trainer)


@dataclass(frozen=True)
class TableForestCandidate:
    """A random forest that applies the rows' weights after it has drawn them."""

    trees: int
    seed: int

    def train(
        self, x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, trainer: Trainer
    ) -> Trees:
        if trainer == "cuml":
            return ForestCandidate(self.trees, self.seed).train(x, outcomes, weights, trainer)
        from gpu_thyro.learn.trees import weighted_forest

        return weighted_forest(x, outcomes, weights, self.trees, self.seed)


TableCandidate = LogisticCandidate | TableSvmCandidate | TableForestCandidate


def _spread_over(is_in_class: np.ndarray) -> np.ndarray:
    """Return a class's rows, or evenly spaced ones if there are too many."""
    rows = np.flatnonzero(is_in_class)
    return rows[
        np.linspace(0, len(rows) - 1, min(len(rows), MOST_SVM_ROWS_PER_CLASS)).round().astype(int)
    ]
