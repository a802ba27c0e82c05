"""From a study to each sample's values in one of the lab's own tests."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gpu_thyro.custom.cells import CellReader
from gpu_thyro.custom.columns import choose_columns, find_columns, matcher
from gpu_thyro.custom.joining import join_file
from gpu_thyro.custom.settings import CustomSettings
from gpu_thyro.custom.suspects import suspects
from gpu_thyro.custom.values import TestColumn, Values
from gpu_thyro.custom.wording import NEGATIVE, POSITIVE
from gpu_thyro.errors import Absence, InputError, counted, listing
from gpu_thyro.modality.inputs import Problems, StudyContext, TableInputs
from gpu_thyro.study.columns import MOST_LEVELS
from gpu_thyro.study.labels import plain_label
from gpu_thyro.study.table import plain_name

if TYPE_CHECKING:
    from gpu_thyro.custom.model import CustomModel

_MOST_ERRORS = 10


def read_test(
    name: str, settings: CustomSettings, context: "StudyContext[CustomModel]", problems: Problems
) -> TableInputs:
    if not (settings.columns or settings.file or context.model):
        raise InputError(f"[custom.{name}] needs `columns`, a list of the sheet's, or a `file`.")
    cohort, strays = (
        join_file(name, settings, context, problems) if settings.file else (context.cohort, ())
    )
    reader = CellReader(name, cohort, frozenset(map(plain_label, settings.not_tested)))
    if context.model:
        columns = _as_trained(reader, context.model)
        names = context.model.coding.names.tolist()
    else:
        columns = _as_asked(reader, settings, context, problems)
        names = [column.name for column in columns]
    _review_cells(reader, columns, problems, is_training=not context.model)

    values = Values.from_columns(names, columns, len(cohort.samples))
    tested = np.flatnonzero(values.is_known.any(axis=1))
    if not len(tested) and not context.model:
        raise InputError(
            Absence(f"{cohort.table.path}: no sample has a result for [custom.{name}].")
        )
    samples, rows = [cohort.samples[row].name for row in tested], values.as_rows().take(tested)
    return TableInputs(
        samples,
        rows,
        files=(cohort.table.path,) if settings.file else (),
        settled={} if settings.file or context.model else {"columns": tuple(names)},
        left_out=strays,
        suspects=partial(suspects, samples, rows),
    )


def _as_asked(
    reader: CellReader, settings: CustomSettings, context: StudyContext, problems: Problems
) -> list[TestColumn]:
    table, where = reader.cohort.table, f"[custom.{reader.test}]"
    roles = {plain_name(column): role for role, column in context.cohort.roles.items()}
    roles |= dict.fromkeys(["sample", plain_name(reader.cohort.roles.get("sample", ""))], "sample")
    for name in settings.columns:
        if role := roles.get(plain_name(name)):
            raise InputError(f"{where} {name!r} is the {role} column, so it is no test result.")
    chosen, passed_over = choose_columns(table, settings, context.other_columns | {*roles}, where)
    is_categorical, named = matcher(settings.categorical), set(map(plain_name, settings.columns))
    kinds = dict.fromkeys(sorted(chosen, key=_natural_order))
    columns = []
    for column in _read_all(reader, kinds, set(filter(is_categorical, chosen))):
        if (levels := len(set(column.keys) - {""})) <= MOST_LEVELS:
            columns.append(column)
        elif plain_name(column.name) in named or len(chosen) == 1:
            raise InputError(
                f"{table.path}: {column.name!r} has {levels} levels, and a column may have "
                f"{MOST_LEVELS}. Group them, or leave the column out."
            )
        else:
            passed_over.append(column.name)
    if passed_over:
        problems.warnings.append(
            f"[{reader.test}] Not taken for measurements: {listing(map(repr, passed_over), 10)}. "
            "To use one, name it in `columns`."
        )
    return columns


def _natural_order(column: str) -> list[str]:
    """The model must not depend on the order of the table's columns."""
    return [
        part.zfill(12) if part.isdigit() else part
        for part in re.split(r"(\d+)", plain_name(column))
    ]


def _as_trained(reader: CellReader, model: "CustomModel") -> list[TestColumn]:
    coding, table = model.coding, reader.cohort.table
    found = find_columns(table, coding.names.tolist(), f"the model's [custom.{reader.test}]")
    columns = _read_all(reader, dict(zip(found, coding.kinds.tolist(), strict=True)), set())
    for column, unit, (_, highest) in zip(
        columns, coding.units.tolist(), coding.ranges, strict=False
    ):
        if unit and column.unit and unit.casefold() != column.unit.casefold():
            raise InputError(
                f"{table.path}: {column.name!r} is in {column.unit!r}, and the model's is in "
                f"{unit!r}."
            )
        # 45% is read as 45, and may be 0.45 where it has no sign.
        if (unit == "%") != (column.unit == "%"):
            largest = np.nanmax(column.numbers, initial=0) if unit else highest
            if 0 < largest <= 1 and (highest > 1 or not unit):
                raise InputError(
                    f"{table.path}: {column.name!r} has percentages for the model's fractions, or "
                    "the reverse. Write it as the training table did."
                )
    return columns


def _read_all(
    reader: CellReader, kinds: dict[str, str | None], categorical: set[str]
) -> list[TestColumn]:
    cohort, columns, errors = reader.cohort, [], list[str]()
    cohort.table.require_sound(kinds, cohort.rows)
    for column, kind in kinds.items():
        try:
            columns.append(reader.read(column, kind, is_categorical=column in categorical))
        except InputError as error:
            errors += error.problems
        if len(errors) >= _MOST_ERRORS:
            break
    if errors:
        raise InputError(*errors)
    return columns


def _review_cells(
    reader: CellReader, columns: Sequence[TestColumn], problems: Problems, *, is_training: bool
) -> None:
    path, doubts, constant = reader.cohort.table.path, Counter[str](), []
    for column in columns:
        keys = set(column.keys) - {""}
        doubtful = reader.doubtful_cells(column.name, column.kind) if column.has_blanks else []
        doubts.update(doubtful)
        if is_training and keys and NEGATIVE not in keys and doubtful and POSITIVE in keys:
            raise InputError(
                f"{path}: in {column.name!r}, {doubtful[0]!r} could mean a negative result or "
                'none. Write "negative" or "not tested".'
            )
        known = column.numbers[~np.isnan(column.numbers)]
        if len(keys) < 2 and not (known != known[:1]).any():
            constant.append(repr(column.name))
    if doubts:
        problems.warnings.append(
            f"[{reader.test}] {listing(map(repr, doubts))} is taken for not tested. If it means "
            "not detected, write that, or a limit such as <0.01. If not, list it under "
            "`not_tested`."
        )
    if reader.bounded:
        problems.warnings.append(
            f"[{reader.test}] In {listing(map(repr, reader.bounded))}, a value such as <0.01 is "
            "read as the limit itself."
        )
    if constant and is_training:
        problems.warnings.append(
            f"[{reader.test}] {counted(len(constant), 'column')} with one value at most, which "
            f"predicts nothing: {listing(constant)}. A blank is not tested, and is not negative."
        )
