"""A model's optimism by bootstrapping patients, as rms's validate and calibrate estimate it.

A resample is a row of `copies`, saying how often each sample was drawn, so a batch of them is
fitted as one weighted problem. As in rms, the coding and the penalty are not chosen again.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from gpu_thyro.clinical.coding import Values
from gpu_thyro.clinical.lowess import lowess
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.clinical.regression import Regression, nagelkerke, null_deviance
from gpu_thyro.clinical.selection import eliminate
from gpu_thyro.clinical.settings import ClinicalSettings
from gpu_thyro.clinical.terms import learn_coding
from gpu_thyro.clinical.variants import VARIANTS, Variants, fit_variants
from gpu_thyro.learn.dataset import Arrays, Rows
from gpu_thyro.modality.analyses import Analysis, Metrics, Training
from gpu_thyro.stats.logistic import LogisticFits, fit_logistics
from gpu_thyro.stats.means import mean_of_defined
from gpu_thyro.stats.roc import auc
from gpu_thyro.stats.weighted_auc import weighted_aucs

INDEXES = ("auc", "r2", "intercept", "slope", "brier")
_PER_TASK = 100
_CURVE_TASKS, _CURVE_POINTS = 2, 50
# A batch of about this many numbers stays in the processor's cache.
_NUMBERS_PER_BATCH = 200_000
# These leave errors under 1e-7. Selection needs the information too, which lags a step behind.
_TOLERANCE, _TOLERANCE_OF_INFORMATION = 1e-3, 1e-5


def bootstrap(settings: ClinicalSettings, training: Training[Rows, ClinicalModel]) -> Analysis:
    tasks = {
        f"batch {number}": partial(resample, settings, training, number)
        for number in range(-(-settings.bootstraps // _PER_TASK))
    }
    return Analysis("bootstrap", "The bootstrap", tasks, partial(_summarise, settings, training))


def _refitted(settings: ClinicalSettings, training: Training[Rows, ClinicalModel]) -> Variants:
    """Fit anew, because the locked model has forgotten any predictor that selection dropped."""
    data, values = training.data, Values.of(training.data.extracts)
    coding = learn_coding(values, settings, data.patients)
    return fit_variants(values, data.outcomes, training.locked.penalty, coding)


def resample(
    settings: ClinicalSettings, training: Training[Rows, ClinicalModel], number: int
) -> Arrays:
    data, seed, full = training.data, training.seed, _refitted(settings, training).full
    names, owner = np.unique(data.patients, return_inverse=True)
    count = min(_PER_TASK, settings.bootstraps - number * _PER_TASK)
    even = np.full(len(names), 1 / len(names))
    copies = np.random.default_rng((seed, number)).multinomial(len(names), even, count)[:, owner]
    return optimism(full, copies, with_curves=number < _CURVE_TASKS)


def optimism(full: Regression, copies: np.ndarray, *, with_curves: bool = False) -> Arrays:
    """Return each variant's optimism: its indexes on a resample minus those on the original.

    A resample that could not be fitted is a row of NaN.
    """
    samples, columns = full.design.x.shape
    batches = -(-len(copies) * (samples + columns**2) // _NUMBERS_PER_BATCH)
    at = curve_points(full) if with_curves else None
    found = [_batch(full, some, at) for some in np.array_split(copies, min(batches, len(copies)))]
    return {name: np.concatenate([batch[name] for batch in found]) for name in found[0]}


def _batch(full: Regression, copies: np.ndarray, at: np.ndarray | None) -> dict[str, np.ndarray]:
    design, penalty = full.design, full.penalty * full.design.unit_penalty
    fit = partial(fit_logistics, design.x, design.outcomes, penalty)
    fits = fit(copies, start=full.fit.coefficients, tolerance=_TOLERANCE_OF_INFORMATION)
    fitted = np.flatnonzero(fits.is_fitted)
    covariances = np.linalg.inv(fits.information[fitted] + penalty)
    deletions = eliminate(fits.coefficients[fitted], covariances, design.owners)
    is_kept = np.zeros(fits.coefficients.shape, bool)
    is_kept[fitted] = deletions.is_kept

    figures, curves = _optimisms(full, fits, copies, at)
    results = {"is_kept": is_kept, "full": figures, "full_curve": curves}
    # Where selection deleted nothing, the selected model is the full one.
    figures, curves, is_reduced = figures.copy(), curves.copy(), ~deletions.is_kept.all(axis=1)
    if len(rows := fitted[is_reduced]):
        start = deletions.estimates[is_reduced]
        refits = fit(copies[rows], start=start, is_free=is_kept[rows], tolerance=_TOLERANCE)
        figures[rows], curves[rows] = _optimisms(full, refits, copies[rows], at)
    if at is None:
        curves = results["full_curve"] = curves[:0]
    return results | {"selected": figures, "selected_curve": curves}


def _optimisms(
    full: Regression, fits: LogisticFits, copies: np.ndarray, at: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each fit's optimism in the `INDEXES`, and in its calibration curve at `at`."""
    figures = np.full((len(copies), len(INDEXES)), np.nan)
    curves = np.full((len(copies), _CURVE_POINTS), np.nan)
    if not len(rows := np.flatnonzero(fits.is_fitted)):
        return figures, curves
    design, coefficients, weights = full.design, fits.coefficients[rows], copies[rows]
    outcomes, penalty = design.outcomes, full.penalty * design.unit_penalty
    log_odds = _log_odds(coefficients, design.x)
    risks = expit(log_odds)
    errors = (risks - outcomes) ** 2
    penalised = fits.deviance[rows] + ((coefficients @ penalty) * coefficients).sum(axis=1)
    areas = weighted_aucs(outcomes, log_odds, weights, np.ones_like(weights))
    on_resample = np.c_[areas[0], _apparent_figures(errors, outcomes, weights, penalised)]
    on_original = np.c_[areas[1], _recalibration(log_odds, outcomes), errors.mean(axis=1)]
    figures[rows] = on_resample - on_original
    if at is not None:
        for row, fitted, order in zip(rows, risks, np.argsort(risks, axis=1), strict=True):
            drawn = order.repeat(copies[row, order])
            curves[row] = lowess(fitted[drawn], outcomes[drawn], at)
            curves[row] -= lowess(fitted[order], outcomes[order], at)
    return figures, curves


def _log_odds(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Equal rows must get equal log-odds, which a matrix product does not promise."""
    return np.einsum("bk,kn->bn", coefficients, np.ascontiguousarray(x.T))


def _apparent_figures(
    errors: np.ndarray, outcomes: np.ndarray, copies: np.ndarray, penalised: np.ndarray
) -> np.ndarray:
    """Return the R2, intercept, slope and Brier score of fits on their own samples."""
    count = copies.sum(axis=1)
    r2 = nagelkerke(penalised, copies @ outcomes, count)
    return np.c_[r2, 0 * r2, 1 + 0 * r2, np.vecdot(copies, errors) / count]


def _recalibration(log_odds: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Return the R2, intercept and slope of a new, unpenalised fit to each row of log-odds."""
    ones, events, count = np.ones(log_odds.shape), outcomes.sum(), len(outcomes)
    lines = np.stack([ones, log_odds], axis=1).swapaxes(1, 2)
    fits = fit_logistics(
        lines, outcomes, np.zeros((2, 2)), ones, start=np.array([0.0, 1.0]), tolerance=_TOLERANCE
    )
    line = np.where(fits.is_fitted[:, None], fits.coefficients, np.nan)
    deviances = np.where(fits.is_fitted, fits.deviance, np.nan)
    is_empty = np.ptp(log_odds, axis=1) == 0
    line[is_empty], deviances[is_empty] = (logit(events / count), 1), null_deviance(events, count)
    return np.c_[nagelkerke(deviances, events, count), line]


def curve_points(full: Regression) -> np.ndarray:
    """Return the calibration curves' grid, from the fifth lowest risk to the fifth highest."""
    risks = np.sort(expit(full.log_odds))
    trimmed = min(4, (len(risks) - 2) // 2)
    return np.linspace(risks[trimmed], risks[-1 - trimmed], _CURVE_POINTS)


def _summarise(
    settings: ClinicalSettings,
    training: Training[Rows, ClinicalModel],
    results: Mapping[str, Arrays],
) -> Metrics:
    variants, batches = _refitted(settings, training), list(results.values())
    drawn = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    summary: dict[str, Any] = {
        name: corrected(
            variants.regression(name),
            drawn[name],
            curve_points(variants.full),
            drawn[f"{name}_curve"],
        )
        for name in VARIANTS
    }
    owners, is_kept = variants.full.design.owners, drawn["is_kept"]
    is_kept = is_kept[is_kept[:, 0]]
    shares = is_kept.sum(axis=0) / max(len(is_kept), 1)
    names = variants.coding.predictors[owners[1:]].tolist()
    summary["share_kept"] = dict(zip(names, shares[1:].tolist(), strict=True))
    return {"bootstrap": {"resamples": len(drawn["full"]), **summary}}


def corrected(
    regression: Regression, optimisms: np.ndarray, at: np.ndarray, curves: np.ndarray
) -> dict[str, Any]:
    outcomes = regression.design.outcomes
    log_odds = _log_odds(regression.fit.coefficients[None], regression.design.x)[0]
    risks, order = expit(log_odds), np.argsort(log_odds)
    brier = np.mean((risks - outcomes) ** 2)
    apparent = np.array([auc(outcomes, log_odds), regression.r2, 0, 1, brier])
    curve = lowess(risks[order], outcomes[order], at)
    return {
        "failed": int(np.isnan(optimisms[:, 0]).sum()),
        "apparent": dict(zip(INDEXES, apparent.tolist(), strict=True)),
        "corrected": dict(
            zip(INDEXES, (apparent - mean_of_defined(optimisms)).tolist(), strict=True)
        ),
        "curve": {
            "predicted": at.tolist(),
            "apparent": curve.tolist(),
            "corrected": (curve - mean_of_defined(curves)).tolist(),
        },
    }
