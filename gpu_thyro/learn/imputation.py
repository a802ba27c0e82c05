"""Imputation of undefined features, which cuML and gradient boosting cannot take."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class MedianImputation:
    medians: np.ndarray

    @classmethod
    def of(cls, training: np.ndarray) -> Self:
        """Learn each column's median. A column with no values becomes a constant."""
        # This is many times faster than `nanmedian` on a small table. NaN sorts to the end.
        ordered, counts = np.sort(training, axis=0), (~np.isnan(training)).sum(axis=0)
        middle = np.take_along_axis(ordered, np.array([(counts - 1) // 2, counts // 2]), axis=0)
        return cls(np.where(counts > 0, middle.mean(axis=0), 0))

    def apply(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(x), self.medians, x)
