"""Penalised logistic regression as rms does it: lrm's penalty, pentrace and Nagelkerke's R2."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from scipy.special import xlogy

from gpu_thyro.clinical.blanks import Moments
from gpu_thyro.clinical.coding import Coding, Values
from gpu_thyro.stats.logistic import LogisticFit, fit_logistics

PENALTIES = (0, 0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# An unpenalised fit with log-odds beyond this is on its way to infinity.
_DRIFTING = 15
# With more numbers than this in the design, it pays to start all penalties from one fit.
_WORTH_A_START = 5000


@dataclass(frozen=True)
class Design:
    """A design matrix and its penalty. Numbers are standardised, so that units do not matter."""

    x: np.ndarray
    """Samples by columns, with the intercept's column first."""
    outcomes: np.ndarray
    owners: np.ndarray
    """The index of each column's predictor, or -1 for the intercept."""
    unit_penalty: np.ndarray
    to_natural: np.ndarray
    """The matrix that turns coefficients of `x` into coefficients in the predictors' units."""

    @classmethod
    def of(cls, coding: Coding, values: Values, outcomes: np.ndarray) -> Self:
        """A blank is replaced by its regression on the row's other predictors."""
        x, is_number = coding.matrix(values), coding.column_levels < 0
        centres = np.where(is_number, np.nanmean(x, axis=0), 0)
        scales = np.where(is_number, np.nanstd(x, axis=0, ddof=1), 1)
        to_natural = np.diag(np.r_[1, 1 / scales])
        to_natural[0, 1:] = -centres / scales
        # Taking 1/k off a factor's block makes its choice of reference level irrelevant.
        together = (coding.owners[:, None] == coding.owners) & ~is_number
        penalty = np.zeros(to_natural.shape)
        penalty[1:, 1:] = np.eye(len(scales)) - together / (together.sum(axis=0) + 1)
        standard = (x - centres) / scales
        if np.isnan(standard).any():
            standard = Moments.of_columns(standard, penalty[1:, 1:]).completed(standard)
        owners = np.r_[-1, coding.owners]
        return cls(
            x=np.column_stack([np.ones(len(x)), standard]),
            outcomes=outcomes,
            owners=owners,
            unit_penalty=penalty,
            to_natural=to_natural,
        )

    def only(self, is_kept: np.ndarray) -> Self:
        """Return the design reduced to the columns where `is_kept` is true."""
        block = np.ix_(is_kept, is_kept)
        return type(self)(
            x=self.x[:, is_kept],
            outcomes=self.outcomes,
            owners=self.owners[is_kept],
            unit_penalty=self.unit_penalty[block],
            to_natural=self.to_natural[block],
        )


def null_deviance(events: np.ndarray | float, count: np.ndarray | float) -> np.ndarray:
    return -2 * (xlogy(events, events / count) + xlogy(count - events, 1 - events / count))


def nagelkerke(
    deviance: np.ndarray | float, events: np.ndarray | float, count: np.ndarray | float
) -> np.ndarray:
    null = null_deviance(events, count)
    return np.expm1((deviance - null) / count) / np.expm1(-null / count)


@dataclass(frozen=True)
class Regression:
    design: Design
    penalty: float
    fit: LogisticFit

    @property
    def standard_covariance(self) -> np.ndarray:
        return np.linalg.inv(self.fit.information + self.penalty * self.design.unit_penalty)

    @property
    def coefficients(self) -> np.ndarray:
        return self.design.to_natural @ self.fit.coefficients

    @property
    def covariance(self) -> np.ndarray:
        return self.design.to_natural @ self.standard_covariance @ self.design.to_natural.T

    @property
    def log_odds(self) -> np.ndarray:
        return self.design.x @ self.fit.coefficients

    @property
    def moments(self) -> Moments:
        """What the model needs to do without any of its columns, in the predictors' units."""
        design = self.design
        scales = 1 / np.diag(design.to_natural)[1:]
        units = np.array([-design.to_natural[0, 1:] * scales, scales])
        penalty = self.penalty * design.unit_penalty[1:, 1:]
        return Moments.of_fit(design.x[:, 1:], self.fit.coefficients, penalty, units)

    @property
    def r2(self) -> float:
        """Nagelkerke's R2, with the penalty counted in the deviance."""
        beta, outcomes = self.fit.coefficients, self.design.outcomes
        penalised = self.fit.deviance + self.penalty * beta @ self.design.unit_penalty @ beta
        return float(nagelkerke(penalised, outcomes.sum(), len(outcomes)))


def regress(design: Design, penalty: float) -> Regression | None:
    return next(iter(trace_penalties(design, [penalty])), None)


def trace_penalties(design: Design, penalties: Sequence[float] = PENALTIES) -> list[Regression]:
    """Fit all the penalties as one batch, and return the fits that converge, in the same order."""
    x, strengths = design.x, np.array(penalties, float)
    limits = np.where(strengths > 0, np.inf, _DRIFTING)
    start = None
    if len(strengths) > 1 and x.size > _WORTH_A_START:
        middle = regress(design, float(np.median(strengths)))
        start = middle.fit.coefficients if middle else None
    fits = fit_logistics(
        x,
        design.outcomes,
        strengths[:, None, None] * design.unit_penalty,
        np.ones((len(strengths), len(x))),
        start=start,
        # A step on the way may overshoot, so a fit is given up only well beyond the limit.
        most_log_odds=3 * limits,
    )
    is_finite = fits.is_fitted & (np.abs(fits.coefficients @ x.T).max(axis=1) <= limits)
    return [
        Regression(design, penalty, LogisticFit(coefficients, information, float(deviance)))
        for penalty, coefficients, information, deviance in compress(
            zip(penalties, *fits[:3], strict=True), is_finite
        )
    ]


def best_of(traced: list[Regression]) -> Regression | None:
    """Return the fit with the best corrected AIC, or the last if it is undefined for all."""
    if not traced:
        return None
    criteria = corrected_aics(traced)
    return traced[criteria.argmax() if np.isfinite(criteria).any() else -1]


def corrected_aics(traced: list[Regression]) -> np.ndarray:
    """The small-sample corrected AIC of fits to one design, on the scale where higher is better."""
    outcomes, used = traced[0].design.outcomes, degrees_of_freedom(traced)
    ratios = null_deviance(outcomes.sum(), len(outcomes)) - [one.fit.deviance for one in traced]
    spare = len(outcomes) - used - 1
    with np.errstate(divide="ignore"):
        return np.where(spare > 0, ratios - 2 * used * (1 + (used + 1) / spare), -np.inf)


def degrees_of_freedom(traced: list[Regression]) -> np.ndarray:
    """The effective degrees of freedom of fits to one design, not counting the intercept."""
    information = np.array([one.fit.information for one in traced])
    penalties = np.multiply.outer([one.penalty for one in traced], traced[0].design.unit_penalty)
    return np.linalg.solve(information + penalties, information).trace(axis1=1, axis2=2) - 1
