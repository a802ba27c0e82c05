"""Ridge logistic regression on standardised features, some of which a field may lack."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpu_thyro.learn.folds import CannotFitError, class_balanced
from gpu_thyro.learn.scaling import Scaling
from gpu_thyro.learn.scorers import Linear
from gpu_thyro.stats.disclosure import LEAST_PATIENTS
from gpu_thyro.stats.logistic import fit_logistics
from gpu_thyro.stats.means import mean_of_defined

# One odd field must not outvote the others, in training or in its case's mean.
_MOST_DEVIATIONS = 3.0
# Before any data, the log-odds of patients are expected to have this variance, however many
# features there are. Few patients cannot tune a penalty, and the scores are calibrated afterwards.
_PRIOR_VARIANCE = 3.0
# After a step of Newton's method this small, the error in log-odds is about its square.
_LAST_STEP = 1e-5


@dataclass(frozen=True)
class Standardiser:
    columns: np.ndarray
    scaling: Scaling

    @classmethod
    def of(
        cls, x: np.ndarray, wanted: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Of the `wanted` columns, leave out those whose mean would be a few patients' values."""
        order = np.argsort(patients)
        firsts = np.unique(patients[order], return_index=True)[1]
        has_value = np.logical_or.reduceat(~np.isnan(x)[order], firsts)
        is_common = has_value.sum(axis=0) >= min(LEAST_PATIENTS, len(firsts))
        chosen = x[:, wanted & is_common]
        if not chosen.size:
            raise CannotFitError("too few cases have nuclei that can be measured")
        filled = np.where(np.isnan(chosen), mean_of_defined(chosen), chosen)
        return cls(np.flatnonzero(wanted & is_common), Scaling.of(filled, weights))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """An undefined feature becomes the training mean."""
        standard = self.scaling.apply(x[:, self.columns])
        standard[np.isnan(standard)] = 0
        return np.ascontiguousarray(standard.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))


def fit_ridge(x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> Linear:
    """`weights` add up to one for each patient, so that more fields are not more evidence."""
    rows, columns = x.shape
    if rows < columns:
        # The best slopes are a mixture of the rows, so they can be found in fewer dimensions.
        basis, triangle = np.linalg.qr(x.T)
        x = triangle.T
    balanced = class_balanced(weights, outcomes) * weights.mean()
    penalty = np.diag([0.0] + [columns / _PRIOR_VARIANCE] * x.shape[1])
    design = np.column_stack([np.ones(rows), x])
    fits = fit_logistics(design, outcomes, penalty, balanced[None], tolerance=_LAST_STEP)
    intercept, slopes = fits.coefficients[0, 0], fits.coefficients[0, 1:]
    return Linear(basis @ slopes if rows < columns else slopes, float(intercept))
