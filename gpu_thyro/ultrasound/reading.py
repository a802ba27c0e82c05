"""From the sheet's columns to each nodule's findings."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, compress, groupby, repeat
from operator import attrgetter, getitem
from typing import NamedTuple, TypeVar

import numpy as np

from gpu_thyro.errors import Absence, InputError, counted, listing
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.learn.plain_arrays import to_arrays
from gpu_thyro.modality.inputs import Problems, StudyContext, TableInputs
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.columns import cells_by_sample
from gpu_thyro.study.labels import class_key, plain_label
from gpu_thyro.study.numbers import small_number
from gpu_thyro.study.table import path_from
from gpu_thyro.ultrasound import particulars
from gpu_thyro.ultrasound.detail import Detail, Wording
from gpu_thyro.ultrasound.headings import SIZE
from gpu_thyro.ultrasound.layout import Layout, answer_in, coded_statements, find_layout
from gpu_thyro.ultrasound.phrases import tokens_of
from gpu_thyro.ultrasound.rates import literature_rates, read_rates
from gpu_thyro.ultrasound.rivals import find_rivals
from gpu_thyro.ultrasound.settings import UltrasoundSettings
from gpu_thyro.ultrasound.vocabulary import CATEGORIES, TERMS, in_words, terms_read_in
from gpu_thyro.ultrasound.wording import LONGEST_CELL, Statement, joined, read_cell, without_padding

T = TypeVar("T")


class _Findings(NamedTuple):
    """A column of findings."""

    cells: list[str]
    """Each sample's cell."""
    statements: dict[str, Statement]
    """What each different cell says."""


_ByColumn = dict[tuple[str, str | None], _Findings]
"""The columns of findings, by their heading and category."""


@dataclass(frozen=True)
class _Attempts:
    """Collects all columns' errors, to be reported together. A guessed column's are warnings."""

    errors: list[str]
    warnings: list[str]
    guessed: set[str]

    def read(self, column: str | None, reader: Callable[[], T]) -> T | None:
        try:
            return reader()
        except InputError as error:
            if column in self.guessed:
                self.warnings.append(f"[ultrasound] {column!r} is not used: {error.problems[0]}")
            else:
                self.errors.extend(error.problems)
            return None


def read_reports(
    settings: UltrasoundSettings,
    context: StudyContext,
    problems: Problems,
    *,
    needs_a_term: bool = True,
) -> TableInputs:
    cohort, errors = context.cohort, list[str]()
    # In `predict` the layout may be the training sheet's, and a finding may always be unobserved.
    layout = find_layout(settings, cohort.table, problems.warnings if context.model else None)
    problems.warnings += layout.notes
    named = {*chain(*layout.columns.values()), *layout.codes} - layout.guessed
    cohort.table.require_sound([*named, *(settings.ratings or ())], cohort.rows)
    if class_key(context.positive) == "benign":
        errors.append("[ultrasound] gives the risk of cancer, so `positive` cannot be benign.")
    if not layout.one(SIZE) and (size := cohort.table.find("size")):
        problems.warnings.append(
            f"[ultrasound] {size!r} is not used, for want of a unit. Name it size_cm or size_mm."
        )
    path = path_from(context.folder, settings.tables_file) if settings.tables_file else None

    attempts = _Attempts(errors, problems.warnings, set(layout.guessed))
    by_column = _read_findings(cohort, layout, attempts)
    ages = attempts.read(None, partial(particulars.ages, cohort, layout))
    males = attempts.read(None, partial(particulars.are_male, cohort, layout))
    sizes = _largest_sizes(cohort, layout, attempts)
    ratings = _ratings(cohort, settings.ratings, attempts)
    rates = attempts.read(None, partial(read_rates, path) if path else literature_rates)
    if errors or rates is None:
        raise InputError(*errors)

    names = [sample.name for sample in cohort.samples]
    said, reports = _different_reports(layout, by_column, len(names))
    observed = np.array([[*map(each.observed.get, TERMS, repeat(np.nan))] for each in said], float)
    wordings = list(_wordings(by_column))
    problems.warnings += _unmapped_warnings(wordings)
    if needs_a_term and np.isnan(observed).all():
        lack = f"{cohort.table.path}: [ultrasound] finds no term."
        raise InputError(lack if wordings else Absence(lack), *problems.warnings)
    is_contradictory = np.array([bool(statement.contradicted) for statement in said])[reports]
    if clashes := listing(compress(names, is_contradictory.tolist())):
        problems.warnings.append(
            f"[ultrasound] contradictory findings are taken as unobserved, in {clashes}."
        )
    # Beside other tests, a row with nothing in it is a scan that was not done.
    nothing = Statement()
    is_scanned = np.array([context.is_alone or each != nothing for each in said])[reports]
    doubts = np.array(list(map(_doubts, said)))
    rows = {"findings": observed[reports], "age": ages, "is_male": males, "doubts": doubts[reports]}
    return TableInputs(
        list(compress(names, is_scanned.tolist())),
        Rows.of(
            {name: np.asarray(values)[is_scanned] for name, values in rows.items()},
            to_arrays(rates, "given.") | {"rivals": find_rivals(_read_together(layout, by_column))},
        ),
        files=(cohort.table.path, path) if path else (),
        detail=Detail(names, said, reports, sizes, ratings, wordings),
    )


def _different_reports(
    layout: Layout, by_column: _ByColumn, samples: int
) -> tuple[list[Statement], np.ndarray]:
    """Return what each different row of cells says, and the place of each sample's among them."""
    columns, place_of = by_column.values(), dict[tuple[str, ...], int]()
    rows = zip(*(column.cells for column in columns), strict=True) if columns else [()] * samples
    places = [place_of.setdefault(cells, len(place_of)) for cells in rows]
    meanings = [
        {
            cell: (None if heading in layout.codes else category, said)
            for cell, said in column.statements.items()
        }
        for (heading, category), column in by_column.items()
    ]
    return [joined(list(map(getitem, meanings, cells))) for cells in place_of], np.array(places)


def _read_together(layout: Layout, by_column: _ByColumn) -> Iterator[set[str]]:
    """Yield each set of terms among which one cell chooses, by its words or by its code."""
    for column, category in by_column:
        if column in layout.codes:
            by_code, _ = coded_statements(column, layout.codes[column], category)
            yield set().union(*(said.observed for said in by_code.values()))
        elif category:
            for question in {TERMS[name].question for name in terms_read_in(category)}:
                yield {name for name, term in TERMS.items() if term.question == question}


def _largest_sizes(cohort: Cohort, layout: Layout, attempts: _Attempts) -> np.ndarray:
    """Return each nodule's largest size in cm, over all the columns of its dimensions."""
    largest = np.full(len(cohort.samples), np.nan)
    for column in layout.columns[SIZE]:
        unit = "mm" if column in layout.in_mm else "cm"
        sizes = attempts.read(column, partial(particulars.sizes_cm, cohort, column, unit))
        if sizes is not None:
            largest = np.fmax(largest, sizes)
    return largest


def _ratings(
    cohort: Cohort, names: tuple[str, ...] | None, attempts: _Attempts
) -> dict[str, np.ndarray]:
    columns = attempts.read(None, partial(particulars.rating_columns, cohort.table, names)) or []
    attempts.guessed.update(columns if names is None else ())
    return {
        column: ratings
        for column in columns
        if (ratings := attempts.read(column, partial(particulars.ratings, cohort, column)))
        is not None
    }


def _read_findings(cohort: Cohort, layout: Layout, attempts: _Attempts) -> _ByColumn:
    by_column: _ByColumn = {}
    for category, columns in _finding_columns(layout, cohort).items():
        given = {
            column: attempts.read(column, partial(cells_by_sample, cohort, column))
            for column in columns
        }
        cells_of = {column: cells for column, cells in given.items() if cells is not None}
        worded = [column for column in cells_of if column not in layout.codes]
        if category and len(worded) > 1:
            rows = zip(*(cells_of[column] for column in worded), strict=True)
            kept = list(map(cache(partial(without_padding, category=category)), rows))
            cells_of |= {column: [row[at] for row in kept] for at, column in enumerate(worded)}
        for column, cells in cells_of.items():
            reader = partial(_statements, cohort, layout, column, category, set(cells))
            if (statements := attempts.read(column, reader)) is not None:
                by_column[column, category] = _Findings(cells, statements)
    return by_column


def _finding_columns(layout: Layout, cohort: Cohort) -> dict[str | None, list[str]]:
    """Return each category's columns, and under None the coded columns that have no category."""
    placed = {
        layout.one("sex"),
        *(column for name in CATEGORIES for column in layout.columns[name]),
    }
    columns: dict[str | None, list[str]] = {
        None: [column for column in layout.codes if column not in placed]
    }
    columns |= {name: layout.columns[name] for name in CATEGORIES}
    if not any(columns.values()):
        lack = Absence(
            f"{cohort.table.path}: no column is named after a category of [ultrasound] "
            f"({', '.join(CATEGORIES)}). Name yours in [ultrasound.columns], as in "
            'margin = "Border".'
        )
        raise InputError(lack)
    return columns


def _statements(
    cohort: Cohort, layout: Layout, column: str, category: str | None, cells: set[str]
) -> dict[str, Statement]:
    if column in layout.codes:
        by_code, otherwise = coded_statements(column, layout.codes[column], category)

        def decode(cell: str) -> Statement:
            answer = {True: "yes", False: "no", None: None}[answer_in(cell)]
            if known := [code for code in (plain_label(cell), answer) if code in by_code and code]:
                return by_code[known[0]]
            if small_number(cell) is not None:
                return otherwise or Statement(unmapped=[cell])
            return (
                read_cell(cell, category)
                if category
                else Statement(unmapped=[cell] if cell else [])
            )

        return {cell: decode(cell) for cell in cells}
    assert category is not None
    numbers = sorted({plain_label(cell) for cell in cells if small_number(cell) is not None})
    if numbers and not (CATEGORIES[category].yes and set(numbers) <= {"0", "1"}):
        example = in_words(terms_read_in(category)[0])
        raise InputError(
            f"{cohort.table.path}: {column!r} holds the codes {listing(numbers)}. Say what they "
            f'mean in [ultrasound.codes], as in "{column}" = {{ {numbers[-1]} = "{example}" }}.'
        )
    if column in layout.guessed and _is_about_something_else(cells, category):
        raise InputError(f"none of its cells is a finding of {category}.")
    return {cell: read_cell(cell, category) for cell in cells}


def _is_about_something_else(cells: set[str], category: str) -> bool:
    """Say whether a column, such as "Echo" for the heart, holds nothing of its category."""
    given = {cell[:LONGEST_CELL] for cell in cells if cell}
    return bool(given) and all(
        read_cell(cell, category).unmapped
        and not any(meaning in TERMS for meaning, _ in tokens_of(cell, category))
        for cell in given
    )


def _doubts(said: Statement) -> str:
    notes = []
    if said.unmapped:
        notes.append(f"not understood: {listing(repr(phrase[:50]) for phrase in said.unmapped)}")
    if said.contradicted:
        notes.append(f"contradictory: {listing(sorted(map(in_words, said.contradicted)))}")
    return "; ".join(notes)


def _wordings(by_column: _ByColumn) -> Iterator[Wording]:
    for (column, category), (cells, statements) in by_column.items():
        allowed = "; ".join(map(in_words, terms_read_in(category))) if category else ""
        for cell, count in sorted(Counter(filter(None, cells)).items()):
            said = statements[cell]
            absent = [term for term, is_present in said.observed.items() if not is_present]
            yield Wording(
                column=column,
                text=cell,
                nodules=count,
                present="; ".join(map(in_words, sorted(said.present))),
                absent="; ".join(map(in_words, absent)),
                unmapped="; ".join(said.unmapped),
                allowed=allowed if said.unmapped else "",
            )


def _unmapped_warnings(wordings: list[Wording]) -> Iterator[str]:
    unmapped = sorted((each for each in wordings if each.unmapped), key=attrgetter("column"))
    for column, group in groupby(unmapped, attrgetter("column")):
        cells = list(group)
        phrases = dict.fromkeys(repr(cell.unmapped) for cell in cells)
        yield (
            f"[ultrasound] {column!r}: {listing(phrases, most=10)} not understood, so not used, in "
            f"{counted(sum(cell.nodules for cell in cells), 'nodule')}. "
            f"The terms are: {cells[0].allowed or 'those of its codes'}."
        )
