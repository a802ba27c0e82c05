"""Logistic regression by Newton's method, with any quadratic penalty, for many fits at once.

scikit-learn's takes no penalty matrix or offset, and gives no information matrix.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu_thyro.stats.likelihood import Likelihood

_MOST_STEPS = 90
_SINGULAR = 1e-12


@dataclass(frozen=True)
class LogisticFit:
    coefficients: np.ndarray
    information: np.ndarray
    """The Fisher information at the penalised estimate, without the penalty added."""
    deviance: float
    """The deviance, without the penalty added."""


class LogisticFits(NamedTuple):
    """The fields of `LogisticFit` with one row per fit. Only rows where `is_fitted` are valid."""

    coefficients: np.ndarray
    information: np.ndarray
    deviance: np.ndarray
    is_fitted: np.ndarray


def deviance(log_odds: np.ndarray, outcomes: np.ndarray) -> float:
    return float(2 * np.sum(np.logaddexp(0, log_odds) - outcomes * log_odds))


def fit_logistic(
    x: np.ndarray,
    outcomes: np.ndarray,
    penalty: np.ndarray | None = None,
    *,
    offset: np.ndarray | float = 0,
    start: np.ndarray | None = None,
) -> LogisticFit | None:
    """Minimise deviance + b'Pb for the penalty matrix P. Return None if there is no minimum.

    No intercept is added, so `x` must include a column of ones.
    """
    penalty = np.zeros((x.shape[1],) * 2) if penalty is None else penalty
    fits = fit_logistics(x, outcomes, penalty, np.ones((1, len(x))), offset=offset, start=start)
    coefficients, information, loss, is_fitted = (field[0] for field in fits)
    return LogisticFit(coefficients, information, float(loss)) if is_fitted else None


def fit_logistics(
    x: np.ndarray,
    outcomes: np.ndarray,
    penalty: np.ndarray,
    weights: np.ndarray,
    *,
    offset: np.ndarray | float = 0,
    start: np.ndarray | None = None,
    is_free: np.ndarray | None = None,
    most_log_odds: np.ndarray | None = None,
    tolerance: float = 1e-9,
) -> LogisticFits:
    """Fit one model per row of `weights`. `x`, `penalty`, `start` and `is_free` may differ by fit.

    A coefficient that is not free stays at its start. A fit is given up as soon as a sample's
    log-odds pass its `most_log_odds`, which spares the many steps of one that has no minimum.

    The last step is the first that moves no log-odds by more than `tolerance`. The information is
    from before that step. The coefficients are from after it, so their error is about its square.
    """
    shape = len(weights), x.shape[-1]
    best = np.zeros(shape) + (0 if start is None else start)
    free = np.ones(shape, bool) if is_free is None else is_free
    likelihood = Likelihood(x, outcomes, weights, offset)
    fits = LogisticFits(
        best, np.zeros((*shape, shape[1])), np.zeros(shape[0]), np.zeros(shape[0], bool)
    )
    steps, losses, going = np.zeros(shape), np.full(shape[0], np.inf), np.arange(shape[0])
    is_settled, last_hessians = np.zeros(shape[0], bool), np.empty_like(fits.information)
    last_gradients = np.zeros(shape)
    for _ in range(_MOST_STEPS):
        if not len(going):
            break
        trial = best[going] + steps[going]
        deviances, gradients, information = likelihood.at(trial, going)
        penalties = penalty[going] if penalty.ndim == 3 else penalty
        pulls = (trial[:, None] @ penalties)[:, 0]
        trial_losses = deviances + (pulls * trial).sum(axis=1)
        is_better = trial_losses <= losses[going] * (1 + 1e-12)
        steps[going[~is_better]] /= 2

        moved = going[is_better]
        best[moved], losses[moved] = trial[is_better], trial_losses[is_better]
        fits.information[moved], fits.deviance[moved] = information[is_better], deviances[is_better]
        hessians = (information + penalties)[is_better]
        if is_free is not None:
            both_free = free[moved, :, None] & free[moved, None, :]
            hessians = np.where(both_free, hessians, np.eye(shape[1]))
        steps[moved] = _solve(hessians, (gradients - pulls)[is_better] * free[moved])
        # Steps are measured in log-odds, which no unit affects, and where a fit to perfectly
        # separated classes never converges.
        sizes = (np.abs(steps[moved]) * likelihood.reach[moved]).sum(axis=1)
        is_settled[moved], last_hessians[moved] = sizes < tolerance, hessians
        last_gradients[moved] = gradients[is_better]
        goes_on = ~is_better
        goes_on[is_better] = sizes >= tolerance
        if most_log_odds is not None:
            goes_on &= likelihood.stays_within(best[going], going, most_log_odds[going])
        going = going[goes_on]
    last = np.where(is_settled[:, None], steps, 0)
    best += last
    fits.deviance[:] += np.vecdot(last, np.matvec(fits.information, last) - 2 * last_gradients)
    fits.is_fitted[is_settled] = _is_regular(last_hessians[is_settled])
    return fits


def _solve(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Solve each system. A singular one gives NaN instead of stopping the whole batch."""
    try:
        return np.linalg.solve(matrices, vectors[..., None])[..., 0]
    except np.linalg.LinAlgError:
        is_solvable, solved = np.linalg.slogdet(matrices).sign > 0, np.full(vectors.shape, np.nan)
        solved[is_solvable] = _solve(matrices[is_solvable], vectors[is_solvable])
        return solved


def _is_regular(matrices: np.ndarray) -> np.ndarray:
    scales = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
    correlations = matrices / scales[:, :, None] / scales[:, None, :]
    # The eigenvalues average one. So the least is at least the determinant over e, and the greatest
    # at most their number, which settles most cases at a fraction of the cost.
    is_regular = np.linalg.det(correlations) > _SINGULAR * np.e * matrices.shape[1]
    values = np.linalg.eigvalsh(correlations[~is_regular])
    is_regular[~is_regular] = values[:, 0] > _SINGULAR * values[:, -1]
    return is_regular
