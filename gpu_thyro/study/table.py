"""The one table reader: CSV, TSV or a workbook, with every cell kept as text."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gpu_thyro.errors import Absence, InputError, listing, suggestion
from gpu_thyro.study.folders import find_path
from gpu_thyro.study.grid import Line, cells_under, is_workbook
from gpu_thyro.study.headers import header_score, text_under_header
from gpu_thyro.study.headers import plain_name as plain_name
from gpu_thyro.study.limits import check_size
from gpu_thyro.study.numbers import decimal_marks
from gpu_thyro.study.row import Row as Row
from gpu_thyro.study.row import row_maker
from gpu_thyro.study.units_row import without_units_row
from gpu_thyro.study.workbook.cells import UNCALCULATED, is_broken, may_hold_broken
from gpu_thyro.study.worksheets import Tab, choose_worksheets

MISSING_WORDS = {"", "na", "n/a", "#n/a", "nan", "null"}


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING_WORDS


class _NumberInWorksheet(int):
    """A row's number in a table that spans worksheets. Any message that shows it says which."""

    worksheet = ""

    def __str__(self) -> str:
        return f"{int(self)} of {self.worksheet!r}"


@dataclass(frozen=True)
class Table:
    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    notes: tuple[str, ...] = ()
    """What the user should know of how it was read, such as worksheets that were passed over."""
    lacking: dict[str, list[str]] = field(default_factory=dict)
    """The worksheets that do not have a column, for each column that only others have."""
    lines: tuple[Line, ...] | None = None
    """For a DataFrame, which has no file to read again: its header, and then its rows."""

    @property
    def is_file(self) -> bool:
        return self.lines is None

    def where(self, row: Row, column: str) -> str:
        """Return the file, row and column of a cell, for the start of a message."""
        return f"{self.path}, row {row.number}, column {column!r}"

    def find(self, name: str) -> str | None:
        """Return the column of this name, ignoring letter case and spacing, or None."""
        found = self._columns_by_plain_name.get(plain_name(name), ())
        if len(found) > 1:
            raise InputError(f"{self.path}: {len(found)} columns are named {name!r}. Rename one.")
        return found[0] if found else None

    @cached_property
    def _columns_by_plain_name(self) -> dict[str, list[str]]:
        columns = defaultdict(list)
        for column in self.columns:
            columns[plain_name(column)].append(column)
        return dict(columns)

    @cached_property
    def repeated_columns(self) -> set[str]:
        return {column for column, count in Counter(self.columns).items() if count > 1}

    def require(self, name: str, asked_by: str) -> str:
        column = self.find(name)
        if column is None:
            lack = f"{self.path}: there is no column {name!r} for {asked_by}."
            raise InputError(Absence(f"{lack} {suggestion(name, self.columns)}"))
        return column

    def named_columns(
        self, settings: object, keys: Iterable[str], table: str, problems: list[str]
    ) -> dict[str, str]:
        """Return the column named by each of `keys`, adding absent ones to `problems`."""
        columns = {}
        for key in keys:
            if isinstance(name := getattr(settings, key), str):
                try:
                    columns[key] = self.require(name, f"`{key}` in [{table}]")
                except InputError as error:
                    problems += error.problems
        return columns

    def require_sound(self, names: Iterable[str], rows: Sequence[Row] | None = None) -> None:
        """Refuse the named columns where a worksheet lacks one, or a cell has no true value.

        Only the `rows` that are in use are judged, which by default are all.
        """
        if not self.lacking and not self._may_hold_broken_cells:
            return
        wanted, problems = set(map(plain_name, names)), []
        for column in (column for column in self.columns if plain_name(column) in wanted):
            if column in self.lacking:
                problems.append(
                    f"{self.path}: there is no column {column!r} in the worksheet "
                    f"{listing(map(repr, self.lacking[column]))}. Give it the same heading in "
                    "each, over blank cells if it is unknown."
                )
            used = self.rows if rows is None else rows
            if broken := [row for row in used if is_broken(row.cells[column])]:
                problems.append(self._broken_cells(column, broken))
        if problems:
            raise InputError(*problems)

    @cached_property
    def _may_hold_broken_cells(self) -> bool:
        return any(may_hold_broken(row.text) for row in self.rows)

    def _broken_cells(self, column: str, rows: list[Row]) -> str:
        numbers = f"{'rows' if rows[1:] else 'row'} {listing(row.number for row in rows)}"
        where = f"{self.path}, {numbers}, column {column!r}"
        shown = sorted({row.cells[column] for row in rows})
        if UNCALCULATED in shown:
            return (
                f"{where}: a formula with no stored value. Open the workbook in Excel or "
                "LibreOffice, recalculate it and save it."
            )
        return (
            f"{where}: the error {listing(shown)}. Mend the formula, or leave the cell blank if "
            "the value is unknown."
        )

    def existing_path(self, cell: str) -> Path:
        """Return the file or folder that a cell names, relative to the table's folder."""
        path = path_from(self.path.parent, cell)
        if os.path.exists(path):  # noqa: PTH110
            return path
        if os.path.islink(path):  # noqa: PTH114
            raise InputError(f"{cell!r} is a link to {path.readlink()}, which cannot be found.")
        has_drive = re.match("[A-Za-z]:", cell)
        hint = " Write it relative to the sheet, with no drive." if has_drive else ""
        raise InputError(f"there is no file {cell!r} (looked for {path}).{hint}")

    def known(self, column: str) -> list[str]:
        """Return a column's cells, without the missing ones."""
        cells = [row.cells[column] for row in self.rows]
        missing = set(filter(is_missing, set(cells)))
        return [cell for cell in cells if cell not in missing] if missing else cells

    @property
    def decimal_mark(self) -> str:
        """A comma if some cell proves that, and none proves a point. Otherwise it is a point."""
        return "," if self.has_decimal_commas and not self.has_decimal_points else "."

    @cached_property
    def has_decimal_commas(self) -> bool:
        """Whether some cell proves that a comma is decimal, as `1,5` does and `1,234` does not."""
        return self._proves_decimal(",")

    @cached_property
    def has_decimal_points(self) -> bool:
        return self._proves_decimal(".")

    def _proves_decimal(self, mark: str) -> bool:
        cells = (cell for row in self.rows if mark in row.text for cell in row.cells.values())
        return any(decimal_marks([cell]) == {mark} for cell in cells if mark in cell)


def path_from(folder: Path, text: str) -> Path:
    """Resolve a path against `folder`, mending letter case and accents as macOS would."""
    path = (folder / os.path.expanduser(text.replace("\\", "/"))).absolute()  # noqa: PTH111
    return find_path(path) or path


def read_table(
    path: Path, expected: Collection[str], worksheets: Sequence[str] | None = None
) -> Table:
    """Read a table whose header is the row that names the most of the `expected` columns.

    `worksheets` is the key of [cohort], for the table that has it.
    """
    if is_workbook(path):
        return _stacked(path, *choose_worksheets(path, expected, worksheets))
    if worksheets:
        raise InputError(f"{path}: not a workbook, so remove `worksheets` from [cohort].")
    found = text_under_header(path, header_score(expected))
    lines, units_row = without_units_row(found.lines)
    make_row = row_maker(found.header)
    rows = tuple(make_row(line[0], cells_under(path, found.header, line)) for line in lines)
    return Table(path, tuple(filter(None, found.header)), rows, _units_note(path, units_row))


def _units_note(path: Path, number: int | None) -> tuple[str, ...]:
    return (f"{path.name}, row {number}: read as the columns' units.",) if number else ()


def _stacked(path: Path, tabs: list[Tab], notes: list[str]) -> Table:
    """Join worksheets' rows, under the first spelling of each heading."""
    columns: list[str] = []
    headers = []
    for tab in tabs:
        spelling = {plain_name(column): column for column in columns}
        headers.append([spelling.get(plain_name(cell), cell) for cell in tab.header])
        columns += (Counter(filter(None, headers[-1])) - Counter(columns)).elements()
    rows, lacking = list[Row](), dict[str, list[str]]()
    for tab, header in zip(tabs, headers, strict=True):
        absent = sorted(set(columns) - set(header))
        make_row, blanks = row_maker([*header, *absent]), [""] * len(absent)
        check_size(path, rows=len(rows) + len(tab.lines), columns=len(columns))
        for column in absent if tab.lines else ():
            lacking.setdefault(column, []).append(tab.name)
        lines, units_row = without_units_row(tab.lines)
        notes += _units_note(path, units_row)
        for line in lines:
            number = line[0]
            if len(tabs) > 1:
                number = _NumberInWorksheet(number)
                number.worksheet = tab.name
            rows.append(make_row(number, cells_under(path, header, line) + blanks))
    return Table(path, tuple(columns), tuple(rows), tuple(notes), lacking)
