"""The MALDI paper's own recipe: select and tune on all training rows, then score on those rows.

Its figures are optimistic. They are reported beside the nested ones, and never make a model.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu_thyro.learn.classifier import ScaledScorer
from gpu_thyro.learn.elimination import Elimination, first_best
from gpu_thyro.learn.folds import Split
from gpu_thyro.learn.trainers import Candidate


@dataclass(frozen=True)
class PaperResult:
    accuracy_by_candidate: list[float]
    best: Candidate
    held_out_scores: list[np.ndarray]
    """The best candidate's, per split."""


def tune_on_selected(
    x: np.ndarray,
    outcomes: np.ndarray,
    splits: Sequence[Split],
    elimination: Elimination,
    candidates: Sequence[Candidate],
) -> PaperResult:
    chosen = x[:, elimination.selected]

    def held_out(candidate: Candidate, train: np.ndarray, held: np.ndarray) -> np.ndarray:
        weights = np.ones(len(train))
        model = ScaledScorer.train(candidate, chosen[train], outcomes[train], weights, "sklearn")
        return model.score(chosen[held])

    def accuracy(by_split: list[np.ndarray]) -> float:
        pairs = zip(by_split, splits, strict=True)
        return float(np.mean([((own > 0) == outcomes[held]).mean() for own, (_, held) in pairs]))

    scores = [[held_out(candidate, *split) for split in splits] for candidate in candidates]
    accuracies = [accuracy(by_split) for by_split in scores]
    best = first_best(accuracies)
    return PaperResult(accuracies, candidates[best], scores[best])
