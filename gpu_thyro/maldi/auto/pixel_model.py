"""From a cell pixel's peaks to its score, and from a sample's scores to one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.learn.ridge import fit_ridges
from gpu_thyro.learn.trainers import Trainer

_ENRICHMENT, _LEAST_PEAKS = 2.5, 5
# A logarithm is softened by this share of the expected value, and by the noise floor, which is 1.
_SOFTENING = 0.2
_PENALTY, _LEAST_RELEVANCE, _LEAST_SPREAD = 0.5, 0.02, 0.5
_REFITTED_SHARE = 0.4


class Round(NamedTuple):
    """A stage of training. Each fit after the first shrinks the peaks that the last found weak."""

    words: str
    fits: int = 1
    is_trimmed: bool = False
    """Whether only each sample's highest pixels train."""
    centring: float = 0.0
    """The share of a sample's mean that is taken from its pixels."""


_HIGHEST = f"each sample's highest {_REFITTED_SHARE:.0%} of cell pixels"
ROUNDS = (
    Round("all cell pixels"),
    Round("all cell pixels, with weak peaks shrunk"),
    Round(f"{_HIGHEST}, with weak peaks shrunk", 2, is_trimmed=True),
    Round(f"{_HIGHEST} less 0.75 of its mean, with weak peaks shrunk", 3, True, centring=0.75),
)


@dataclass(frozen=True)
class Composition:
    """The cells' peaks as log ratios to their usual pattern, at the pixel's own level.

    Blood's peaks take no part, and suppression by blood changes only the level. A pixel near the
    noise floor has ratios near zero, and so says little either way.
    """

    columns: np.ndarray
    usual: np.ndarray

    @classmethod
    def learn(cls, in_cells: np.ndarray, elsewhere: np.ndarray) -> Self:
        """The arguments are each peak's mean strength in cell pixels and in the other pixels."""
        is_kept = in_cells > _ENRICHMENT * elsewhere
        columns = np.flatnonzero(is_kept if is_kept.sum() >= _LEAST_PEAKS else in_cells > 0)
        return cls(columns, in_cells[columns].astype(np.float32))

    def of(self, strengths: np.ndarray) -> np.ndarray:
        trust = np.sqrt(self.usual / (self.usual + 1))
        ratios = _ratios(strengths, self.columns, self.usual, trust / trust.sum())
        return np.log(ratios, out=ratios)


@compiled
def _ratios(
    strengths: np.ndarray, columns: np.ndarray, usual: np.ndarray, trust: np.ndarray
) -> np.ndarray:
    """Each peak over what the pixel's level leads one to expect. The level is a mean of roots."""
    ratios, roots = np.empty((len(strengths), len(columns)), np.float32), np.empty_like(usual)
    softening, whole, one = np.float32(_SOFTENING), np.float32(1 + _SOFTENING), np.float32(1)
    for pixel in range(len(ratios)):
        values, root = ratios[pixel], np.float32(0)
        for i in range(len(values)):
            values[i] = strengths[pixel, np.uint64(columns[i])]
        for i in range(len(values)):
            roots[i] = np.sqrt(values[i] / usual[i]) * trust[i]
        for i in range(len(values)):
            root += roots[i]
        for i in range(len(values)):
            expected = root * root * usual[i]
            values[i] = (values[i] + softening * expected + one) / (whole * expected + one)
    return ratios


@dataclass(frozen=True)
class PixelScorer:
    composition: Composition
    centre: np.ndarray
    spread: np.ndarray
    slopes: np.ndarray
    """They are for each standard deviation, so their sizes rank the peaks."""
    training: str

    def score(self, strengths: np.ndarray) -> np.ndarray:
        x = self.composition.of(strengths)
        x -= self.centre
        x /= self.spread
        return np.einsum("pj,j->p", x, self.slopes)


@dataclass(frozen=True)
class Pooling:
    """The mean of a sample's highest scores, less a share of the mean of its lower half.

    What a patient's cells have in common then cancels in part, and a clone stands out.
    """

    top_share: float
    contrast: float = 0.0

    def of(self, ascending: np.ndarray) -> np.ndarray:
        """Pool along the first axis."""
        count = len(ascending)
        top = ascending[count - max(1, round(self.top_share * count)) :].mean(axis=0, dtype=float)
        return top - self.contrast * ascending[: max(1, count // 2)].mean(axis=0, dtype=float)

    def in_words(self) -> str:
        if self.top_share == 1:
            return "the mean of its pixels' scores"
        words = f"the mean of its highest {self.top_share:.0%} of pixel scores"
        return (
            f"{words}, less {self.contrast:g} times that of the lower half"
            if self.contrast
            else words
        )


TOP_QUARTER = Pooling(0.25)
POOLINGS = (Pooling(1.0), TOP_QUARTER, Pooling(0.1), Pooling(0.25, 0.5))


def centre_and_spread(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A peak that hardly varies is near the noise floor, and is not blown up to match the rest."""
    spread = x.std(axis=0, dtype=float)
    least = max(_LEAST_SPREAD * float(np.median(spread)), 1e-3)
    return x.mean(axis=0, dtype=float).astype(np.float32), spread.clip(min=least).astype(np.float32)


def fit_rounds(
    x: np.ndarray,
    counts: Sequence[int],
    outcomes: np.ndarray,
    weights: np.ndarray,
    trainer: Trainer,
) -> Iterator[np.ndarray]:
    """Yield the slopes of each of the `ROUNDS`, with a column for each column of `weights`.

    `x` holds `counts` pixels of each sample, and `outcomes` and `weights` have a row for each
    sample. Shrinking tends to a lasso. Benign samples are trimmed too, so that trimming alone
    cannot make the classes differ. Centring lets a clone be learned from the many pixels beside it,
    where the few patients differ too much among themselves to show it.
    """
    starts, owner = starts_of(counts), np.repeat(np.arange(len(counts)), counts)
    means = np.array([pixels.mean(axis=0) for pixels in np.split(x, starts[1:-1])])
    is_used = np.ones((len(x), weights.shape[1]), bool)
    penalties = np.full((x.shape[1], weights.shape[1]), _PENALTY)
    slopes = np.zeros(penalties.shape, np.float32)
    for stage in ROUNDS:
        rows = x - np.float32(stage.centring) * means[owner] if stage.centring else x
        for _ in range(stage.fits):
            if stage.is_trimmed:
                is_used = np.concatenate(list(map(_is_high, np.split(x @ slopes, starts[1:-1]))))
            of_pixel = is_used * (weights / np.add.reduceat(is_used, starts[:-1], dtype=int))[owner]
            slopes = fit_ridges(rows, outcomes[owner], of_pixel, penalties, trainer)
            sizes = np.abs(slopes) + 1e-12
            penalties = _PENALTY / (sizes / sizes.mean(axis=0) + _LEAST_RELEVANCE)
        yield slopes.astype(np.float32)


def _is_high(scores: np.ndarray) -> np.ndarray:
    return scores >= np.sort(scores, axis=0)[int((1 - _REFITTED_SHARE) * len(scores))]
