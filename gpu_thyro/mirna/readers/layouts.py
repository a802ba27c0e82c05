"""Finding the tables of wells in a text file or a workbook."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from gpu_thyro.errors import InputError, counted, listing
from gpu_thyro.mirna.assays import is_assay_name
from gpu_thyro.mirna.readers import biomark, mic
from gpu_thyro.mirna.readers.exports import WellTable, find_table
from gpu_thyro.mirna.readers.repeats import KnownWells
from gpu_thyro.mirna.wells import Run
from gpu_thyro.study.grid import Line, is_workbook, readings_of
from gpu_thyro.study.table import plain_name
from gpu_thyro.study.text import decode, read_bytes
from gpu_thyro.study.workbook import Workbook

_MAIN_WORKSHEETS = ("results", "target_call")
_OPENING_LINES = 50
# The start of Ct, Cq, Cp, Crt or C(t), in wide letters too, or the title of a BioMark heat map.
_SIGN_OF_AN_EXPORT = re.compile(
    r"[c\uff43](?<![a-z]c)(?:[t\u0442qp\uff01-\uff5e]|rt|\(t\))|heat map"
)


def read_export(
    path: Path, name: str, sample_column: str | None, samples: Collection[str] = ()
) -> Run | None:
    """Read a file with one row for each well. Return None if it has no column of Cts."""
    if is_workbook(path):
        run = _read_workbook(path, name, sample_column, samples)
    else:
        run = _read_text(path, name, sample_column)
    if run and not run.wells:
        raise InputError(f"{path}: there are no rows under the header.")
    return run


def _read_text(path: Path, name: str, sample_column: str | None) -> Run | None:
    readings = readings_of(path)
    # A header may stand on any line, and this spares a large matrix the search for one.
    if not _SIGN_OF_AN_EXPORT.search(decode(path, read_bytes(path)).casefold()):
        return None
    tables = (_table_in(path, lines, sample_column) for _, lines in readings)
    table = next(filter(None, tables), None)
    return table.read(name) if table else None


def _table_in(path: Path, lines: Iterator[Line], sample_column: str | None) -> WellTable | None:
    # With the wrong separator, a sound file may not parse as a table at all.
    opening: list[Line] = []
    with suppress(InputError):
        opening = list(islice(lines, _OPENING_LINES))
    for _, cells in opening:
        biomark.refuse_heat_map(path, cells)
    lines = chain(opening, lines)
    with suppress(InputError):
        if any(mic.starts_worksheet(cells) for _, cells in opening):
            rows = list(mic.as_plain_table(mic.worksheets_in(lines)))
            return find_table(path, iter(rows), sample_column) if len(rows) > 1 else None
        return find_table(path, biomark.as_plain_table(path, lines), sample_column)
    return None


def _read_workbook(
    path: Path, name: str, sample_column: str | None, samples: Collection[str]
) -> Run | None:
    """Read every worksheet of wells, but not those that only repeat or summarise the others."""
    workbook = Workbook(path)
    tables, matrices, others = _worksheet_tables(path, workbook, sample_column)

    def precedence(tab: str) -> tuple[bool, bool]:
        return tables[tab].holds_means, plain_name(tab) not in ("", *_MAIN_WORKSHEETS)

    known, runs = KnownWells(), list[Run]()
    notes = [
        f"{name}: the worksheet {tab!r} is not read, being a matrix beside tables of wells. If it "
        "is more than a summary of them, save it as a file of its own."
        for tab in matrices
    ]
    for tab in sorted(tables, key=precedence):
        table = tables[tab]
        run = table.read(f"{name} {tab}" if runs else name, tab if is_assay_name(tab) else "")
        new = known.new_among(run.wells, are_means=table.holds_means)
        is_copy = len(new) < len(run.wells) and not table.holds_means
        if is_copy and (changed := known.contradicted_by(run.wells)):
            notes.append(
                f"{name}: the worksheet {tab!r} is a copy with {counted(changed, 'Ct')} changed. "
                "The original is used; to use the copy, remove the original."
            )
        if new:
            known.add(new)
            runs.append(replace(run, wells=new))
    if not runs:
        return None
    unmet = {sample.casefold() for sample in samples}
    unmet -= {well.sample.casefold() for run in runs for well in run.wells}
    notes += [
        f"{name}: the worksheet {tab!r} names samples that have no wells here, but is not read: "
        "it has no column headed Ct, Cq or Cp."
        for tab, opening in others.items()
        if _is_like(opening, tables) and any(cell.casefold() in unmet for cell in _cells(opening))
    ]
    if hidden := workbook.hidden:
        notes.append(f"{name}: not read, being hidden: {listing(map(repr, hidden), most=20)}.")
    if len({run.method for run in runs} - {""}) > 1:
        raise InputError(f"{path}: some worksheets hold Ct and others Crt. Keep one kind.")
    return replace(
        runs[0],
        wells=[well for run in runs for well in run.wells],
        thresholds=tuple(sorted({threshold for run in runs for threshold in run.thresholds})),
        notes=tuple(notes),
    )


def _worksheet_tables(
    path: Path, workbook: Workbook, sample_column: str | None
) -> tuple[dict[str, WellTable], list[str], dict[str, list[Line]]]:
    """Return the worksheets' tables, the worksheets that hold a matrix, and the others' tops.

    Mic's worksheets make one table, with no name.
    """
    tables, mic_worksheets, matrices, others = {}, {}, [], {}
    for tab in workbook.visible:
        lines = workbook.worksheet(tab).lines
        if tab == mic.SAMPLES or mic.target_of(tab):
            mic_worksheets[tab] = list(lines)
            lines = iter(mic_worksheets[tab])
        opening = list(islice(lines, _OPENING_LINES))
        if table := _table_in(path, chain(opening, lines), sample_column):
            tables[tab] = table
        elif tab not in mic_worksheets and _has_assays_as_headings(opening):
            matrices.append(tab)
        elif tab not in mic_worksheets:
            others[tab] = opening
    rows = list(mic.as_plain_table(mic_worksheets))
    if len(rows) > 1 and (table := find_table(path, iter(rows), sample_column)):
        tables = {"": table} | {tab: tables[tab] for tab in tables if tab not in mic_worksheets}
    return tables, matrices, others


def _cells(lines: list[Line]) -> set[str]:
    return {cell for _, cells in lines for cell in cells if cell}


def _is_like(lines: list[Line], tables: dict[str, WellTable]) -> bool:
    """Say whether lines hold at least half of the headings of one of the tables."""
    present = set(map(plain_name, _cells(lines)))
    headers = (set(map(plain_name, table.header.cells)) for table in tables.values())
    return any(2 * len(present & headings) >= len(headings) for headings in headers)


def _has_assays_as_headings(lines: list[Line]) -> bool:
    """Say whether several assays are named along one row, or down the first column."""
    rows = [cells for _, cells in lines]
    return any(
        len(set(filter(is_assay_name, cells))) > 1 for cells in [*rows, [row[0] for row in rows]]
    )
