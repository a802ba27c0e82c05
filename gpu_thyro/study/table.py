"""The one table reader: CSV, TSV or a workbook, with every cell kept as text."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gpu_thyro.errors import InputError, listing, suggestion
from gpu_thyro.study.text import read_bytes, read_text

_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SEPARATORS = ",;\t|"
_HEADER_SEARCH_ROWS = 50
# Added as a last line. A quote that is never closed swallows it, with every row before it.
_END = "\0"
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}

_Line = tuple[int, list[str]]


def plain_name(name: str) -> str:
    """A column's name without the letter case and spacing that people vary."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


@dataclass(frozen=True)
class Row:
    number: int
    """As a spreadsheet or an editor counts it."""
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]

    def find(self, name: str) -> str | None:
        """The column of this name, however it is cased or spaced."""
        found = [column for column in self.columns if plain_name(column) == plain_name(name)]
        if len(found) > 1:
            raise InputError(f"{self.path}: {len(found)} columns are named {name!r}. Rename one.")
        return found[0] if found else None

    def require(self, name: str, asked_by: str) -> str:
        column = self.find(name)
        if column is None:
            raise InputError(
                f"{self.path}: there is no column {name!r} for {asked_by}. "
                + suggestion(name, self.columns)
            )
        return column

    def named_columns(
        self, settings: object, keys: Iterable[str], table: str, problems: list[str]
    ) -> dict[str, str]:
        """The column for each of these keys that names one, adding the missing to `problems`."""
        columns = {}
        for key in keys:
            if isinstance(name := getattr(settings, key), str):
                try:
                    columns[key] = self.require(name, f"`{key}` in [{table}]")
                except InputError as error:
                    problems += error.problems
        return columns

    def existing_path(self, cell: str) -> Path:
        """The file or folder that a cell names, relative to the table.

        Windows and macOS ignore letter case, so a sheet made there may not have it right.
        """
        path = path_from(self.path.parent, cell)
        try:
            if path.exists():
                return path
            alike = [
                own for own in path.parent.iterdir() if own.name.casefold() == path.name.casefold()
            ]
        except (OSError, ValueError):
            alike = []
        if len(alike) == 1 and alike[0].exists():
            return alike[0]
        raise InputError(f"there is no file {cell!r} (looked for {path}).")


def path_from(folder: Path, text: str) -> Path:
    return (folder / os.path.expanduser(text.replace("\\", "/"))).absolute()  # noqa: PTH111


def read_table(path: Path, expected: Collection[str]) -> Table:
    """Read a table whose header is the row that names the most of the `expected` columns."""
    names = {plain_name(name) for name in expected}

    def fitness(line: _Line) -> tuple[int, int]:
        return len(names & {plain_name(cell) for cell in line[1]}), sum(map(bool, line[1]))

    is_workbook = path.suffix.lower() in _WORKBOOK_SUFFIXES
    candidates = {}
    for name, reading in _worksheets(path) if is_workbook else _splits(path):
        if top := list(islice(reading, _HEADER_SEARCH_ROWS)):
            header = max(top, key=fitness)
            candidates[name] = header, _resumed(top, reading, after=header[0])
    if not candidates:
        raise InputError(f"{path}: the table is empty.")
    header, lines = max(candidates.values(), key=lambda candidate: fitness(candidate[0]))
    rivals = [
        name for name, (own, _) in candidates.items() if fitness(own)[0] == fitness(header)[0]
    ]
    if is_workbook and len(rivals) > 1 and fitness(header)[0]:
        raise InputError(
            f"{path}: the worksheets {listing(map(repr, rivals))} all have the columns. "
            "Put the rows on one, and hide or remove the others."
        )
    columns = header[1]
    rows = tuple(_row(path, columns, line) for line in lines if line[1] != columns)
    return Table(path, tuple(filter(None, columns)), rows)


def _resumed(top: list[_Line], rest: Iterator[_Line], after: int) -> Iterator[_Line]:
    yield from (line for line in top if line[0] > after)
    yield from rest


def _row(path: Path, columns: list[str], line: _Line) -> Row:
    number, cells = line
    if cells[-1].endswith(_END):
        raise InputError(f"{path}, row {number}: a quote is opened and never closed.")
    if any(cells[len(columns) :]):
        raise InputError(
            f"{path}, row {number}: {len(cells)} cells under {len(columns)} column names. "
            "Put quotes around a cell that holds the separator."
        )
    padded = cells + [""] * (len(columns) - len(cells))
    return Row(number, dict(zip(columns, padded, strict=False)))


def _filled_lines(rows: Iterable[Iterable[object]]) -> Iterator[_Line]:
    for number, row in enumerate(rows, start=1):
        cells = [_cell_text(cell) for cell in row]
        if any(cells):
            yield number, cells


def _cell_text(cell: object) -> str:
    # A workbook holds the ID 7 as the number 7.0.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _splits(path: Path) -> Iterator[tuple[str, Iterator[_Line]]]:
    text = f"{read_text(path)}\n{_END}"

    def split(separator: str) -> Iterator[list[str]]:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            yield from (row for row in rows if row != [_END])
        except csv.Error as error:
            raise InputError(f"{path}, line {rows.line_num}: not a table ({error}).") from None

    return ((separator, _filled_lines(split(separator))) for separator in _SEPARATORS)


def _worksheets(path: Path) -> Iterator[tuple[str, Iterator[_Line]]]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        has_merges = path.suffix.lower() != ".ods"
        shown = (own for own in workbook.sheets_metadata if own.visible == SheetVisibleEnum.Visible)
        for name in (own.name for own in shown if own.typ == SheetTypeEnum.WorkSheet):
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
            rows = sheet.to_python(skip_empty_area=False)
            # A patient or label merged down several rows is stored in the first alone.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            yield name, _filled_lines(rows)
    except CalamineError as error:
        raise InputError(f"{path}: not a readable workbook ({error}).") from None
