"""Stacking: a penalised logistic model of the tests' out-of-fold log-odds, for each set of tests.

One model for all would be miscalibrated whenever a test is missing: two tests that overlap share
a weight, and either alone would then count for half of what it says.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from gpu_thyro.fusion.score_summary import ScoreSummary
from gpu_thyro.stats.logistic import fit_logistics

# Each test's risk is capped, or its rare confident mistake would overrule all the other tests.
_SUREST = 0.999
# Calibrated, independent tests would each have a weight of one, and the intercept would be the
# cohort's log-odds. The ridge pulls there, which decides for a set of tests that few nodules had.
_WEIGHT_MEAN, _WEIGHT_SD, _INTERCEPT_SD = 1.0, 0.5, 1.0
# After a step this small, the error in log-odds is about its square.
_LAST_STEP = 1e-7


@dataclass(frozen=True)
class FusionModel:
    """The fitted stacks. Their methods take samples by modalities, with NaN where there is no call.

    A stack's number has a bit for each modality that it uses. Model format 1 has one for all.
    """

    modalities: np.ndarray
    centres: np.ndarray
    """The log-odds at which each modality says nothing either way."""
    weights: np.ndarray
    """Stacks by modalities."""
    intercept: np.ndarray
    summary: ScoreSummary | None = None
    """What it foresees a missing test from. Model format 1 has none."""

    def stacks_for(self, is_called: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and the intercept for each row's set of tests."""
        count = len(self.modalities)
        stack = is_called @ (1 << np.arange(count))
        weights = np.broadcast_to(self.weights, (1 << count, count))
        return weights[stack], np.broadcast_to(self.intercept, 1 << count)[stack]

    def terms(self, risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's baseline log-odds, and what each modality adds to them."""
        weights, baseline = self.stacks_for(~np.isnan(risks))
        return baseline, weights * (capped_log_odds(risks) - self.centres)

    def risks(self, risks: np.ndarray) -> np.ndarray:
        """Return each sample's fused risk, or NaN if no modality called it."""
        baseline, contributions = self.terms(risks)
        fused = expit(baseline + np.nansum(contributions, axis=1))
        return np.where(np.isnan(risks).all(axis=1), np.nan, fused)


def fit_fusion(
    modalities: list[str], risks: np.ndarray, outcomes: np.ndarray
) -> FusionModel | None:
    """Fit every stack to out-of-fold `risks`. Return None if there is only one class.

    A stack is fitted to the nodules that had at least its tests. So lacking a test never lowers a
    risk merely because this clinic tested the nodules that worried it.
    """
    has_any = ~np.isnan(risks).all(axis=1)
    log_odds, outcomes = capped_log_odds(risks[has_any]), outcomes[has_any]
    if len(set(outcomes.tolist())) < 2:
        return None
    centres = np.array([_centre(modality_log_odds, outcomes) for modality_log_odds in log_odds.T])
    count, evidence = len(modalities), np.nan_to_num(log_odds - centres)
    uses = (np.arange(1 << count)[:, None] >> np.arange(count) & 1).astype(bool)
    had_its_tests = ~(uses @ np.isnan(log_odds).T)

    # The last coefficient stays at one and has no data. It lets the ridge pull toward `means`.
    x = np.c_[evidence, np.ones(len(evidence)), np.zeros(len(evidence))]
    means = np.r_[np.full(count, _WEIGHT_MEAN), logit(outcomes.mean())]
    deviations = np.c_[np.eye(count + 1), -means] / np.c_[[*[_WEIGHT_SD] * count, _INTERCEPT_SD]]
    is_free = np.c_[uses & ~np.isnan(centres), np.tile([True, False], (len(uses), 1))]
    lines, unsettled = np.zeros(is_free.shape), np.arange(len(uses))
    while len(unsettled):
        lines[unsettled] = fit_logistics(
            x,
            outcomes,
            deviations.T @ deviations,
            had_its_tests[unsettled].astype(float),
            start=np.c_[is_free[unsettled, :-1] * means, np.ones(len(unsettled))],
            is_free=is_free[unsettled],
        ).coefficients
        # A weight below zero would turn a test upside down on the strength of noise.
        unsettled = np.flatnonzero((lines[:, :count] < 0).any(axis=1))
        is_free[unsettled, lines[unsettled, :count].argmin(axis=1)] = False
    return FusionModel(
        np.array(modalities), np.nan_to_num(centres), lines[:, :count], lines[:, count]
    )


def capped_log_odds(risks: np.ndarray) -> np.ndarray:
    return logit(np.clip(risks, 1 - _SUREST, _SUREST))


def _centre(log_odds: np.ndarray, outcomes: np.ndarray) -> float:
    tested = ~np.isnan(log_odds)
    if len(set(outcomes[tested].tolist())) < 2:
        return np.nan
    return logit(outcomes[tested].mean()) - _calibrating_shift(log_odds[tested], outcomes[tested])


def _calibrating_shift(log_odds: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the shift in log-odds that makes the mean risk equal the prevalence.

    Newton's method overshoots where all risks are near 0 or 1. With steps of at most 1 it cannot.
    """
    shift, step, cases = 0.0, np.inf, outcomes.sum()
    while abs(step) > _LAST_STEP:
        risks = expit(log_odds + shift)
        step = np.clip((cases - risks.sum()) / (risks * (1 - risks)).sum(), -1, 1)
        shift += float(step)
    return shift
