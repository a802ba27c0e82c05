"""One column of the sheet, as a value for each sample."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from gpu_thyro.errors import InputError, counted, listing
from gpu_thyro.study.cohort import Cohort, cytology_columns
from gpu_thyro.study.cytology_categories import numbers_in_doubt, scale_in_heading
from gpu_thyro.study.labels import plain_label
from gpu_thyro.study.levels import (
    MOST_UNREAD_SHARE,
    UNKNOWN_WORDS,
    Scale,
    cytology_category,
    cytology_scale,
    holds_cytology,
    level_key,
    name_levels,
    plain_scale,
    yes_or_no,
)
from gpu_thyro.study.table import Table

T = TypeVar("T")

MOST_LEVELS = 30
_DASHES = ("-", "--", "\N{EN DASH}", "\N{EM DASH}")
BLANK_CELLS = {*UNKNOWN_WORDS, *_DASHES}
"""What says, in lower case, that a column of numbers has no value."""
_UNKNOWN_LEVEL = "(unknown)"


def mapped(function: Callable[[str], T], cells: Sequence[str]) -> list[T]:
    """Return the function's result for each cell, calling it once for each different one."""
    results = {cell: function(cell) for cell in set(cells)}
    return list(map(results.__getitem__, cells))


def without_blanks(table: Table, column: str, cells: list[str]) -> list[str]:
    """Return some of a column's cells, with "" for each that says that the value is unknown."""
    blanks = {cell for cell in set(cells) if cell and cell.casefold() in BLANK_CELLS}
    # A dash means no beside a plus, and otherwise that nothing was entered.
    if not blanks.isdisjoint(_DASHES) and any(row.cells[column] == "+" for row in table.rows):
        blanks.difference_update(_DASHES)
    return ["" if cell in blanks else cell for cell in cells] if blanks else cells


def cells_by_sample(cohort: Cohort, column: str) -> list[str]:
    """Return each sample's cell in a column, or "" if unknown. A sample's rows must agree."""
    if column in cohort.table.repeated_columns:
        raise InputError(f"{cohort.table.path}: several columns are named {column!r}. Rename one.")
    by_row = without_blanks(cohort.table, column, [row.cells[column] for row in cohort.rows])
    if len(by_row) == len(cohort.samples):
        return by_row
    cells, problems, rest = [], [], iter(by_row)
    for sample in cohort.samples:
        given = {plain_label(cell): cell for cell in islice(rest, len(sample.rows)) if cell}
        cells.append(next(iter(given.values()), ""))
        if len(given) > 1:
            problems.append(
                f"{cohort.table.path}, rows {listing(row.number for row in sample.rows)}: sample "
                f"{sample.name!r} has more than one {column!r} "
                f"({listing(map(repr, given.values()))}). Give each nodule its own sample name."
            )
    if problems:
        raise InputError(*problems[:3])
    return cells


def scale_of(cohort: Cohort, column: str, cells: list[str]) -> Scale:
    if column == cohort.bethesda_column or holds_cytology(column, cells):
        return cytology_scale(column, cells)
    return plain_scale(column, cells)


def subgroups_of(cohort: Cohort, name: str) -> dict[str, list[str]]:
    """Return the names of the samples at each level of a column."""
    column = cohort.table.require(name, "`subgroups` in [validation]")
    cells = cells_by_sample(cohort, column)
    scale = scale_of(cohort, column, cells)
    names = name_levels(cells, column, scale) | {"": _UNKNOWN_LEVEL}
    if len(names) - 1 > MOST_LEVELS:
        raise InputError(
            f"{cohort.table.path}: {column!r} has {len(names) - 1} different values, and a column "
            f"of subgroups may have {MOST_LEVELS}. Add a column that puts them into bands."
        )
    members: dict[str, list[str]] = {level: [] for level in names.values()}
    keys = mapped(partial(level_key, column=column, scale=scale), cells)
    for sample, key in zip(cohort.samples, keys, strict=True):
        members[names[key]].append(sample.name)
    return members


def cytology_by_sample(cohort: Cohort, *fallbacks: str) -> dict[str, str]:
    """Return each sample's cytology category, from the cohort's column or the first fallback."""
    if not (column := cohort.bethesda_column or next(iter(fallbacks), None)):
        return {}
    scale = cytology_scale(column, cohort.table.known(column))
    return _categories_by_sample(cohort, column, scale)[0]


def _categories_by_sample(
    cohort: Cohort, column: str, scale: Scale
) -> tuple[dict[str, str], list[str]]:
    """Return each sample's one category, and the names of the samples whose rows differ in it."""
    names = (sample.name for sample in cohort.samples for _ in sample.rows)
    cells = [row.cells[column] for row in cohort.rows]
    categories = mapped(partial(cytology_category, scale=scale), cells)
    found, mixed = dict[str, str](), dict[str, None]()
    for name, category in zip(names, categories, strict=True):
        if category and found.setdefault(name, category) != category:
            mixed[name] = None
    for name in mixed:
        del found[name]
    return found, list(mixed)


def review_cytology(cohort: Cohort, *, is_named: bool) -> list[str]:
    """Return warnings about cytology categories that go unused.

    A column that the study names is refused if more than a few of its cells cannot be read.
    """
    if not (column := cohort.bethesda_column):
        return _unused_cytology_columns(cohort)
    cells = [
        cell for row in cohort.rows if (cell := row.cells[column]).casefold() not in BLANK_CELLS
    ]
    scale, warnings = cytology_scale(column, cells), []
    if doubtful := numbers_in_doubt(column, cells):
        doubt = (
            f"{cohort.table.path}: in {column!r}, {listing(map(repr, doubtful))} could be on the "
            "Bethesda, Thy or TIR scale. Name the scale in the heading, or in each cell."
        )
        if is_named:
            raise InputError(doubt)
        warnings.append(f"{doubt} They are read as Bethesda's.")
    if unread := [cell for cell in cells if not cytology_category(cell, scale)]:
        found = (
            f"{cohort.table.path}: {column!r} has no Bethesda, Thy or TIR category in "
            f"{counted(len(unread), 'cell')} of {len(cells):,}: "
            f"{listing(repr(cell[:50]) for cell in dict.fromkeys(unread))}."
        )
        if is_named and len(unread) > MOST_UNREAD_SHARE * len(cells):
            raise InputError(
                f"{found} Write them as in III, AUS, Thy3a or TIR3A, or leave them blank; or "
                "remove `bethesda` from [cohort]."
            )
        warnings.append(f"{found} Their nodules are left out of the grey zone.")
    if mixed := _categories_by_sample(cohort, column, scale)[1]:
        warnings.append(
            f"{cohort.table.path}: the rows of {listing(map(repr, mixed))} differ in {column!r}, "
            "so those nodules are left out of the grey zone."
        )
    return warnings


def _unused_cytology_columns(cohort: Cohort) -> list[str]:
    table = cohort.table
    if several := cytology_columns(table):
        return [
            f"{table.path}: {listing(map(repr, several))} all hold cytology categories. To show "
            "the grey zone, name one as `bethesda` in [cohort]."
        ]
    return [
        f"{table.path}: {column!r} is not used for the grey zone: it holds no Bethesda, Thy or TIR "
        "category."
        for column in table.columns
        if scale_in_heading(column) and any(yes_or_no(cell) is None for cell in table.known(column))
    ]
