"""Each fold's model and its scores, for one modality or for fusion. Nothing here needs a runner.

A table of scores has each `fold`'s `probability` and `threshold` for each `row` of the `FoldPlan`
that it scored, and the `role` of that score.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro import __version__
from gpu_thyro.files import arrays_digest, digest_of
from gpu_thyro.fusion.model import capped_log_odds, fit_fusion
from gpu_thyro.fusion.score_summary import ScoreSummary
from gpu_thyro.fusion.terms import fused_columns
from gpu_thyro.learn.cross_fit import Scores, cross_fit
from gpu_thyro.learn.dataset import Dataset
from gpu_thyro.learn.fold_plan import FoldPlan
from gpu_thyro.learn.folds import CannotFitError, Fold, Folds
from gpu_thyro.learn.plain_arrays import to_arrays
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.modality.contract import Fit, Modality
from gpu_thyro.stats.curves import threshold_for_sensitivity
from gpu_thyro.study.settings import Settings, ValidationSettings

HELD_OUT = "held out"
"""From the outer fold that held the sample out, or from the locked model."""
INNER = "inner"
"""For one of the fold's training samples, from the inner fold that held it out."""
OTHER_SITES = "other sites"
"""From the model that never saw the sample's site."""
REFIT = "refit"
"""From an outer fold's model, for a sample that the locked model scores. It shows stability."""

CallAll = Callable[[list[Callable[[], Scores]]], list[Scores]]


@dataclass(frozen=True)
class Fitted:
    model: Any
    threshold: float
    inner_risks: np.ndarray = field(default_factory=lambda: np.empty(0))

    @cached_property
    def key(self) -> str:
        return arrays_digest(to_arrays(self.model))


@dataclass(frozen=True)
class Learner:
    """All that decides a fit, apart from its training samples."""

    modality: Modality[Any, Any, Any]
    settings: Settings
    validation: ValidationSettings
    backend: Backend

    @property
    def library(self) -> str:
        is_cuml = self.backend.trainer == "cuml"
        return "cuml" if is_cuml else self.modality.fit_needs(self.settings).library

    def fit(self, training: Dataset[Any]) -> Fit[Any]:
        # With a site left out, a test may have no training sample at all.
        if len(set(training.outcomes)) < 2:
            raise CannotFitError("a class has no patient to train on")
        inner = Folds(self.validation.inner_folds, 1, self.validation.seed)
        return self.modality.fit(self.settings, training, inner, self.backend)

    def key(self, training: Dataset[Any]) -> str:
        """It holds nothing of any other sample, so a change to one of those keeps the fit."""
        modality = self.modality
        return digest_of(
            (__version__, modality.name, modality.version),
            self.settings.model_dump(mode="json", exclude=set(modality.location_keys)),
            (self.validation.inner_folds, self.validation.seed, self.backend.trainer),
            # A sample's key holds no space, and one long text is quicker to encode than a list.
            " ".join(training.samples["key"].tolist()),
            training.outcomes.tolist(),
            training.samples["patient"].tolist(),
        )

    def with_threshold(self, fit: Fit[Any], training: Dataset[Any]) -> Fitted:
        prevalence = self.modality.prevalence_of(self.settings, fit.model, training)
        threshold = choose_threshold(
            self.validation, training.outcomes, fit.inner_risks, prevalence
        )
        return Fitted(fit.model, threshold, fit.inner_risks)

    def fit_all(self, data: Dataset[Any], folds: FoldPlan) -> dict[str, Fitted]:
        """Fit each fold that has samples to score, if it can be, in this process and uncached."""
        fits, among = {}, folds.among(data.names)
        for fold in (among[fold.name] for fold in folds.every_fold if len(fold.held_out)):
            with suppress(CannotFitError):
                training = data.take(fold.training)
                fits[fold.name] = self.with_threshold(self.fit(training), training)
        return fits


def choose_threshold(
    settings: ValidationSettings,
    outcomes: np.ndarray,
    inner_risks: np.ndarray,
    prevalence: float | None = None,
) -> float:
    """The threshold for the target sensitivity, or the stated one, or else the prevalence.

    At the prevalence, calibrated risks give the greatest sum of sensitivity and specificity.
    """
    if settings.target_sensitivity is not None and len(outcomes):
        return threshold_for_sensitivity(outcomes, inner_risks, settings.target_sensitivity)
    return settings.threshold or prevalence or float(outcomes.mean())


def _call_in_turn(tasks: list[Callable[[], Scores]]) -> list[Scores]:
    return [task() for task in tasks]


def modality_scores(
    modality: Modality[Any, Any, Any],
    data: Dataset[Any],
    folds: FoldPlan,
    fits: Mapping[str, Fitted],
    call_all: CallAll = _call_in_turn,
) -> pd.DataFrame:
    """A modality's table of scores, which also has each score's `reason`.

    `call_all` may share the folds' scoring among workers.
    """
    rows, blinded = folds.rows_of(data.names), data.blinded()
    inner = [replace(fold, held_out=fold.training) for fold in folds.every_fold]
    by_role = _folds_by_role(folds) | {INNER: inner}
    among = {role: [fold.within(rows) for fold in some] for role, some in by_role.items()}

    def predict(fold: Fold) -> Scores:
        risks = modality.predict(fits[fold.name].model, blinded.take(fold.held_out))
        return {
            "probability": risks["probability"].to_numpy(float),
            "reason": risks["reason"].to_numpy(object),
        }

    tasks = {
        (role, fold.name): partial(predict, fold)
        for role, some in among.items()
        for fold in some
        if role != INNER and fold.name in fits and len(fold.held_out)
    }
    predicted = dict(zip(tasks, call_all(list(tasks.values())), strict=True))

    def score(role: str, fold: Fold) -> Scores:
        if role != INNER:
            return predicted[role, fold.name]
        risks = fits[fold.name].inner_risks
        return {"probability": risks, "reason": np.full(len(risks), "", object)}

    scores = _scores(among, fits, score, ["probability", "reason"])
    return scores.assign(row=rows[scores["row"]])


def fit_stacks(
    scores: Mapping[str, pd.DataFrame],
    folds: FoldPlan,
    settings: ValidationSettings,
    *,
    with_summary: bool = False,
) -> dict[str, Fitted]:
    """Each fold's fusion of the modalities in `scores`, from its training samples' inner risks.

    Only a stack `with_summary` can suggest the next test.
    """
    risks_in, stacks = _risks_by_fold(list(scores.values()), folds), {}
    for fold in folds.every_fold:
        inner = risks_in(fold.name, INNER)[fold.training]
        is_tested = ~np.isnan(inner).all(axis=1)
        inner = inner[is_tested]
        outcomes = folds.samples["outcome"].to_numpy()[fold.training[is_tested]].astype(int)
        if model := fit_fusion(list(scores), inner, outcomes):
            if with_summary:
                patients = folds.samples["patient"].to_numpy()[fold.training[is_tested]]
                summary = ScoreSummary.of(capped_log_odds(inner), outcomes, patients)
                model = replace(model, summary=summary)
            stacks[fold.name] = Fitted(
                model, choose_threshold(settings, outcomes, model.risks(inner))
            )
    return stacks


def fused_scores(
    scores: Mapping[str, pd.DataFrame], folds: FoldPlan, stacks: Mapping[str, Fitted]
) -> pd.DataFrame:
    """Fusion's table of scores. A sample is fused by the same fold whose models scored it."""
    model = next(iter(stacks.values())).model
    risks_in = _risks_by_fold([scores.get(name) for name in model.modalities.tolist()], folds)

    def score(role: str, fold: Fold) -> Scores:
        return fused_columns(stacks[fold.name].model, risks_in(fold.name, role)[fold.held_out])

    columns = fused_columns(model, np.empty((0, len(model.modalities))))
    return _scores(_folds_by_role(folds), stacks, score, columns)


def with_samples(scores: pd.DataFrame, folds: FoldPlan, role: str = HELD_OUT) -> pd.DataFrame:
    """The scores in one role, each beside its `sample`, `patient`, `outcome` and `set`."""
    samples = folds.samples[["patient", "outcome", "set"]].reset_index()
    return scores[scores["role"] == role].join(samples, on="row")


def _folds_by_role(folds: FoldPlan) -> dict[str, list[Fold]]:
    locked, *outer = folds.folds
    return {
        HELD_OUT: folds.folds,
        OTHER_SITES: list(folds.without_site.values()),
        REFIT: [replace(fold, held_out=locked.held_out) for fold in outer[: folds.count]],
    }


def _scores(
    by_role: Mapping[str, list[Fold]],
    fits: Mapping[str, Fitted],
    score: Callable[[str, Fold], Scores],
    columns: Iterable[str],
) -> pd.DataFrame:
    tables = [
        cross_fit((fold for fold in folds if fold.name in fits), partial(score, role)).assign(
            role=role
        )
        for role, folds in by_role.items()
    ]
    table = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
    thresholds = table["fold"].map({name: fit.threshold for name, fit in fits.items()})
    table = table.reindex(columns=["fold", "row", "role", *columns])
    return table.assign(threshold=thresholds.astype(float))


def _risks_by_fold(
    tables: list[pd.DataFrame | None], folds: FoldPlan
) -> Callable[[str, str], np.ndarray]:
    """A function from a fold and a role to the plan's rows by modalities, with NaN for no risk."""
    places: list[dict[tuple[str, str], np.ndarray]] = [
        {} if table is None else table.groupby(["fold", "role"]).indices for table in tables
    ]

    def risks_in(fold: str, role: str) -> np.ndarray:
        risks = np.full((len(folds.samples), len(tables)), np.nan)
        for column, (table, found) in enumerate(zip(tables, places, strict=True)):
            if table is not None and (lines := found.get((fold, role))) is not None:
                rows, values = table["row"].to_numpy(), table["probability"].to_numpy()
                risks[rows[lines], column] = values[lines]
        return risks

    return risks_in
