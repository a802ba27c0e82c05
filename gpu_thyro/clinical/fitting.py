"""Everything that the nomogram learns from other samples, to be fitted inside each fold."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from gpu_thyro.clinical.coding import Values
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.clinical.regression import PENALTIES
from gpu_thyro.clinical.settings import ClinicalSettings
from gpu_thyro.clinical.sharing import shareable
from gpu_thyro.clinical.variants import VARIANTS, Variants, fit_to_study
from gpu_thyro.learn.cross_fit import Scores, cross_fit, mean_by_row
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import Fold, Folds
from gpu_thyro.modality.contract import Fit
from gpu_thyro.stats.curves import log_odds_of
from gpu_thyro.stats.logistic import deviance, fit_logistics


def fit_model(
    settings: ClinicalSettings, training: Dataset[Rows], inner: Folds
) -> Fit[ClinicalModel]:
    """Fit the model that the study asks for. Under `auto`, the inner folds choose between both."""
    values, outcomes, patients = Values.of(training.extracts), training.outcomes, training.patients
    variants, folds = (
        fit_to_study(settings, values, outcomes, patients),
        inner.deal(outcomes, patients),
    )
    if settings.model == "full":
        model = variants.model("full")
        risks = _risks_of_refits(variants, model, values, folds)
        return Fit(shareable(model, values, patients), risks)

    def fit_and_score(fold: Fold) -> Scores:
        rows = fold.training
        fitted = fit_to_study(settings, values.take(rows), outcomes[rows], patients[rows])
        return fitted.risks(values.take(fold.held_out))

    scores = cross_fit(folds, fit_and_score)
    by_name = {name: mean_by_row(scores, name, len(training)) for name in VARIANTS}
    called = ~np.isnan(list(by_name.values())).any(axis=0)
    losses = [deviance(log_odds_of(by_name[name][called]), outcomes[called]) for name in VARIANTS]
    model = variants.model(VARIANTS[np.argmin(losses)] if settings.model == "auto" else "selected")
    return Fit(shareable(model, values, patients), by_name[model.variant])


def _risks_of_refits(
    variants: Variants, model: ClinicalModel, values: Values, folds: Sequence[Fold]
) -> np.ndarray:
    """Return each training sample's risk from the full model, refitted without its inner fold.

    These risks set a threshold and train fusion, and judge nothing. So the folds keep the training
    set's coding and penalty, as rms's resamples do, and are fitted as one batch.
    """
    full, design = variants.full, variants.full.design
    weights = np.zeros((len(folds), len(design.x)))
    for fold, row in zip(folds, weights, strict=True):
        row[fold.training] = 1
    # A fold may be separated where the whole training set is not.
    penalty = max(full.penalty, PENALTIES[1]) if variants.traced else full.penalty
    fits = fit_logistics(
        design.x,
        design.outcomes,
        penalty * design.unit_penalty,
        weights,
        start=full.fit.coefficients,
    )
    assert model.moments
    x = model.moments.completed(model.coding.matrix(values))
    totals, counts = np.zeros(len(x)), np.zeros(len(x))
    for number in np.flatnonzero(fits.is_fitted).tolist():
        fold, coefficients = folds[number], design.to_natural @ fits.coefficients[number]
        # Every column rises with its number, so this clamps to the fold's training range.
        trained = x.T.take(fold.training, axis=1)
        clamped = x[fold.held_out].clip(trained.min(axis=1), trained.max(axis=1))
        totals[fold.held_out] += expit(coefficients[0] + clamped @ coefficients[1:])
        counts[fold.held_out] += 1
    counts[(counts == 0) | np.isnan(model.risks(values))] = np.nan
    return totals / counts
