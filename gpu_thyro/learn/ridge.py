"""Many ridge logistic fits to the same rows at once, at a cost linear in rows and in columns.

scikit-learn would copy and check the rows for each fit, and takes no penalty for each column.
Newton's method, as in `stats.logistic`, is quadratic in the columns, which may be thousands.
"""

from typing import Any

import numpy as np

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.learn.trainers import Trainer, ridge_by_cuml

LEAST_ROWS_FOR_CUML = 20_000

_MOST_STEPS, _SETTLED = 200, 1e-7
# Rows that are already called with certainty have no curvature, and would allow an endless step.
_LEAST_VARIANCE = 0.05
_INTERCEPT_PENALTY = 1e-6


def fit_ridges(
    x: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    trainer: Trainer,
) -> np.ndarray:
    """Return the slopes that minimise weighted log loss plus half of penalty times squared slope.

    Each fit has a column of `weights`, which adds up to one, a column of `penalties`, and a column
    of the result. With the `cuml` trainer, cuML takes large fits and CuPy the others.
    """
    if trainer == "cuml" and len(x) >= LEAST_ROWS_FOR_CUML:
        fits = zip(weights.T, penalties.T, strict=True)
        return np.column_stack([ridge_by_cuml(x, outcomes, *fit) for fit in fits])
    problem = [
        np.ascontiguousarray(array, np.float32)
        for array in (
            np.column_stack([x, np.ones(len(x), np.float32)]),
            outcomes[:, None],
            weights,
            np.pad(penalties, ((0, 1), (0, 0)), constant_values=_INTERCEPT_PENALTY),
        )
    ]
    if trainer == "cuml":
        gpu = current_gpu()
        return gpu.download(_descend(*map(gpu.upload, problem)))[:-1]
    return _descend(*problem)[:-1]


def _descend(x: Any, outcomes: Any, weights: Any, penalties: Any) -> Any:
    """Descend by preconditioned conjugate gradients, on NumPy's arrays or CuPy's.

    Each column of `weights` is a fit of its own, which the others do not affect.
    """
    diagonal = penalties + 0.25 * ((x * x).T @ weights)
    slopes, log_odds = 0 * penalties, 0 * weights
    direction, last_gradient, last_size = slopes, slopes, 1.0
    for _ in range(_MOST_STEPS):
        risks = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
        gradient = x.T @ (weights * (risks - outcomes)) + penalties * slopes
        scaled = gradient / diagonal
        size = (gradient * scaled).sum(0)
        if float(size.max()) <= _SETTLED:
            break
        momentum = np.maximum(size - (last_gradient * scaled).sum(0), 0) / last_size
        direction = momentum * direction - scaled
        change = x @ direction
        variances = weights * np.maximum(risks * (1 - risks), _LEAST_VARIANCE)
        curvature = (variances * change * change).sum(0) + (penalties * direction**2).sum(0)
        step = (size > _SETTLED) * -(gradient * direction).sum(0) / np.maximum(curvature, 1e-30)
        slopes, log_odds = slopes + step * direction, log_odds + step * change
        last_gradient, last_size = gradient, np.maximum(size, _SETTLED)
    return slopes
