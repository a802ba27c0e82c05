"""Logistic regression by Newton's method, with any quadratic penalty.

scikit-learn's takes no penalty matrix or offset, and gives no information matrix.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

_MOST_STEPS, _MOST_HALVINGS = 60, 30
_SETTLED = 1e-9


@dataclass(frozen=True)
class LogisticFit:
    coefficients: np.ndarray
    information: np.ndarray
    """Without the penalty, at the penalised estimate."""
    deviance: float
    """Without the penalty."""


def deviance(log_odds: np.ndarray, outcomes: np.ndarray, weights: np.ndarray | float = 1) -> float:
    return float(2 * np.sum(weights * (np.logaddexp(0, log_odds) - outcomes * log_odds)))


def fit_logistic(
    x: np.ndarray,
    outcomes: np.ndarray,
    penalty: np.ndarray | None = None,
    *,
    weights: np.ndarray | float = 1,
    offset: np.ndarray | float = 0,
    start: np.ndarray | None = None,
) -> LogisticFit | None:
    """Minimises deviance + b'Pb; `x` holds its own column of ones. None if there is no minimum."""
    penalty = np.zeros((x.shape[1],) * 2) if penalty is None else penalty
    coefficients = np.zeros(x.shape[1]) if start is None else start

    def evaluate(trial: np.ndarray) -> tuple[np.ndarray, float]:
        log_odds = x @ trial + offset
        return log_odds, deviance(log_odds, outcomes, weights) + trial @ penalty @ trial

    log_odds, loss = evaluate(coefficients)
    for _ in range(_MOST_STEPS):
        risks = expit(log_odds)
        information = (x.T * (weights * risks * (1 - risks))) @ x
        gradient = x.T @ (weights * (outcomes - risks)) - penalty @ coefficients
        try:
            step = np.linalg.solve(information + penalty, gradient)
        except np.linalg.LinAlgError:
            return None
        # On the scale of log-odds, which no unit affects, and where separation never settles.
        if np.abs(x @ step).max() < _SETTLED:
            if np.linalg.cond(_unit_diagonal(information + penalty)) > 1e12:
                return None
            return LogisticFit(coefficients, information, deviance(log_odds, outcomes, weights))
        for _ in range(_MOST_HALVINGS):
            log_odds, trial_loss = evaluate(coefficients + step)
            if trial_loss <= loss * (1 + 1e-12):
                break
            step = step / 2
        else:
            return None
        coefficients, loss = coefficients + step, trial_loss
    return None


def _unit_diagonal(matrix: np.ndarray) -> np.ndarray:
    scale = np.sqrt(np.diag(matrix))
    return matrix / np.outer(scale, scale)
