"""How a feature differed between the training classes, coarsely enough to be shared."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from gpu_thyro.stats.disclosure import is_rare, second_digit
from gpu_thyro.stats.drift import Features

Quartiles = tuple[float, float, float]

_MOST_FEATURES = 200
_SHARE_STEP = 0.05


class Contrast(BaseModel):
    """Each pair has the negative class first."""

    quartiles: tuple[Quartiles, Quartiles] | None = None
    """For a number."""
    shares: tuple[dict[str, float], dict[str, float]] | None = None
    """For a category: each level's share, to the nearest 5%, unless it is rare in that class."""


def contrasts(
    samples: Sequence[Features], outcomes: np.ndarray, patients: np.ndarray
) -> dict[str, Contrast]:
    """The features that enough patients of each class have, with the most telling first."""
    having = defaultdict[str, dict[int, float | str]](dict)
    for row, sample in enumerate(samples):
        for name, value in sample.items():
            having[name][row] = value
    found = []
    for name, by_row in having.items():
        rows, values = np.array(list(by_row)), np.array(list(by_row.values()))
        if compared := contrast_of(values, outcomes[rows], patients[rows]):
            found.append((-_separation(values, outcomes[rows]), name, compared))
    found.sort(key=lambda entry: entry[:2])
    return {name: compared for _, name, compared in found[:_MOST_FEATURES]}


def contrast_of(values: np.ndarray, outcomes: np.ndarray, patients: np.ndarray) -> Contrast | None:
    """None if either class has too few patients."""
    sides = outcomes == 0, outcomes == 1
    if any(is_rare(patients[side]) for side in sides):
        return None
    if values.dtype.kind == "U":
        negative, positive = (_shares(values[side], patients[side]) for side in sides)
        return Contrast(shares=(negative, positive))
    quartiles = np.array([np.quantile(values[side], [0.25, 0.5, 0.75]) for side in sides])
    if not np.isfinite(quartiles).all():
        return None
    if spread := np.ptp(quartiles):
        quartiles = quartiles.round(-round(np.log10(second_digit(spread))))
    return Contrast(quartiles=quartiles.tolist())


def _shares(levels: np.ndarray, patients: np.ndarray) -> dict[str, float]:
    return {
        level: round(round(np.mean(levels == level) / _SHARE_STEP) * _SHARE_STEP, 2)
        for level in np.unique(levels).tolist()
        if not is_rare(patients[levels == level])
    }


def _separation(values: np.ndarray, outcomes: np.ndarray) -> float:
    """From 0 to 1. Its forms for numbers and for levels agree on a feature of two values."""
    # Imported here, because `check` needs this module and must start without SciPy.
    from gpu_thyro.stats.roc import auc

    if values.dtype.kind != "U":
        return abs(2 * auc(outcomes, values) - 1)
    weights = np.where(outcomes == 1, 1 / outcomes.sum(), -1 / (1 - outcomes).sum())
    return float(np.abs(np.bincount(np.unique(values, return_inverse=True)[1], weights)).sum() / 2)
