"""Trained classifiers as plain arrays. Whichever library trained one, NumPy alone applies it."""

from dataclasses import dataclass

import numpy as np

LEAF = -1
# Rows are scored in blocks whose working arrays fit in the processor's cache.
_BLOCK_CELLS = 1 << 15


@dataclass(frozen=True)
class RadialSvm:
    support_vectors: np.ndarray
    dual_coefficients: np.ndarray
    intercept: float
    gamma: float

    def score(self, x: np.ndarray) -> np.ndarray:
        """Above zero means the positive class."""
        from scipy.spatial.distance import cdist

        scores = np.empty(len(x))
        step = max(1, _BLOCK_CELLS // len(self.support_vectors))
        # A matrix product is avoided, because its rounding depends on the batch that a row is in.
        for first in range(0, len(x), step):
            distances = cdist(x[first : first + step], self.support_vectors, "sqeuclidean")
            kernel = np.exp(-self.gamma * distances)
            scores[first : first + step] = (kernel * self.dual_coefficients).sum(axis=1)
        return scores + self.intercept


@dataclass(frozen=True)
class Trees:
    """Every tree's nodes, back to back. A row goes left when its value is at most the threshold."""

    roots: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    leaf_score: np.ndarray
    offset: float
    importance: np.ndarray

    def __post_init__(self) -> None:
        """A child that came before its parent could send a row round in circles."""
        inner = np.flatnonzero(self.left != LEAF)
        children = np.array([self.left, self.right])[:, inner]
        if ((children <= inner) | (children >= len(self.left))).any():
            raise ValueError("its trees are not trees")

    def score(self, x: np.ndarray) -> np.ndarray:
        """The sum of a row's leaves, and the offset. Above zero means the positive class."""
        scores = np.empty(len(x))
        step = max(1, _BLOCK_CELLS // len(self.roots))
        for first in range(0, len(x), step):
            leaves = self._leaves_of(x[first : first + step])
            scores[first : first + step] = self.leaf_score[leaves].sum(axis=1)
        return scores + self.offset

    def _leaves_of(self, x: np.ndarray) -> np.ndarray:
        """Return the leaf that each row reaches in each tree."""
        # Trees are grown on float32.
        values, trees = x.astype(np.float32), len(self.roots)
        nodes = np.tile(self.roots, len(x))
        descending = np.flatnonzero(self.left[nodes] != LEAF)
        while len(descending):
            at = nodes[descending]
            goes_left = values[descending // trees, self.feature[at]] <= self.threshold[at]
            nodes[descending] = at = np.where(goes_left, self.left[at], self.right[at])
            descending = descending[self.left[at] != LEAF]
        return nodes.reshape(len(x), trees)


@dataclass(frozen=True)
class Linear:
    slopes: np.ndarray
    intercept: float

    def score(self, x: np.ndarray) -> np.ndarray:
        # Each row is summed on its own, so that rounding does not depend on the batch it is in.
        return np.multiply(x, self.slopes, order="C").sum(axis=1) + self.intercept


Scorer = RadialSvm | Trees | Linear
