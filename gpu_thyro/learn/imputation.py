"""Standing in for undefined features, which cuML and gradient boosting cannot take."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class MedianImputation:
    medians: np.ndarray

    @classmethod
    def of(cls, training: np.ndarray) -> Self:
        """A column with no value at all becomes a constant, which no model can use."""
        has_values = ~np.isnan(training).all(axis=0)
        return cls(np.nanmedian(np.where(has_values, training, 0), axis=0))

    def apply(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(x), self.medians, x)
