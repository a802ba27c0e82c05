"""The filter that a lab teaches to tell its nuclei from red cells and debris."""

from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpu_thyro.cytology.nuclei.census import census_of
from gpu_thyro.cytology.nuclei.parts import Parts
from gpu_thyro.cytology.nuclei.table import (
    CHROMATIN,
    COLOURS,
    COLOURS_AROUND,
    Columns,
    columns_of,
    rows_of,
)
from gpu_thyro.learn.dataset import Arrays, Record
from gpu_thyro.learn.folds import class_balanced
from gpu_thyro.learn.scorers import Trees
from gpu_thyro.learn.trainers import ExtraTreesCandidate

LEAST_MARKS = 5
"""The filter needs this many objects marked `keep`, and as many marked `drop`."""

_TREES = 50
# Below this optical density there is too little stain for a hue.
_FAINT = 0.05


def appearance_of(nuclei: Columns, scale: float) -> np.ndarray:
    """A row for each object: its size, shape and chromatin, and the stain in and around it."""
    columns = [np.log(nuclei["Area"] / scale**2)]
    columns += [nuclei[name] for name in ("Circ", "AR", "Solidity", "StdDev", *CHROMATIN)]
    densities = []
    for names in (COLOURS, COLOURS_AROUND):
        red, green, blue = (nuclei[name] for name in names)
        densities.append((red + green + blue) / 3)
        stain = np.maximum(densities[-1], _FAINT)
        columns += [densities[-1], (red - green) / stain, (blue - green) / stain]
    owners = nuclei["Field"].astype(int)
    (usual,) = Parts(owners, 0).quantiles(densities[0], (0.5,))
    columns += [densities[0] - densities[1], densities[0] - usual[owners]]
    return np.nan_to_num(np.column_stack(columns))


@dataclass(frozen=True)
class ObjectFilter:
    trees: Trees

    @classmethod
    def taught_by(cls, records: Iterable[Record], seed: int) -> Self | None:
        """The filter that these samples' marks teach, or None if they have too few."""
        marked = [extract for record in records for extract in record if has_marks(extract)]
        verdicts = np.concatenate([np.empty(0, int), *(extract["verdicts"] for extract in marked)])
        if np.bincount(verdicts, minlength=2).min() < LEAST_MARKS:
            return None
        x = np.concatenate([extract["marked"] for extract in marked])
        weights = class_balanced(np.ones(len(x)), verdicts)
        return cls(ExtraTreesCandidate(_TREES, seed).train(x, verdicts, weights, "sklearn"))

    def keeps(self, appearance: np.ndarray) -> np.ndarray:
        return self.trees.score(appearance) >= 0


def has_marks(extract: Arrays) -> bool:
    return len(extract["verdicts"]) > 0


def kept_by(object_filter: ObjectFilter | None, nuclei: Columns, extract: Arrays) -> np.ndarray:
    """Which of a file's objects are nuclei. Its own marks are not used, as a new file has none."""
    if object_filter is None:
        return np.ones(len(nuclei["X"]), bool)
    return object_filter.keeps(appearance_of(nuclei, float(extract["scale"])))


def filtered(extract: Arrays, object_filter: ObjectFilter | None) -> Arrays:
    """The extract, with the census and features of only the objects that the filter keeps."""
    if object_filter is None:
        return extract
    nuclei = columns_of(extract)
    kept = rows_of(nuclei, kept_by(object_filter, nuclei, extract))
    return revised(extract, census_of(kept, len(extract["places"])))


def revised(extract: Arrays, changes: Arrays) -> Arrays:
    """The extract with some arrays replaced. None is read from the cache until it is needed."""
    return ChainMap(changes, extract)  # type: ignore[arg-type]
