"""How predictors become a design matrix."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gpu_thyro.clinical.curves import Curve
from gpu_thyro.clinical.pooling import OTHER
from gpu_thyro.learn.dataset import Rows


@dataclass(frozen=True)
class Values:
    """Predictor values, as samples by predictors. Unknown is NaN in `numbers`, "" in `keys`."""

    predictors: np.ndarray
    kinds: np.ndarray
    units: np.ndarray
    numbers: np.ndarray
    keys: np.ndarray
    cells: np.ndarray
    """The levels, and the limits such as `<0.01`, as they were typed. Other numbers have none."""

    @classmethod
    def of(cls, rows: Rows) -> Self:
        return cls(**rows.common, numbers=rows["numbers"], keys=rows["keys"], cells=rows["cells"])

    def take(self, rows: np.ndarray) -> Self:
        by_row = self.numbers[rows], self.keys[rows], self.cells[rows]
        return type(self)(self.predictors, self.kinds, self.units, *by_row)

    @cached_property
    def is_level(self) -> np.ndarray:
        return self.keys != ""

    @property
    def is_unknown(self) -> np.ndarray:
        return np.isnan(self.numbers) & ~self.is_level

    def has(self, predictor: int, key: str) -> np.ndarray:
        """Return which samples have this level. It is remembered, as comparing text is slow."""
        if (predictor, key) not in self._masks:
            self._masks[predictor, key] = self.keys[:, predictor] == key
        return self._masks[predictor, key]

    @cached_property
    def _masks(self) -> dict[tuple[int, str], np.ndarray]:
        return {}

    @property
    def is_limit(self) -> np.ndarray:
        return ~np.isnan(self.numbers) & (self.cells != "")


class Joined(NamedTuple):
    """A rare cytology category, and the key of the level that it is pooled into."""

    predictor: int
    key: str
    into: str


@dataclass(frozen=True)
class Coding:
    """The design matrix's columns: a number's one or more, and one per non-reference level."""

    predictors: np.ndarray
    kinds: np.ndarray
    units: np.ndarray
    ranges: np.ndarray
    """Each number's least and greatest training value. A locked model's are rounded outward."""
    level_owners: np.ndarray
    level_keys: np.ndarray
    level_names: np.ndarray
    curves: tuple[Curve, ...] = ()
    """The numbers that do not enter as a straight line."""
    joined: tuple[Joined, ...] = ()
    fills: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Only format 1 has them: each number's median, or the commonest level's `level_keys` index."""

    def levels_of(self, predictor: int) -> np.ndarray:
        return np.flatnonzero(self.level_owners == predictor)

    def curve(self, predictor: int) -> Curve:
        curved = (curve for curve in self.curves if curve.predictor == predictor)
        return next(curved, None) or Curve(predictor, is_logged=False, knots=np.empty(0))

    @cached_property
    def columns(self) -> list[tuple[int, int]]:
        """Each column's predictor and level. A constant predictor has no column.

        In place of a level, a number's columns count down from -1.
        """
        return [
            (place, level)
            for place, (lowest, highest) in enumerate(self.ranges.tolist())
            for level in (
                range(-1, -1 - self.curve(place).width, -1)
                if highest > lowest
                else self.levels_of(place)[1:].tolist()
            )
        ]

    @cached_property
    def owners(self) -> np.ndarray:
        return np.array([place for place, _ in self.columns], int)

    @cached_property
    def column_levels(self) -> np.ndarray:
        return np.array([level for _, level in self.columns], int)

    @cached_property
    def column_names(self) -> list[str]:
        return [
            f"{self.predictors[place]}={self.level_names[level]}"
            if level >= 0
            else self.curve(place).term(str(self.predictors[place]), -1 - level)
            for place, level in self.columns
        ]

    @cached_property
    def other_levels(self) -> np.ndarray:
        """The index in `level_keys` of each predictor's pool of rare levels, or -1."""
        found, pools = np.full(len(self.kinds), -1), np.flatnonzero(self.level_keys == OTHER)
        found[self.level_owners[pools]] = pools
        return found

    @cached_property
    def filled_row(self) -> np.ndarray:
        """The row of the design matrix that `fills` stand for."""
        fills = self.fills[self.owners]
        return np.where(self.column_levels < 0, fills, fills == self.column_levels)

    def levels(self, values: Values) -> np.ndarray:
        """Return each value's index in `level_keys`, as samples by predictors.

        A level that has no name here counts with the rare ones. Failing that it gives -1, as a
        number and a blank do.
        """
        named = self._named_levels(values)
        return np.where((named < 0) & values.is_level, self.other_levels, named)

    def is_unnamed(self, values: Values) -> np.ndarray:
        """Whether each value is a level that training did not have, or had too rarely to name.

        A predictor whose levels are all forgotten plays no part, and has no such value.
        """
        has_levels = np.bincount(self.level_owners, minlength=len(self.kinds)) > 0
        return values.is_level & (self._named_levels(values) < 0) & has_levels

    def _named_levels(self, values: Values) -> np.ndarray:
        found = np.full(values.keys.shape, -1)
        owners, keys = self.level_owners.tolist(), self.level_keys.tolist()
        for level, (place, key) in enumerate(zip(owners, keys, strict=True)):
            np.copyto(found[:, place], level, where=values.has(place, key))
        for place, key, into in self.joined:
            is_target = (self.level_owners == place) & (self.level_keys == into)
            found[values.has(place, key), place] = is_target.argmax()
        return found

    def matrix(self, values: Values, numbers: np.ndarray | None = None) -> np.ndarray:
        """Return the design matrix, without the intercept's column. What is not known is NaN.

        If `numbers` are given, they are used in place of those of `values`.
        """
        numbers = values.numbers if numbers is None else numbers
        x = numbers[:, self.owners]
        if (is_level := self.column_levels >= 0).any():
            levels = self.levels(values)[:, self.owners[is_level]]
            x[:, is_level] = np.where(levels < 0, np.nan, levels == self.column_levels[is_level])
        for curve in self.curves:
            x[:, self.owners == curve.predictor] = curve.basis(numbers[:, curve.predictor])
        return x
