"""Rankings that use every training label. They go into the report, and never into a model."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpu_thyro.learn.cross_fit import Scores, cross_fit
from gpu_thyro.learn.dataset import Arrays, Dataset, Rows
from gpu_thyro.learn.folds import Fold
from gpu_thyro.learn.paper_protocol import claimed_accuracy
from gpu_thyro.learn.plain_arrays import to_arrays
from gpu_thyro.mirna.candidates import Candidates, Selection
from gpu_thyro.mirna.fitting import score_or_nan, train_trees
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.modality.analyses import Analysis, Metrics, Training

RANKING = "ranking"
_HEAT_MAP_TARGETS = 20


@dataclass(frozen=True)
class CohortRanking:
    """The training cohort's candidates, and the best of them for the heat map."""

    candidates: Candidates
    best: Selection


def cohort_ranking(settings: MirnaSettings, training: Dataset[Rows]) -> Analysis:
    return Analysis(
        RANKING, "The ranking of markers", {RANKING: partial(_rank, settings, training)}
    )


def _rank(settings: MirnaSettings, training: Dataset[Rows]) -> Arrays:
    candidates = Candidates.of(training.extracts, settings)
    (best,) = candidates.select(training.outcomes[None], _HEAT_MAP_TARGETS, "cpu")
    return to_arrays(CohortRanking(candidates, best))


def select_then_validate(settings: MirnaSettings, training: Training[Rows, Any]) -> Metrics:
    """The paper's protocol: choose the features on all samples, and then cross-validate."""
    data, outcomes = training.data, training.data.outcomes
    candidates = Candidates.of(data.extracts, settings)
    (selection,) = candidates.select(outcomes[None], settings.features, "cpu")
    x = candidates.values(selection)

    def fit_and_score(fold: Fold) -> Scores:
        rows = fold.training
        trees = train_trees(x[rows], outcomes[rows], np.ones(len(rows)), settings, training.seed)
        return {"score": score_or_nan(trees, x[fold.held_out])}

    return claimed_accuracy(cross_fit(training.folds, fit_and_score), outcomes, data.patients)
