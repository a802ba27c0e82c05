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
    positives, negatives = weights[outcomes == 1].sum(), weights[outcomes == 0].sum()
    targets = np.where(outcomes == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    share = weights / weights.sum()
    centre = share @ scores
    spread = np.sqrt(share @ (scores - centre) ** 2)
    is_constant = spread <= _NO_SPREAD
    spread = 1.0 if is_constant else spread
    design = np.column_stack([np.ones(len(scores)), (scores - centre) / spread])

    def fit(columns: int, offset: np.ndarray | float) -> tuple[np.ndarray, float]:
        x, no_penalty = design[:, :columns], np.zeros((columns, columns))
        fits = fit_logistics(x, targets, no_penalty, share[None], offset=offset, tolerance=1e-6)
        return fits.coefficients[0], float(fits.deviance[0]) / 2

    slope = 1.0
    if not is_constant:
        (intercept, slope), loss = fit(2, 0)
    # The loss is convex, so if the best slope is too low then the best allowed one is the least.
    if is_constant or slope < _MIN_SLOPE:
        slope = max(slope, _MIN_SLOPE)
        (intercept,), loss = fit(1, slope * design[:, 1])
    return Sigmoid(float(slope / spread), float(intercept - slope / spread * centre)), loss
