"""Samples beside their extracts, which come from each sample's own files or from a table's rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from gpu_thyro.learn.plain_arrays import Asset

Arrays = Mapping[str, np.ndarray]
"""Named arrays, which is all that the cache and a model file hold. Text is an array of strings."""

Record = Sequence[Arrays]
"""One sample's extracts, one for each of its files."""


class Extracts(Protocol):
    """What was extracted for several samples, in their order."""

    def take(self, rows: np.ndarray) -> Self: ...


class Records(tuple[Record, ...]):
    """The extracts of a modality that has files for each sample."""

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self[row] for row in rows)


@dataclass(frozen=True)
class Rows:
    """The extracts of a modality that reads tables: some rows of the arrays that it read."""

    columns: Arrays
    """The per-sample arrays, each with one row for every sample that was read."""
    common: Arrays
    """The arrays that all samples share, such as the names of the predictors."""
    numbers: np.ndarray
    """The indices of these samples' rows in `columns`."""

    @classmethod
    def of(cls, columns: Arrays, common: Arrays) -> Self:
        return cls(columns, common, np.arange(len(next(iter(columns.values())))))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name].take(self.numbers, axis=0)

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Arrays]:
        """Yield each sample's values, together with the `common` arrays."""
        columns = {name: self[name] for name in self.columns}
        for row in range(len(self)):
            yield {**self.common, **{name: column[row] for name, column in columns.items()}}

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, numbers=self.numbers[rows])


AnyExtracts = TypeVar("AnyExtracts", bound=Extracts)


@dataclass(frozen=True)
class Dataset(Generic[AnyExtracts]):
    samples: pd.DataFrame
    """Each sample's `patient` and `outcome` (1, 0, or NaN if unknown), indexed by its name.

    In a study it also has each sample's `set`, and a `key` that stands for its extracts' content.
    """
    extracts: AnyExtracts
    assets: tuple[Asset, ...] = ()
    """What the extraction depended on, for a model to keep."""

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def names(self) -> list[str]:
        return self.samples.index.tolist()

    @cached_property
    def patients(self) -> np.ndarray:
        return self.samples["patient"].to_numpy(str)

    @cached_property
    def outcomes(self) -> np.ndarray:
        """Each sample's outcome, 1 or 0. Raises `ValueError` if any sample is unlabelled."""
        return self.samples["outcome"].astype(int).to_numpy()

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, samples=self.samples.iloc[rows], extracts=self.extracts.take(rows))

    def with_outcomes(self, outcomes: np.ndarray | float) -> Self:
        return replace(self, samples=self.samples.assign(outcome=outcomes))

    def blinded(self) -> Self:
        """Return the samples without their outcomes, for a model to score."""
        samples = self.samples.drop(columns="diagnosis", errors="ignore")
        return replace(self, samples=samples.assign(outcome=np.nan))
