"""From a table's cells to numbers and levels, in a time that grows only with their count."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from gpu_thyro.custom.values import TestColumn
from gpu_thyro.custom.wording import has_no_result, is_dash, is_nd, result_key
from gpu_thyro.errors import InputError, listing
from gpu_thyro.study.cells import LARGEST, NUMBER, Column, read_cells
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.columns import mapped, without_blanks
from gpu_thyro.study.labels import plain_label
from gpu_thyro.study.levels import Scale, cytology_category, cytology_scale, holds_cytology

SIGNS = "+/-"
"""The kind of a column of levels in which a dash is a negative result, and not a blank."""

_LONGEST_CELL = 200
_ZERO_OR_ONE = re.compile(r"([01]([.,]0+)?)?")
_CODE_OR_WORD = re.compile(rf"{_ZERO_OR_ONE.pattern}|\D+")
_PLAIN = {mark: re.compile(rf"[-+0-9eE{mark}]*") for mark in ".,"}


@dataclass(frozen=True)
class CellReader:
    """Reads the columns of one test. Its cohort's table is the sheet, or the test's own file."""

    test: str
    cohort: Cohort
    not_tested: frozenset[str]
    """The lab's own words for no result, as `plain_label` gives them."""
    bounded: list[str] = field(default_factory=list)
    """The columns so far in which a value such as `<0.01` was read as the limit itself."""

    def read(self, column: str, kind: str | None, *, is_categorical: bool = False) -> TestColumn:
        """A locked model passes the column's `kind`; otherwise the cells decide it."""
        rows = self.cohort.rows
        cells = [row.cells[column] for row in rows]
        is_coded = is_categorical or (kind is None and all(map(_ZERO_OR_ONE.fullmatch, cells)))
        found = None
        if kind in (None, NUMBER) and not is_coded:
            found = self._plain_numbers(column, cells)
        found = found or self._as_typed(column, cells, kind, is_categorical)
        return TestColumn.of(
            self._by_sample(found) if len(rows) > len(self.cohort.samples) else found
        )

    def doubtful_cells(self, column: str, kind: str) -> list[str]:
        """The spellings that were taken for no result, though they could mean a negative one."""
        cells = {row.cells[column] for row in self.cohort.rows}
        return sorted(
            cell
            for cell in cells
            if (is_nd(cell) or (is_dash(cell) and kind not in (SIGNS, NUMBER)))
            and plain_label(cell) not in self.not_tested
        )

    @cached_property
    def _is_blank(self) -> Callable[[str], bool]:
        @cache
        def is_blank(cell: str) -> bool:
            is_own = plain_label(cell) in self.not_tested
            return is_own or is_dash(cell) or is_nd(cell) or has_no_result(cell[:_LONGEST_CELL])

        return is_blank

    def _plain_numbers(self, column: str, cells: list[str]) -> Column | None:
        """Read a column as programs export it, many times faster than `read_column` does."""
        mark = self.cohort.table.decimal_mark
        is_plain = _PLAIN[mark].fullmatch
        if self.not_tested or "-" in cells or not is_plain("".join(cells)):
            cells = ["" if self._is_blank_among_numbers(cell) else cell for cell in cells]
            if not is_plain("".join(cells)) or all(map(_ZERO_OR_ONE.fullmatch, cells)):
                return None
        with suppress(ValueError):
            texts = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
            numbers = [float(text or "nan") for text in texts]
            if not (np.abs(numbers) > LARGEST).any():
                return Column(column, NUMBER, "", numbers, [""] * len(cells), cells)
        return None

    def _is_blank_among_numbers(self, cell: str) -> bool:
        if cell[-1:].isdigit():
            return bool(self.not_tested) and plain_label(cell) in self.not_tested
        return self._is_blank(cell)

    def _as_typed(
        self, column: str, cells: list[str], kind: str | None, is_categorical: bool
    ) -> Column:
        if kind is None and "+" in cells:
            kind = SIGNS
        elif kind is None and holds_cytology(column, cells):
            kind = cytology_scale(column, cells)

        def kept(cell: str) -> str:
            if kind == SIGNS and is_dash(cell) and cell not in self.not_tested:
                return "-"
            # "Non-diagnostic" is one of cytology's categories.
            is_result = cytology_category(cell, kind or "") or not self._is_blank(cell)
            return cell[:_LONGEST_CELL] if is_result else ""

        cells = mapped(kept, cells)
        is_level = is_categorical or all(map(_CODE_OR_WORD.fullmatch, set(cells)))
        if kind == NUMBER or (kind is None and not is_level):
            read = self._with_units(column, cells, kind)
            if read.kind == NUMBER:
                return read
        scale = str(kind or Scale.LEVELS)
        keys = mapped(lambda cell: result_key(cell, column, self.test, scale), cells)
        return Column(column, scale, "", [np.nan] * len(cells), keys, cells)

    def _with_units(self, column: str, cells: list[str], kind: str | None) -> Column:
        """Read units and limits as the nomogram does."""
        cohort, notes = self.cohort, list[str]()
        cells = without_blanks(cohort.table, column, cells)
        read = read_cells(cohort, column, cells, cohort.rows, notes, kind=kind)
        self.bounded.extend([column] if notes else [])
        return read

    def _by_sample(self, by_row: Column) -> Column:
        """A sample's rows must agree, though not in their spelling."""
        places, start = [], 0
        for sample in self.cohort.samples:
            given = {
                by_row.keys[row] or by_row.numbers[row]: row
                for row in range(start, start + len(sample.rows))
                if by_row.cells[row]
            }
            if len(given) > 1:
                raise InputError(
                    f"{self.cohort.table.path}, rows {listing(row.number for row in sample.rows)}: "
                    f"sample {sample.name!r} has more than one {by_row.name!r} "
                    f"({listing(repr(by_row.cells[row]) for row in given.values())}). Keep one, "
                    "or give each nodule its own sample name."
                )
            places.append(next(iter(given.values()), start))
            start += len(sample.rows)
        return replace(
            by_row,
            numbers=_taken(by_row.numbers, places),
            keys=_taken(by_row.keys, places),
            cells=_taken(by_row.cells, places),
        )


def _taken(values: Sequence, places: Iterable[int]) -> list:
    return [values[place] for place in places]
