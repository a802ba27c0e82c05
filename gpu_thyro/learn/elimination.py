"""Recursive feature elimination as caret does it, ranked and scored by PLS."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu_thyro.learn.folds import Split
from gpu_thyro.learn.pls import fit_pls


@dataclass(frozen=True)
class Elimination:
    importance: np.ndarray
    """Splits by features, each from that split's training rows alone."""
    accuracy_by_size: dict[int, float]
    selected: np.ndarray
    """The columns kept, best first."""

    def selected_in_split(self, split: int) -> np.ndarray:
        """As many columns, chosen without this split's held-out rows."""
        return _best_first(self.importance[split])[: len(self.selected)]


def first_best(scores: Sequence[float]) -> int:
    """Rounded, so that the order of a sum cannot break a tie."""
    return int(np.argmax(np.round(scores, 12)))


def eliminate(
    x: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray,
    splits: Sequence[Split],
    *,
    sizes: Sequence[int],
    keep: int | None,
    components: int,
) -> Elimination:
    """Rank once per split, score each subset size, and keep the best size, or else `keep`."""
    features = x.shape[1]
    tried = sorted({size for size in (*sizes, keep or features) if size < features} | {features})
    importance = np.empty((len(splits), features))
    accuracy = np.empty((len(splits), len(tried)))
    lists_holding = np.zeros((len(splits), features))
    for split, (train, held) in enumerate(splits):
        training = x[train]
        whole = fit_pls(training, outcomes[train], weights[train], components)
        importance[split] = whole.importance
        ranking = _best_first(whole.importance)
        for place, size in enumerate(tried):
            columns = ranking[:size] if size < features else np.arange(features)
            model = (
                fit_pls(training[:, columns], outcomes[train], weights[train], components)
                if size < features
                else whole
            )
            is_right = model.predict(x[np.ix_(held, columns)]) == outcomes[held]
            accuracy[split, place] = np.average(is_right, weights=weights[held])
            lists_holding[split, columns] += 1

    mean_accuracy = accuracy.mean(axis=0).tolist()
    order = _best_first(np.average(importance, axis=0, weights=lists_holding))
    size = keep or tried[first_best(mean_accuracy)]
    return Elimination(importance, dict(zip(tried, mean_accuracy, strict=True)), order[:size])


def _best_first(importance: np.ndarray) -> np.ndarray:
    return np.argsort(-importance, kind="stable")
