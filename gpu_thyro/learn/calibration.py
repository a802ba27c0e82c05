"""Platt's sigmoid from scores to probabilities, held to a rising slope.

cuML's SVM gives no probabilities, and scikit-learn's sigmoid may fall, which would turn a ranking
upside down on the strength of noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gpu_thyro.stats.logistic import fit_logistics

# The slope is in log-odds per standard deviation of the scores. At this least slope, one standard
# deviation moves a risk by at most 2.5 percentage points.
_MIN_SLOPE = 0.1
_NO_SPREAD = 1e-9
_LAST_STEP = 1e-6


@dataclass(frozen=True)
class Sigmoid:
    slope: float
    intercept: float

    def probability(self, scores: np.ndarray) -> np.ndarray:
        return expit(self.slope * scores + self.intercept)


def fit_sigmoid(
    scores: np.ndarray, outcomes: np.ndarray, weights: np.ndarray
) -> tuple[Sigmoid, float]:
    """Return the best sigmoid for out-of-fold scores, and its mean log loss.

    `weights` add up to one per patient. Platt's targets stop short of 0 and 1 by an amount that
    depends on those counts, so a few well-separated patients cannot buy certainty.
    """
    return fit_sigmoids(scores[None], outcomes, weights)[0]


def fit_sigmoids(
    scores: np.ndarray, outcomes: np.ndarray, weights: np.ndarray
) -> list[tuple[Sigmoid, float]]:
    """`fit_sigmoid` for each row of `scores`. On a small cohort, many cost little more than one."""
    positives, negatives = weights[outcomes == 1].sum(), weights[outcomes == 0].sum()
    targets = np.where(outcomes == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    share = weights / weights.sum()
    centres = np.vecdot(scores, share)
    centred = scores - centres[:, None]
    spreads = np.sqrt(np.vecdot(centred**2, share))
    is_constant = spreads <= _NO_SPREAD
    spreads[is_constant] = 1
    designs = np.stack([np.ones_like(centred), centred / spreads[:, None]], axis=-1)
    lines, losses = np.zeros((len(scores), 2)), np.empty(len(scores))

    def fit(rows: np.ndarray, *, slope: float | None) -> None:
        if count := int(rows.sum()):
            fits = fit_logistics(
                designs[rows],
                targets,
                np.zeros((2, 2)),
                np.tile(share, (count, 1)),
                start=np.array([0, slope or 0.0]),
                is_free=np.tile([True, False], (count, 1)) if slope else None,
                tolerance=_LAST_STEP,
            )
            lines[rows], losses[rows] = fits.coefficients, fits.deviance / 2

    fit(~is_constant, slope=None)
    fit(is_constant, slope=1.0)
    # The loss is convex, so where the best slope is too low, the best allowed one is the least.
    fit(lines[:, 1] < _MIN_SLOPE, slope=_MIN_SLOPE)
    slopes = lines[:, 1] / spreads
    sigmoids = map(Sigmoid, slopes.tolist(), (lines[:, 0] - slopes * centres).tolist())
    return list(zip(sigmoids, losses.tolist(), strict=True))
