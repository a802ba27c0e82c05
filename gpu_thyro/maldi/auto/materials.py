"""What a smear is made of, with no labels: groups of peaks that come and go together.

Groups are found by clustering, which unlike a factorisation needs no number of components. A spare
component would split the cells, since they hold the most peaks and vary the most.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gpu_thyro.maldi.auto.peaks import greatest
from gpu_thyro.maldi.auto.quantiles import quantile_of_columns, quantile_of_sorted_rows

HAEMOGLOBIN_MZ = np.array([7564.0, 7934.0, 15127.0, 15868.0])
"""The alpha and beta chains, doubly and singly charged."""

_HAEMOGLOBIN_TOLERANCE = 0.003
_MOST_PEAKS, _MOST_FACTORS, _LEAST_EIGENVALUE, _LEAST_EXPLAINED = 500, 8, 1.5, 0.3
# Cosines between peaks, once their noise is taken out.
_ONE_GROUP, _ONE_MATERIAL = 0.85, 0.7
_TOP_QUANTILE, _LEAST_LEVEL, _PUREST_SHARE = 0.99, 0.03, 2 / 3
_LEAST_EVENNESS, _NEAR_SHARE, _PURE = 0.4, 0.05, 2.0
# Keeps the root from magnifying values that lie within the noise.
_NOISE_OFFSET = 0.3
# A median of five needs three peaks, so that a noise centroid or two make no material.
_FEWEST_SHOWN = 5


@dataclass(frozen=True)
class Material:
    """Its level in a pixel is the median of its peaks, each as a share of its usual strength.

    A median is not moved by the few peaks that another material shares, or that a cancer alters.
    """

    columns: np.ndarray
    usual: np.ndarray
    cut_off: float
    unseen: int = 0
    """How many of its centroids a pixel usually lacks, since the picker cut weak peaks away.

    Their absence says nothing against the material, so the median leaves out that many lowest.
    """

    @classmethod
    def learn(cls, strengths: np.ndarray, columns: np.ndarray, is_centroid: bool = False) -> Self:
        """Keep the peaks that are weakest in the pixels that most nearly pass for the material.

        Those pixels show only some of its peaks, as lymphocytes show those that all cells have.
        """
        values = strengths[:, columns]
        tops = quantile_of_columns(values, _TOP_QUANTILE)
        first = cls._with_cut_off(strengths, columns, tops, is_centroid)
        shown = first._shown(strengths)
        lower, middle, upper = (quantile_of_sorted_rows(shown, at) for at in (0.25, 0.5, 0.75))
        holds = (middle > first.cut_off) & (lower > _LEAST_EVENNESS * middle)
        if holds.all() or not holds.any():
            return first
        near_misses = greatest(upper[~holds], max(1, round(_NEAR_SHARE * np.sum(~holds))))
        usual, elsewhere = values[holds].mean(axis=0), values[~holds][near_misses].mean(axis=0)
        purity = usual / np.maximum(elsewhere, np.finfo(np.float32).tiny ** 0.5)
        fewest, most = len(columns) // 3 + 2, round(_PUREST_SHARE * len(columns) + 0.4)
        purest = greatest(purity, min(max(int(np.sum(purity > _PURE)), fewest), most))
        return cls._with_cut_off(strengths, columns[purest], usual[purest], is_centroid)

    @classmethod
    def _with_cut_off(
        cls, strengths: np.ndarray, columns: np.ndarray, usual: np.ndarray, is_centroid: bool
    ) -> Self:
        usual = np.where(usual > 0, usual, 1).astype(np.float32)
        unseen = _usually_unseen(strengths[:, columns]) if is_centroid else 0
        levels = cls(columns, usual, 1.0, unseen).level(strengths)
        offset = _LEAST_LEVEL * float(np.quantile(levels, _TOP_QUANTILE)) or 1.0
        cut_off = max(np.exp(_otsu(np.log(levels + offset))) - offset, offset)
        return cls(columns, usual, cut_off, unseen)

    def level(self, strengths: np.ndarray) -> np.ndarray:
        """Each pixel's level, in multiples of the cut-off."""
        ordered = self._shown(strengths)
        middle = ordered[:, (ordered.shape[1] - 1) // 2] + ordered[:, ordered.shape[1] // 2]
        return middle / np.float32(2 * self.cut_off)

    def _shown(self, strengths: np.ndarray) -> np.ndarray:
        """Each pixel's peaks as shares of their usual strengths, ascending, less the unseen."""
        return np.sort(strengths.take(self.columns, axis=1) / self.usual)[:, self.unseen :]


class Found(NamedTuple):
    material: Material
    peaks: float
    """How many peaks go with it. One that is nearer to another material counts as a half."""
    is_blood: bool


def find_materials(cubes: Sequence[np.ndarray], mz: np.ndarray, is_centroid: bool) -> list[Found]:
    """Return the materials in these cubes' pixel-by-peak strengths, those of most peaks first."""
    # Only a fit needs it, and `predict` should not wait for the import.
    from scipy.cluster.hierarchy import fcluster, linkage

    strengths = np.concatenate(cubes)
    tallest = greatest(quantile_of_columns(strengths, _TOP_QUANTILE), _MOST_PEAKS)
    directions, is_explained = _directions([cube[:, tallest] for cube in cubes])
    columns = tallest[is_explained]
    if len(columns) < 2:
        return []
    groups = fcluster(linkage(directions, "average", "cosine"), 1 - _ONE_GROUP, "distance")
    sizes, centres = np.bincount(groups), np.empty((0, directions.shape[1]))
    for group in np.argsort(-sizes, kind="stable")[: np.sum(sizes > 1)]:
        centre = directions[groups == group].mean(axis=0)
        centre /= np.linalg.norm(centre)
        if (centres @ centre < _ONE_MATERIAL).all():
            centres = np.vstack([centres, centre])

    found, cosines = [], directions @ centres.T
    for number in range(len(centres)):
        is_near = cosines[:, number] >= _ONE_MATERIAL
        members = columns[is_near & (cosines.argmax(axis=1) == number)]
        if len(members) > 1:
            is_blood = _is_blood(mz[members], strengths[:, members].mean(axis=0))
            peaks = (len(members) + int(is_near.sum())) / 2
            found.append(Found(Material.learn(strengths, members, is_centroid), peaks, is_blood))
    return sorted(found, key=lambda each: -each.peaks)


def _directions(cubes: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors of the peaks' loadings on the main factors, and which peaks those explain.

    Each cube is centred, so that only what differs between the pixels of one cube counts.
    """
    roots = [np.sqrt(cube + _NOISE_OFFSET) for cube in cubes]
    centred = np.concatenate([root - root.mean(axis=0) for root in roots], dtype=float)
    products = centred.T @ centred
    spreads = np.sqrt(np.diag(products)).clip(min=1e-3)
    values, vectors = np.linalg.eigh(products / np.outer(spreads, spreads))
    factors = int(np.clip(np.sum(values > _LEAST_EIGENVALUE), 1, _MOST_FACTORS))
    loadings = vectors[:, -factors:] * np.sqrt(values[-factors:].clip(min=0))
    explained = np.sum(loadings**2, axis=1)
    is_explained = explained > _LEAST_EXPLAINED
    return loadings[is_explained] / np.sqrt(explained[is_explained, None]), is_explained


def _usually_unseen(values: np.ndarray) -> int:
    """How many of these centroids are usually absent, in the pixels that show more of them."""
    peaks, counts = values.shape[1], np.count_nonzero(values, axis=1)
    # The root evens out the noise of counting.
    roots = np.sqrt(counts)
    shown = int(np.median(counts[roots >= _otsu(roots)]))
    return max(peaks - max(shown, _FEWEST_SHOWN), 0)


def _is_blood(mz: np.ndarray, heights: np.ndarray) -> bool:
    """Whether two of a material's four tallest peaks are haemoglobin's."""
    tallest = mz[greatest(heights, len(HAEMOGLOBIN_MZ)), None]
    return bool(
        (np.abs(tallest / HAEMOGLOBIN_MZ - 1) < _HAEMOGLOBIN_TOLERANCE).any(axis=0).sum() > 1
    )


def _otsu(values: np.ndarray) -> float:
    """The cut that leaves the least variance within its two sides."""
    ordered = np.sort(values).astype(float)
    below = np.arange(1, len(ordered))
    sums = np.cumsum(ordered - ordered.mean())[:-1]
    place = int(np.argmax(sums**2 / (below * (len(ordered) - below))))
    return float(ordered[place : place + 2].mean())
