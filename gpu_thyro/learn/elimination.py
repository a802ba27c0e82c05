"""Recursive feature elimination as caret does it, ranked and scored by PLS."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu_thyro.learn.folds import Fold
from gpu_thyro.learn.pls import fit_pls


@dataclass(frozen=True)
class Elimination:
    importance: dict[str, np.ndarray]
    """Each feature's importance on a fold's training rows alone, by the fold's name."""
    accuracy_by_size: dict[int, float]
    selected: np.ndarray
    """The columns kept, best first."""

    def selected_in(self, fold: Fold) -> np.ndarray:
        """Return as many columns as `selected` has, chosen without the fold's held-out rows."""
        return _best_first(self.importance[fold.name])[: len(self.selected)]


def first_best(scores: Sequence[float]) -> int:
    """Return the highest score's index, rounding so that summation order cannot break a tie."""
    return int(np.argmax(np.round(scores, 12)))


def eliminate(
    x: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray,
    folds: Sequence[Fold],
    *,
    sizes: Sequence[int],
    keep: int | None,
    components: int,
) -> Elimination:
    """Rank the features in each fold, and score the best few of them for each of `sizes`.

    The most accurate number of features is selected, unless `keep` fixes that number.
    """
    features = x.shape[1]
    tried = sorted({size for size in (*sizes, keep or features) if size < features} | {features})
    importance = np.empty((len(folds), features))
    accuracy = np.empty((len(folds), len(tried)))
    lists_holding = np.zeros((len(folds), features))
    for number, fold in enumerate(folds):
        train, held = fold.training, fold.held_out
        training = x[train]
        whole = fit_pls(training, outcomes[train], weights[train], components)
        importance[number] = whole.importance
        ranking = _best_first(whole.importance)
        for place, size in enumerate(tried):
            columns = ranking[:size] if size < features else np.arange(features)
            model = (
                fit_pls(training[:, columns], outcomes[train], weights[train], components)
                if size < features
                else whole
            )
            is_right = model.predict(x[np.ix_(held, columns)]) == outcomes[held]
            accuracy[number, place] = np.average(is_right, weights=weights[held])
            lists_holding[number, columns] += 1

    mean_accuracy = accuracy.mean(axis=0).tolist()
    order = _best_first(np.average(importance, axis=0, weights=lists_holding))
    size = keep or tried[first_best(mean_accuracy)]
    by_fold = {fold.name: row for fold, row in zip(folds, importance, strict=True)}
    return Elimination(by_fold, dict(zip(tried, mean_accuracy, strict=True)), order[:size])


def _best_first(importance: np.ndarray) -> np.ndarray:
    return np.argsort(-importance, kind="stable")
