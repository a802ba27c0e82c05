"""A test's values for several samples, as the arrays that the cache keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gpu_thyro.learn.dataset import Rows
from gpu_thyro.study.cells import NUMBER, Column, is_limit

_COMMON = ("names", "kinds", "units")
_BY_SAMPLE = ("numbers", "keys", "cells", "is_limit")


class TestColumn(NamedTuple):
    """One column, by sample. A column of numbers keeps no text, since there may be thousands."""

    name: str
    kind: str
    unit: str
    numbers: np.ndarray
    is_limit: np.ndarray
    keys: list[str]
    cells: list[str]

    @classmethod
    def of(cls, column: Column) -> Self:
        name, kind, unit, nothing = column.name, column.kind, column.unit, np.empty(0)
        if kind != NUMBER:
            return cls(name, kind, unit, nothing, nothing, column.keys, column.cells)
        return cls(name, kind, unit, np.array(column.numbers), is_limit(column.cells), [], [])

    @property
    def has_blanks(self) -> bool:
        return "" in self.cells or bool(np.isnan(self.numbers).any())


@dataclass(frozen=True)
class Values:
    """The columns of numbers come first, and then those of levels."""

    names: np.ndarray
    kinds: np.ndarray
    units: np.ndarray
    numbers: np.ndarray
    """Samples by columns of numbers, with NaN where there is no result."""
    keys: np.ndarray
    """Samples by columns of levels, with an empty key where there is no result."""
    cells: np.ndarray
    """The levels as they were typed."""
    is_limit: np.ndarray
    """Whether each of `numbers` was typed as a limit, such as `<0.01`."""

    @classmethod
    def from_columns(
        cls, names: Sequence[str], columns: Sequence[TestColumn], samples: int
    ) -> Self:
        measured = [place for place, column in enumerate(columns) if column.kind == NUMBER]
        coded = [place for place, column in enumerate(columns) if column.kind != NUMBER]

        def matrix(field: str, places: list[int], dtype: type) -> np.ndarray:
            lists = [getattr(columns[place], field) for place in places]
            return np.ascontiguousarray(np.array(lists, dtype).reshape(len(places), samples).T)

        order = measured + coded
        return cls(
            names=np.array([names[place] for place in order], str),
            kinds=np.array([columns[place].kind for place in order], str),
            units=np.array([columns[place].unit for place in order], str),
            numbers=matrix("numbers", measured, float),
            keys=matrix("keys", coded, str),
            cells=matrix("cells", coded, str),
            is_limit=matrix("is_limit", measured, bool),
        )

    @classmethod
    def of(cls, rows: Rows) -> Self:
        return cls(*(rows.common[name] for name in _COMMON), *(rows[name] for name in _BY_SAMPLE))

    def as_rows(self) -> Rows:
        return Rows.of(
            {name: getattr(self, name) for name in _BY_SAMPLE},
            {name: getattr(self, name) for name in _COMMON},
        )

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def measured(self) -> int:
        """How many columns hold numbers."""
        return self.numbers.shape[1]

    @cached_property
    def is_known(self) -> np.ndarray:
        return np.c_[~np.isnan(self.numbers), self.keys != ""]

    def select(self, names: np.ndarray) -> Self:
        """Return these columns, among which those of numbers must come first too."""
        place_of = {name: place for place, name in enumerate(self.names.tolist())}
        places = np.array([place_of[name] for name in names.tolist()], int)
        coded = places[places >= self.measured] - self.measured
        return replace(
            self,
            **{name: getattr(self, name)[places] for name in _COMMON},
            numbers=self.numbers[:, places[places < self.measured]],
            keys=self.keys[:, coded],
            cells=self.cells[:, coded],
            is_limit=self.is_limit[:, places[places < self.measured]],
        )

    def shown(self, row: int, column: int) -> str:
        """One value, as a sentence gives it."""
        if column >= self.measured:
            return str(self.cells[row, column - self.measured])
        return f"{self.numbers[row, column]:.4g} {self.units[column]}".strip()
