"""Standardising columns as R does. scikit-learn divides by n, which moves an SVM's decisions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Scaling:
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray) -> Self:
        share = weights / weights.sum()
        mean = share @ x
        deviation = np.sqrt(share @ (x - mean) ** 2 * len(x) / max(len(x) - 1, 1))
        is_constant = deviation <= _ROUNDING * np.abs(mean)
        return cls(mean, np.where(is_constant, 1.0, deviation))

    def apply(self, x: np.ndarray) -> np.ndarray:
        return (x - self.mean) / self.deviation
