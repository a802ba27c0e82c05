"""Scoring a nodule that lacks a predictor, from means and cross-products alone.

Refitting a linear model without some columns is the same as replacing them by their regression on
the others. For a logistic model that holds closely if the regression is taken within the classes.
The information matrix, which rms's fastbw uses, does not suffice: without a strong predictor, it
misses the refit's mean risk by up to six points.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

_NO_SIGNAL = 1e-10


@dataclass(frozen=True)
class Moments:
    """The centres of a design matrix's columns, and how the columns vary together."""

    centres: np.ndarray
    scales: np.ndarray
    precision: np.ndarray
    """The inverse of the cross-products of the columns, once centred and divided by `scales`."""

    @classmethod
    def of_columns(cls, x: np.ndarray, unit_penalty: np.ndarray) -> Self:
        """Learn them without the outcomes, from standardised rows that may have blanks (NaN)."""
        centres, shares_known = np.nanmean(x, axis=0), 1 - np.isnan(x).mean(axis=0)
        centred = np.nan_to_num(x - centres) / np.sqrt(shares_known)
        # The ridge keeps the correlations of a small cohort from being taken at face value.
        cross_products = centred.T @ centred + len(centres) * unit_penalty
        return cls(centres, np.ones(len(centres)), np.linalg.inv(cross_products))

    @classmethod
    def of_fit(
        cls, x: np.ndarray, coefficients: np.ndarray, penalty: np.ndarray, units: np.ndarray
    ) -> Self:
        """Learn them for a fit to `x`, whose `coefficients` begin with the intercept.

        A row belongs to each class by its fitted risk, so no count of patients can be read back.
        The result is for the columns `units[0] + units[1] * x`.
        """
        intercept, slopes = coefficients[0], coefficients[1:]
        shares = expit(np.outer([-1, 1], intercept + x @ slopes))
        sizes = shares.sum(axis=1)
        shares /= sizes[:, None]
        means = shares @ x
        centred = x - means[:, None]
        within = ((centred.swapaxes(1, 2) * shares[:, None]) @ centred).mean(axis=0)
        centres, gap = means.mean(axis=0), means[1] - means[0]
        if (separation := slopes @ gap) > _NO_SIGNAL:
            # Normal columns would need neither step. The first makes a model of few predictors
            # their linear discriminant, and the second makes a model of none the prevalence.
            pull = within @ slopes
            within += np.outer(gap, gap) / separation - np.outer(pull, pull) / (slopes @ pull)
            excess = intercept + slopes @ centres - np.log(sizes[1] / sizes[0])
            centres -= gap * excess / separation
        precision = np.linalg.inv(sizes.prod() / len(x) * within + penalty)
        return cls(units[0] + units[1] * centres, units[1], precision)

    def completed(self, x: np.ndarray) -> np.ndarray:
        """Replace each NaN by its regression on the rest of its row."""
        is_blank = np.isnan(x)
        if not len(incomplete := np.flatnonzero(is_blank.any(axis=1))):
            return x
        completed, standard = x.copy(), (x - self.centres) / self.scales
        # Rows with the same blanks are solved together.
        patterns = np.packbits(is_blank[incomplete], axis=1)
        order = np.lexsort(patterns.T)
        changes = 1 + np.flatnonzero(np.diff(patterns[order], axis=0).any(axis=1))
        for rows in np.split(incomplete[order], changes):
            blank = is_blank[rows[0]]
            precision = self.precision[blank]
            gains = -np.linalg.solve(precision[:, blank], precision[:, ~blank])
            # A row's result must not depend on its batch, which a matrix product does not promise.
            expected = np.einsum("nk,bk->nb", standard[np.ix_(rows, ~blank)], gains)
            completed[np.ix_(rows, blank)] = self.centres[blank] + self.scales[blank] * expected
        return completed
