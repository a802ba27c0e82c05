"""Which columns of the sheet hold what, and what their codes mean."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from gpu_thyro.errors import InputError, listing, suggestion
from gpu_thyro.modality.inputs import Suggestion
from gpu_thyro.study.labels import plain_label
from gpu_thyro.study.levels import is_unknown, yes_or_no
from gpu_thyro.study.reference import as_toml
from gpu_thyro.study.table import Table, plain_name
from gpu_thyro.ultrasound.headings import HEADINGS, ROLE_OF, SIZE, guess_role, term_asked, unit_in
from gpu_thyro.ultrasound.phrases import other_points, term_in, term_named, words_of
from gpu_thyro.ultrasound.settings import UltrasoundSettings
from gpu_thyro.ultrasound.vocabulary import CATEGORIES, TERMS, in_words
from gpu_thyro.ultrasound.wording import Statement, read_cell

_USUAL_READERS = ("radiologist", "radiologist_1", "radiologist_2", "radiologist_3", "rating")
_TICKS = dict.fromkeys(("x", "checked", "\N{CHECK MARK}", "\N{HEAVY CHECK MARK}"), True) | {
    "unchecked": False
}
# A nodule has one of each of these, so numbered columns of them are other nodules' or readers'.
_ONE_EACH = {"architecture", "echogenicity", "shape"}

Codes = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Layout:
    columns: dict[str, list[str]]
    """The sheet's columns for each category of findings, and for age, sex and size."""
    codes: dict[str, Codes]
    """The terms that each code means, by column and code, as written in the study file."""
    in_mm: set[str]
    """The columns of sizes that are in millimetres."""
    guessed: set[str]
    """The columns that neither the study nor a documented heading names."""
    notes: list[str]

    def one(self, role: str) -> str | None:
        return next(iter(self.columns[role]), None)


def find_layout(settings: UltrasoundSettings, table: Table, lacking: list[str] | None) -> Layout:
    """Find the sheet's ultrasound columns and their codes.

    A column that the settings name and the sheet lacks is added to `lacking`, or is refused if
    `lacking` is None.
    """
    problems, named, of_one_term = list[str](), dict[str, list[str]](), dict[str, str]()
    in_mm = {column for column in table.columns if unit_in(column) == "mm"}

    def require(names: tuple[str, ...], asked_by: str) -> list[str]:
        try:
            return [table.require(name, asked_by) for name in names]
        except InputError as error:
            (problems if lacking is None else lacking).extend(error.problems)
            return []

    for key, names in settings.columns.items():
        if role := ROLE_OF.get(plain_name(key)):
            found = require(names, f"`{key}` in [ultrasound.columns]")
            if found or not names or lacking is None:
                named.setdefault(role, []).extend(found)
            in_mm.update(found if unit_in(key) == "mm" else ())
        elif term_named(key):
            of_one_term |= dict.fromkeys(require(names, f"`{key}` in [ultrasound.columns]"), key)
        else:
            problems.append(
                f"[ultrasound.columns]: unknown key {key!r}. "
                + suggestion(key, [*HEADINGS, "size_mm"])
            )
    taken = set(chain(*named.values()))
    free = [column for column in table.columns if column not in taken]
    columns = {
        role: [present for name in headings if (present := table.find(name)) in free and present]
        for role, headings in HEADINGS.items()
    } | named
    codes = {column: _yes_shows(term) for column, term in of_one_term.items()}
    for name, meanings in settings.codes.items():
        by_role = columns.get(ROLE_OF.get(plain_name(name), ""), [])
        found = (
            by_role if by_role and not table.find(name) else require((name,), "[ultrasound.codes]")
        )
        codes |= {
            column: {plain_label(code): to for code, to in meanings.items()} for column in found
        }
    if problems:
        raise InputError(*problems)
    layout = Layout(columns, codes, in_mm, guessed=set(), notes=[])
    _add_columns_of_one_term(layout, table, named)
    _add_guesses(layout, table, [role for role in HEADINGS if role not in named])
    return layout


def _yes_shows(name: str) -> Codes:
    """Return the codes of a column for one term, which a yes or its TI-RADS points show."""
    points = TERMS[term].tirads if (term := term_named(name)) else None
    return {"yes": (name,), "no": ("none",)} | ({str(points): (name,)} if points else {})


def _add_columns_of_one_term(layout: Layout, table: Table, named: dict[str, list[str]]) -> None:
    """Add the yes-or-no columns that are headed by a term."""
    role_of = {column: role for role, columns in named.items() for column in columns}
    for column in table.columns:
        term, role = term_asked(column), role_of.get(column)
        if not term and role in CATEGORIES and role and plain_name(column) not in ROLE_OF:
            # Listed under its category, even a heading such as "Rim" is clear.
            term = term_in(column, role)
        if not term or column in layout.codes:
            continue
        if _holds_answers(table, column, codes := _yes_shows(term)):
            layout.codes[column] = codes
            layout.guessed.update(() if role else [column])
        elif not role:
            layout.notes.append(f"[ultrasound] {column!r} is not used: it does not hold yes or no.")


def _add_guesses(layout: Layout, table: Table, open_roles: list[str]) -> None:
    """Add the columns whose headings resemble those of a role that the study does not name."""
    used = {*chain(*layout.columns.values()), *layout.codes}
    guesses = {column: guess_role(column) for column in table.columns if column not in used}
    numbered = {column: role for column, (role, is_numbered) in guesses.items() if is_numbered}
    if _ONE_EACH & set(numbered.values()):
        guesses = {column: guess for column, guess in guesses.items() if column not in numbered}
        layout.notes.append(
            f"[ultrasound] {listing(map(repr, numbered))}: not used, since they may describe "
            "several nodules or readers. Name those to use in [ultrasound.columns]."
        )
    # Only calcifications and margins spread. Beside any other column, a guess would compete.
    wanted = [
        role for role in open_roles if role in ("calcification", "margin") or not layout.one(role)
    ]
    for column, (role, _) in guesses.items():
        if role and role in wanted:
            layout.columns[role].append(column)
            layout.guessed.add(column)


def answer_in(cell: str) -> bool | None:
    """Return the yes or no that a cell gives, in words or as a tick, or None."""
    return _TICKS.get(cell.casefold(), yes_or_no(cell))


def _holds_answers(table: Table, column: str, codes: Codes) -> bool:
    """Say whether nine cells in ten are yes or no. The rest are then listed as not understood."""
    counts = {cell: n for cell, n in Counter(table.known(column)).items() if not is_unknown(cell)}
    others = (cell for cell in counts if answer_in(cell) is None and plain_label(cell) not in codes)
    return 10 * sum(counts[cell] for cell in others) <= sum(counts.values())


def coded_statements(
    column: str, codes: Codes, category: str | None
) -> tuple[dict[str, Statement], Statement | None]:
    """Return the statement that each code makes, and the statement for an unlisted code.

    A code's terms are present, and the column's other terms absent. An unlisted code means that all
    are absent, unless a listed code already means that: its statement is then None.
    """
    terms_of, points_of = {}, {}
    for code, names in codes.items():
        meant = [name for name in names if not is_unknown(name) and yes_or_no(name) is not False]
        terms = [term_named(name, category) for name in meant]
        if None in terms:
            name = meant[terms.index(None)]
            raise InputError(
                f"[ultrasound.codes] {column}: {name!r} names no single term. "
                + suggestion(name, map(in_words, TERMS))
            )
        terms_of[code] = set(filter(None, terms))
        points_of[code] = {
            term: points
            for named, name in zip(filter(None, terms), meant, strict=True)
            for term, points in other_points(named, words_of(name)).items()
        }
    if not (every := set[str]().union(*terms_of.values())):
        raise InputError(f"[ultrasound.codes] {column}: none of {listing(codes)} gives a term.")
    by_code = {
        code: Statement()
        if all(map(is_unknown, codes[code]))
        else Statement(present=terms, passed_over=every - terms, points=points_of[code])
        for code, terms in terms_of.items()
    }
    none = Statement(passed_over=every)
    return by_code, None if none in by_code.values() else none


def sheet_columns(settings: UltrasoundSettings) -> Iterable[str]:
    named = chain(*settings.columns.values(), settings.codes, settings.ratings or ())
    return chain(*HEADINGS.values(), TERMS, _USUAL_READERS, named)


def suggest(table: Table, columns: Sequence[str]) -> Suggestion | None:
    """Suggest `[ultrasound]` if its columns are in words. Only the user knows what codes mean."""
    layout = find_layout(UltrasoundSettings(), table, None)
    worded = {
        column: any(read_cell(cell, category).observed for cell in table.known(column))
        and not any(
            map(
                str.isdigit,
                set(map(plain_label, table.known(column))) - ({"0", "1"} if kind.yes else set()),
            )
        )
        for category, kind in CATEGORIES.items()
        for column in layout.columns[category]
    }
    worded = {
        column: is_read
        for column, is_read in worded.items()
        if is_read or column not in layout.guessed
    }
    if not worded or not all(worded.values()):
        return None
    finding_columns = [*worded, *layout.codes]
    read = finding_columns + [
        heading for role in ("age", "sex", SIZE) if (heading := layout.one(role))
    ]
    return Suggestion({}, finding_columns, [f"It reads {as_toml(read)}."])
