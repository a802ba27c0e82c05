"""Trained classifiers as plain arrays. Whichever library trained one, NumPy alone applies it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

LEAF = -1
_KERNEL_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class RadialSvm:
    support_vectors: np.ndarray
    dual_coefficients: np.ndarray
    intercept: float
    gamma: float

    def score(self, x: np.ndarray) -> np.ndarray:
        """Above zero means the positive class."""
        scores = np.empty(len(x))
        step = max(1, _KERNEL_BLOCK_CELLS // len(self.support_vectors))
        # No BLAS: its rounding depends on the batch that a row is in.
        for first in range(0, len(x), step):
            distances = cdist(x[first : first + step], self.support_vectors, "sqeuclidean")
            kernel = np.exp(-self.gamma * distances)
            scores[first : first + step] = (kernel * self.dual_coefficients).sum(axis=1)
        return scores + self.intercept


@dataclass(frozen=True)
class Forest:
    """Every tree's nodes, back to back. A row goes left when its value is at most the threshold."""

    roots: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    positive_share: np.ndarray

    def score(self, x: np.ndarray) -> np.ndarray:
        """The trees' mean vote for the positive class, less a half."""
        # Both libraries grow their trees on float32.
        values = x.astype(np.float32)
        votes = np.zeros(len(x))
        for root in self.roots:
            nodes = np.full(len(x), root)
            while len(rows := np.flatnonzero(self.left[nodes] != LEAF)):
                at = nodes[rows]
                goes_left = values[rows, self.feature[at]] <= self.threshold[at]
                nodes[rows] = np.where(goes_left, self.left[at], self.right[at])
            votes += self.positive_share[nodes]
        return votes / len(self.roots) - 0.5


Scorer = RadialSvm | Forest
