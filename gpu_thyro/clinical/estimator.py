"""Everything that the nomogram learns from other samples, to fit inside a fold."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from gpu_thyro.clinical.analysis import VARIANTS, analyse
from gpu_thyro.clinical.coding import Values
from gpu_thyro.clinical.settings import ClinicalSettings
from gpu_thyro.learn.folds import CannotFitError, Split, plan_folds, splits_of
from gpu_thyro.modality.estimator import RecordClassifier
from gpu_thyro.modality.protocol import Arrays, Labelled, Record
from gpu_thyro.stats.curves import calibration, log_odds_of
from gpu_thyro.stats.logistic import deviance
from gpu_thyro.stats.roc import auc_interval


class ClinicalClassifier(RecordClassifier[ClinicalSettings]):
    """The coding, the penalty, the selection, and the choice of the full or the selected model."""

    def fit(self, records: Sequence[Record], outcomes: np.ndarray, patients: np.ndarray) -> Self:
        settings, values = self.settings, Values.of(records)
        whole = analyse(values, outcomes, settings.penalty)
        plan = plan_folds(outcomes, patients, folds=self.inner_folds, repeats=1, seed=self.seed)
        inner = np.full((len(VARIANTS), len(records)), np.nan)
        for train, held in splits_of(plan):
            with suppress(CannotFitError):
                own = analyse(values.take(train), outcomes[train], settings.penalty)
                inner[:, held] = [own.model(name).risks(values.take(held)) for name in VARIANTS]
        called = ~np.isnan(inner).any(axis=0)
        losses = [deviance(log_odds_of(own[called]), outcomes[called]) for own in inner]
        winner = VARIANTS[int(np.argmin(losses))]
        model = whole.model(winner if settings.model == "auto" else settings.model)
        self.model_, self.inner_risks_ = model, inner[VARIANTS.index(model.variant)]
        return self


def score_both_variants(
    settings: ClinicalSettings, training: Labelled, held: Sequence[Record], seed: int
) -> Arrays:
    analysis = analyse(Values.of(training.records), training.outcomes, settings.penalty)
    return {name: analysis.model(name).risks(Values.of(held)) for name in VARIANTS}


def summarise_variants(
    folds: Sequence[Arrays], splits: Sequence[Split], training: Labelled
) -> dict[str, Any]:
    summary = {}
    for name in VARIANTS:
        risks = np.full((len(splits), len(training.outcomes)), np.nan)
        for row, fold, (_, held) in zip(risks, folds, splits, strict=True):
            row[held] = fold.get(name, np.nan)
        if (called := ~np.isnan(risks).all(axis=0)).any():
            means = np.nanmean(risks[:, called], axis=0)
            judged = training.outcomes[called], means, training.patients[called]
            fit = calibration(*judged)
            summary[name] = {"auc": auc_interval(*judged)} | {
                key: fit[key] for key in ("slope", "brier")
            }
    return {"variants": summary}
