"""Wide matrices of Cts, with samples down the side or along the top."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from gpu_thyro.errors import InputError, counted, listing
from gpu_thyro.mirna.assays import is_assay_name
from gpu_thyro.mirna.readers.exports import PLATE_HEADINGS
from gpu_thyro.mirna.readers.matrix_replicates import with_replicates_named
from gpu_thyro.mirna.readers.matrix_worksheets import join_worksheets
from gpu_thyro.mirna.readers.well_headers import SAMPLE_HEADINGS, TARGET_HEADINGS
from gpu_thyro.mirna.wells import BLANK, MEASURED, NOT_DETECTED, Run, Well, matrix_wells, read_cell
from gpu_thyro.study.cohort import ROLES
from gpu_thyro.study.grid import Line, cells_under, is_workbook
from gpu_thyro.study.headers import Headed, Score, text_under_header, under_header
from gpu_thyro.study.numbers import small_number
from gpu_thyro.study.table import plain_name
from gpu_thyro.study.units_row import without_units_row
from gpu_thyro.study.workbook import Workbook
from gpu_thyro.study.workbook.cells import is_broken

_Item = TypeVar("_Item")
_SUMMARIES = {"total", "sum", "mean", "average", "median", "sd", "stdev", "min", "max"}


@dataclass(frozen=True)
class MatrixHints:
    """What the study knows that helps to tell targets from a matrix's other columns."""

    is_target: Callable[[str], bool] = is_assay_name
    is_settled: Callable[[str], bool] = lambda name: False
    """Whether the study says that a column of numbers is no target."""
    other_columns: Collection[str] = ROLES
    sample_column: str | None = None
    samples: Collection[str] = ()
    has_plates: bool = False
    """Whether a column such as `plate` is read as each row's plate, as a calibrator needs."""

    def is_plate(self, cell: str) -> bool:
        return self.has_plates and plain_name(cell) in PLATE_HEADINGS

    def is_assay(self, cell: str) -> bool:
        return plain_name(cell) not in self.other_columns and self.is_target(cell)


def read_matrix(path: Path, name: str, hints: MatrixHints, lines: Sequence[Line] = ()) -> Run:
    """Read a text file's matrix or a DataFrame's `lines`, or join a workbook's visible matrices."""
    notes: list[str] = []
    if lines:
        wells = _wells(path, name, hints, partial(under_header, lines), notes)
    elif is_workbook(path):
        wells = _workbook_wells(path, name, hints, notes)
    else:
        wells = _wells(path, name, hints, partial(text_under_header, path), notes)
    if wells is None:
        raise InputError(
            f"{path}: no Cts were found. It needs a column headed Ct, Cq or Cp, or else assay "
            "names along the top or down the side. List unusual names as `targets` in [mirna]."
        )
    return Run(wells, notes=tuple(notes), is_matrix=True)


def _workbook_wells(
    path: Path, name: str, hints: MatrixHints, notes: list[str]
) -> list[Well] | None:
    """Return the wells of all the worksheets' matrices, adding to `notes`."""
    workbook, hidden_rows = Workbook(path), {}
    matrices, asides = {}, []
    samples = {sample.casefold() for sample in hints.samples}
    for worksheet in workbook.visible:
        reading = workbook.worksheet(worksheet)
        if lines := list(reading.lines):
            hidden_rows[worksheet] = reading.hidden_rows
        try:
            if wells := _wells(path, name, hints, partial(under_header, lines), notes):
                matrices[worksheet] = wells
        except InputError as error:
            refusal = InputError(str(error).replace(str(path), f"{path} [{worksheet}]", 1))
            # A list of assays or a table of statistics names no sample, and need not be a matrix.
            if not samples or any(cell.casefold() in samples for _, row in lines for cell in row):
                raise refusal from None
            asides.append(refusal)
    if asides and not matrices:
        raise asides[0]
    if len(matrices) > 1 and hints.samples and not hints.sample_column:
        # Samples are then known by their rows, which every worksheet has.
        raise InputError(
            f"{path}: the worksheets {listing(map(repr, matrices))} all have Cts. To join them, "
            "name the column of sample names as `sample` in [cohort]."
        )
    joined = join_worksheets(path, matrices)
    unread = [repr(worksheet) for worksheet in hidden_rows if worksheet not in joined]
    if unread := unread + [f"{worksheet!r} (hidden)" for worksheet in workbook.hidden]:
        notes.append(
            f"{name}: not read, being hidden or having no raw Cts under assays' names: "
            f"{listing(unread, most=20)}."
        )
    if hidden := sum(len({well.row for well in joined[tab]} & hidden_rows[tab]) for tab in joined):
        notes.append(f"{name}: {counted(hidden, 'row')} hidden, and used like the others.")
    return [well for wells in joined.values() for well in wells] or None


def _wells(
    path: Path,
    name: str,
    hints: MatrixHints,
    find_header: Callable[[Score], Headed | None],
    notes: list[str],
) -> list[Well] | None:
    """Return one matrix's cells, or None if it names no target."""
    is_target = cache(hints.is_assay)
    sample_headings = {plain_name(hints.sample_column or "sample"), *SAMPLE_HEADINGS[:-1]}

    def targets_across(cells: list[str]) -> int:
        if any(map(_is_ct, cells)):
            return 0
        count = sum(map(is_target, cells))
        return count if count > 1 or sample_headings & set(map(plain_name, cells)) else 0

    def samples_across(cells: list[str]) -> int:
        if any(map(is_target, cells)):
            return 0
        is_corner = plain_name(cells[0]) in ("", *TARGET_HEADINGS, *SAMPLE_HEADINGS)
        known = sum(cell in hints.samples for cell in cells)
        return 2 * (len(set(cells[1:]) - {""}) + known) + is_corner

    if (found := find_header(targets_across)) and found.score:
        header, rows = _rectangle(path, found.header, found.lines)
        header = with_replicates_named(name, header, rows, is_target, notes)
        return _wells_by_row(path, name, hints, header, rows)
    if found := find_header(samples_across):
        header, rows = _rectangle(path, found.header, found.lines)
        header = with_replicates_named(name, header, rows, bool, notes)
        return _wells_by_column(path, name, hints, header, rows)
    return None


def _wells_by_row(
    path: Path, name: str, hints: MatrixHints, header: list[str], rows: list[Line]
) -> list[Well] | None:
    """Return the cells of a matrix that has its samples down the side."""
    side = _sample_column(path, header, hints)
    plates = [at for at, cell in enumerate(header) if hints.is_plate(cell)]
    places = [place for place in range(len(header)) if place != side and place not in plates]
    places = _of_targets(path, header, places, lambda at: (row[at] for _, row in rows), hints)
    # A row with no value at all was not run.
    rows = [line for line in rows if _has_values(line[1][place] for place in places)]
    plate_names = [" ".join([name, *(row[at] for at in plates)]).strip() for _, row in rows]
    wells = matrix_wells(
        _each_repeated(plate_names, len(places)),
        _each_repeated([number for number, _ in rows], len(places)),
        _each_repeated([row[side] for _, row in rows], len(places)),
        [header[place] for place in places] * len(rows),
        [row[place] for _, row in rows for place in places],
    )
    return wells if places else None


def _wells_by_column(
    path: Path, name: str, hints: MatrixHints, header: list[str], rows: list[Line]
) -> list[Well] | None:
    """Return the cells of a matrix that has its samples along the top."""
    is_target = cache(hints.is_assay)
    side = max(range(len(header)), key=lambda place: sum(is_target(row[place]) for _, row in rows))
    places = [
        place
        for place in range(len(header))
        if place != side
        and (header[place] in hints.samples or any(_is_ct(row[place]) for _, row in rows))
    ]
    if not places:
        return None
    names, every = [row[side] for _, row in rows], range(len(rows))
    kept = _of_targets(
        path, names, every, lambda at: (rows[at][1][place] for place in places), hints
    )
    # A sample, or a further row of a target, with no value at all was not run.
    rows = [rows[at] for at in kept if _has_values(rows[at][1][place] for place in places)]
    filled = {header[place] for place in places if _has_values(row[place] for _, row in rows)}
    places = [place for place in places if header[place] in filled]
    wells = matrix_wells(
        [name] * (len(places) * len(rows)),
        [number for number, _ in rows] * len(places),
        _each_repeated([header[place] for place in places], len(rows)),
        [row[side] for _, row in rows] * len(places),
        [row[place] for place in places for _, row in rows],
    )
    return wells if kept else None


def _each_repeated(items: list[_Item], times: int) -> list[_Item]:
    return [item for item in items for _ in range(times)]


def _has_values(cells: Iterable[str]) -> bool:
    return any(read_cell(cell)[1] != BLANK for cell in cells)


def _is_ct(cell: str) -> bool:
    return read_cell(cell)[1] in (MEASURED, NOT_DETECTED) or is_broken(cell)


def _rectangle(
    path: Path, header: list[str], below: Iterator[Line]
) -> tuple[list[str], list[Line]]:
    lines = list(without_units_row(below)[0])
    # R's write.table gives row names no heading.
    if lines and all(len(cells) == len(header) + 1 and cells[-1] for _, cells in lines):
        header = ["", *header]
    return header, [(line[0], cells_under(path, header, line)) for line in lines]


def _sample_column(path: Path, header: list[str], hints: MatrixHints) -> int:
    plain = [plain_name(cell) for cell in header]
    for heading in (plain_name(hints.sample_column or "sample"), *SAMPLE_HEADINGS):
        if heading in plain:
            return plain.index(heading)
    if hints.is_assay(header[0]):
        raise InputError(f"{path}: no column names the samples. Add one, headed 'sample'.")
    return 0


def _of_targets(
    path: Path,
    names: list[str],
    places: Sequence[int],
    cells_at: Callable[[int], Iterable[str]],
    hints: MatrixHints,
) -> list[int]:
    """Return those of a matrix's columns, or rows, that are a target's. Refuse any in doubt."""
    targets = set(filter(hints.is_assay, {names[place] for place in places}))
    doubtful = dict.fromkeys(
        name
        for place in places
        if (name := names[place])
        and name not in targets
        and plain_name(name) not in (*hints.other_columns, *_SUMMARIES)
        and not hints.is_settled(name)
        and any(small_number(cell) is not None for cell in cells_at(place))
    )
    if targets and doubtful:
        raise InputError(
            f"{path}: {listing(map(repr, doubtful), most=10)}: numbers, under no assay's name. In "
            "[mirna], list what is not a Ct as `ignore`, or list every target as `targets`."
        )
    return [place for place in places if names[place] in targets]
