"""What a column of the sheet holds, numbers or levels, and each cell's value."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpu_thyro.errors import InputError, counted, listing
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.columns import cells_by_sample, mapped, scale_of
from gpu_thyro.study.levels import CYTOLOGY_SCALES, level_key, yes_or_no
from gpu_thyro.study.numbers import decimal_marks, to_number
from gpu_thyro.study.table import Row, Table, plain_name

NUMBER = "number"

# A few numbers among words are codes, as in 0, 1, 2, 3+. More are measurements with a typo.
_MOST_CODES = 5
LARGEST = 1e100
LIMIT_SIGNS = "<>≤≥"
_QUANTITY = re.compile(
    rf"([{LIMIT_SIGNS}]=?)?\s*"
    r"([-+\N{MINUS SIGN}]?[\d.,][\d.,\s']*(?:e[-+]?\d+)?)\s*([%yg]|[^\W\d][^\d\s]+)?",
    re.IGNORECASE,
)


class _Quantity(NamedTuple):
    bound: str
    digits: str
    unit: str


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    """The column's kind, which is `NUMBER` or a `Scale`."""
    unit: str
    """The unit written in the cells, or empty if there is none."""
    numbers: list[float]
    keys: list[str]
    """Each sample's `level_key`, which is empty for a number or an unknown value."""
    cells: list[str]


def read_column(
    cohort: Cohort,
    column: str,
    warnings: list[str],
    *,
    kind: str | None = None,
    is_categorical: bool = False,
) -> Column:
    """Read one predictor. A locked model passes its `kind`; otherwise the cells decide it."""
    cohort.table.require_sound([column], cohort.rows)
    cells, rows = cells_by_sample(cohort, column), (sample.rows[0] for sample in cohort.samples)
    return read_cells(
        cohort, column, cells, rows, warnings, kind=kind, is_categorical=is_categorical
    )


def read_cells(
    cohort: Cohort,
    column: str,
    cells: list[str],
    rows: Iterable[Row],
    warnings: list[str],
    *,
    kind: str | None,
    is_categorical: bool = False,
) -> Column:
    """Read some cells of a column, which are empty where unknown. `rows` says where each stands."""
    may_be_numbers = kind == NUMBER or (kind is None and not is_categorical)
    quantities = {cell: _quantity(cell) for cell in dict.fromkeys(cells) if cell and may_be_numbers}
    if kind is None:
        scale = scale_of(cohort, column, cells)
        is_cytology = re.fullmatch("(fna_?)?cytology|fnac?", plain_name(column))
        must_be_levels = is_categorical or is_cytology or scale in CYTOLOGY_SCALES
        kind = scale if must_be_levels or not _holds_measurements(quantities) else NUMBER
    if kind != NUMBER:
        keys = mapped(partial(level_key, column=column, scale=kind), cells)
        return Column(
            column, kind, unit="", numbers=[math.nan] * len(cells), keys=keys, cells=cells
        )

    def refuse(cell: str, reason: str) -> InputError:
        where = cohort.table.where(list(rows)[cells.index(cell)], column)
        return InputError(f"{where}: {cell!r} {reason}")

    read = {cell: quantity for cell, quantity in quantities.items() if quantity}
    if words := [cell for cell in quantities if cell not in read]:
        raise refuse(
            words[0],
            f"is not a number ({counted(len(words), 'such value')}). Correct it, leave it blank "
            "if it is unknown, or list the column under `categorical`.",
        )
    units = {quantity.unit.casefold(): cell for cell, quantity in read.items() if quantity.unit}
    if len(units) > 1:
        first, second, *_ = units.values()
        raise refuse(second, f"is not in the unit of {first!r}. Use one unit for the column.")
    mark = _decimal_mark(cohort.table, column, [quantity.digits for quantity in read.values()])
    values = {cell: to_number(quantity.digits, mark) for cell, quantity in read.items()}
    if huge := [cell for cell, value in values.items() if abs(value or 0) > LARGEST]:
        raise refuse(huge[0], f"is beyond the limit of {LARGEST:g}.")
    bare, marked = (
        [values[cell] or 0 for cell, quantity in read.items() if bool(quantity.unit) == has_unit]
        for has_unit in (False, True)
    )
    if bare and marked and not _are_alike(median(bare), median(marked)):
        raise refuse(min(units.values()), "has a unit, and is unlike the numbers that have none.")
    if bounded := [cell for cell, quantity in read.items() if quantity.bound]:
        warnings.append(f"{column!r}: {listing(bounded)} read as the limit itself.")
    numbers = [math.nan if (value := values.get(cell)) is None else value for cell in cells]
    unit = min((quantity.unit for quantity in read.values() if quantity.unit), default="")
    return Column(column, NUMBER, unit=unit, numbers=numbers, keys=[""] * len(cells), cells=cells)


def is_limit(cells: ArrayLike) -> np.ndarray:
    """Say which cells of a column of numbers are limits, such as `<0.01`."""
    return np.isin(np.asarray(cells, "U1"), list(LIMIT_SIGNS))


def _are_alike(one: float, other: float) -> bool:
    """Say whether two medians could be in one unit. Different units are usually 10 times apart."""
    return abs(one) <= 4 * abs(other) and abs(other) <= 4 * abs(one)


def _quantity(cell: str) -> _Quantity | None:
    if not (match := _QUANTITY.fullmatch(cell)):
        return None
    bound, digits, unit = map(str.strip, match.groups(""))
    is_number = to_number(digits, ".") is not None or to_number(digits, ",") is not None
    return _Quantity(bound, digits, unit) if is_number else None


def _holds_measurements(quantities: dict[str, _Quantity | None]) -> bool:
    """Say whether a column is numeric. A column of 0 and 1 is not: it is read as no and yes."""
    exact = [quantity for quantity in quantities.values() if quantity and not quantity.bound]
    if len(exact) < len(quantities):
        has_limits = all(quantities.values()) and any(
            re.search("[.,]", quantity.digits) for quantity in exact
        )
        return has_limits or len(exact) > _MOST_CODES
    return any(yes_or_no(cell) is None for cell in quantities)


def _decimal_mark(table: Table, column: str, texts: list[str]) -> str:
    """Return a column's decimal mark. If all its numbers are like 1,234, the sheet decides."""
    marks = decimal_marks(texts)
    if len(marks) > 1:
        raise InputError(
            f"{table.path}: {column!r} has both points and commas as decimal marks. Use one."
        )
    if marks:
        return min(marks)
    doubtful = [text for text in texts if to_number(text, ".") != to_number(text, ",")]
    commas = [text for text in doubtful if "," in text]
    # A DataFrame's 1.234 is a number, whatever commas its columns of text have.
    if (doubtful if table.is_file else commas) and table.decimal_mark == ",":
        return ","
    if commas and table.has_decimal_commas == table.has_decimal_points:
        raise InputError(
            f"{table.path}: in {column!r}, the comma of {commas[0]!r} could mark decimals or "
            "thousands. Write the column with a decimal point, and no grouping."
        )
    return "."
