"""Calibration, decision curves, and the threshold for a target sensitivity."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gpu_thyro.stats.intervals import Estimate, effective_trials, proportion_among, undefined, wald
from gpu_thyro.stats.logistic import fit_logistic

DECISION_THRESHOLDS = np.arange(1, 100) / 100
FEWEST_FOR_A_SLOPE = 20
"""With fewer patients in a class, the calibration slope's interval does not cover."""
_MOST_BINS, _LEAST_PER_BIN = 10, 10
_CERTAINTY = 1e-9


def log_odds_of(risks: np.ndarray) -> np.ndarray:
    return logit(np.clip(risks, _CERTAINTY, 1 - _CERTAINTY))


def calibration(called: pd.DataFrame) -> dict[str, Any]:
    """Return the calibration slope and intercept, the Brier score, and the reliability bins.

    `called` is a table of held-out risks with no no-call. The slope is ideally 1. The intercept,
    fitted with the slope held at 1, is ideally 0.
    """
    outcomes, risks = called["outcome"].to_numpy(int), called["probability"].to_numpy(float)
    patients, _ = called["patient"].factorize()
    log_odds, ones = log_odds_of(risks), np.ones((len(risks), 1))
    errors = (risks - outcomes) ** 2
    brier = wald(errors.mean(), _by_patient(errors - errors.mean(), patients) / len(risks) ** 2)
    brier["lower"] = float(np.maximum(brier["lower"], 0))
    fewest = min(len(np.unique(patients[outcomes == outcome])) for outcome in (0, 1))
    is_withheld = fewest < FEWEST_FOR_A_SLOPE
    line = np.column_stack([ones, log_odds])
    return {
        "slope": undefined() if is_withheld else _last_coefficient(line, outcomes, 0, patients),
        "slope_is_withheld": is_withheld,
        "intercept": _last_coefficient(ones, outcomes, log_odds, patients),
        "brier": brier,
        "bins": _bins(outcomes, risks, patients, called["sample"].factorize()[0]),
    }


def _by_patient(terms: np.ndarray, patients: np.ndarray) -> float:
    """Return the cluster-robust variance of a sum of centred terms, with patients as clusters."""
    totals = np.bincount(np.unique(patients, return_inverse=True)[1], terms)
    return float(totals @ totals * len(totals) / (len(totals) - 1)) if len(totals) > 1 else np.nan


def _last_coefficient(
    x: np.ndarray, outcomes: np.ndarray, offset: np.ndarray | float, patients: np.ndarray
) -> Estimate:
    # From zero, Newton's method overshoots where every risk is near 0 or 1.
    fit = fit_logistic(x, outcomes, offset=offset, start=np.full(x.shape[1], -np.mean(offset)))
    if fit is None:
        return undefined()
    residuals = outcomes - expit(x @ fit.coefficients + offset)
    influence = residuals * (x @ np.linalg.inv(fit.information)[-1])
    return wald(fit.coefficients[-1], _by_patient(influence, patients))


def _bins(
    outcomes: np.ndarray, risks: np.ndarray, patients: np.ndarray, nodules: np.ndarray
) -> list[dict[str, Any]]:
    """Compare predicted with observed risk in bins of about equal size. Ties share a bin."""
    rows_of_nodule = np.bincount(nodules)
    count = min(_MOST_BINS, max(2, len(rows_of_nodule) // _LEAST_PER_BIN))
    # A forest's equal risks may differ in their last bits, by the order in which votes were added.
    rounded = risks.round(12)
    bin_of, bins = np.searchsorted(np.quantile(rounded, np.arange(1, count) / count), rounded), []
    for rows in (bin_of == number for number in np.unique(bin_of)):
        size = float((1 / rows_of_nodule[nodules[rows]]).sum())
        trials = min(size, effective_trials(outcomes[rows], patients[rows]))
        observed = proportion_among(float(outcomes[rows].mean()), trials)
        bins.append(
            {"n": round(size), "predicted": float(risks[rows].mean()), "observed": observed}
        )
    return bins


def net_benefit(
    outcomes: np.ndarray, risks: np.ndarray, thresholds: np.ndarray = DECISION_THRESHOLDS
) -> np.ndarray:
    """Return each threshold's net benefit: true minus odds-weighted false positives, per sample."""
    by_class = (np.sort(risks[(outcomes == outcome) & ~np.isnan(risks)]) for outcome in (1, 0))
    hits, false_alarms = (len(some) - np.searchsorted(some, thresholds) for some in by_class)
    return (hits - false_alarms * thresholds / (1 - thresholds)) / len(risks)


def best_net_benefit(outcomes: np.ndarray, grades: np.ndarray) -> np.ndarray:
    """Return the net benefit at each of the `DECISION_THRESHOLDS`, of the cut-off best for it."""
    rank = np.unique(-grades, return_inverse=True)[1]
    hits, false_alarms = (np.bincount(rank, side).cumsum() for side in (outcomes, 1 - outcomes))
    odds = DECISION_THRESHOLDS / (1 - DECISION_THRESHOLDS)
    # Flagging nobody is a cut-off too.
    return (hits - false_alarms * odds[:, None]).max(axis=1, initial=0) / len(grades)


def decision_curve(called: pd.DataFrame) -> dict[str, list[float]]:
    """The net benefit of acting on a table of held-out risks, and of treating everyone."""
    outcomes = called["outcome"].to_numpy(int)
    return {
        "threshold": DECISION_THRESHOLDS.tolist(),
        "net_benefit": net_benefit(outcomes, called["probability"].to_numpy()).tolist(),
        "treat_all": net_benefit(outcomes, np.ones(len(called))).tolist(),
    }


def positives_needed(sensitivity: float) -> int:
    """How many cancers it takes to set a threshold that is expected to reach this sensitivity."""
    return math.ceil(sensitivity / (1 - sensitivity) - 1e-9)


def threshold_for_sensitivity(outcomes: np.ndarray, risks: np.ndarray, target: float) -> float:
    """Return the highest threshold whose expected sensitivity on new samples is `target`.

    `risks` must be out-of-fold. A new positive ranks among n known ones in n + 1 equally likely
    ways, which says how many of the known may be missed. With too few positives, none may be.
    """
    positives = np.sort(risks[(outcomes == 1) & ~np.isnan(risks)])
    if not len(positives):
        return 0.0
    last_caught = positives[max(int((1 - target) * (len(positives) + 1) + 1e-9), 1) - 1]
    below = risks[risks < last_caught]
    # A tree's risks come in a few steps that vary by fit, so go halfway down to the next risk.
    return float((last_caught + (below.max() if len(below) else 0)) / 2)
