"""Which of a table's columns a test takes."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

from gpu_thyro.custom.settings import CustomSettings
from gpu_thyro.errors import Absence, InputError, listing, suggestion
from gpu_thyro.study.giveaways import reason_in_name
from gpu_thyro.study.patients import ID_LIKE
from gpu_thyro.study.table import Table, plain_name

# What tables of features are exported with: the outcome, a data frame's index, PyRadiomics' notes.
_NO_MEASUREMENT = re.compile(
    r"label|class|target|y|group|(is_)?(malignan(t|cy)|benign|cancer)|(ground_)?truth|split|set|fold"
    r"|sample|name|site|date|batch|unnamed:_\d+|index|row|no\.?|#|image|mask|file(_?name)?|path"
    r"|diagnostics_.*|notes?|comments?|remarks?"
)


def matcher(names: Iterable[str]) -> Callable[[str], bool]:
    """Return a test of whether a column is one of these, in which `*` stands for any text."""
    plain = set(map(plain_name, names))
    patterns = [name.split("*") for name in plain if "*" in name]

    def matches(column: str) -> bool:
        name = plain_name(column)
        return name in plain or any(_fits(name, pattern) for pattern in patterns)

    return matches


def _fits(name: str, pattern: list[str]) -> bool:
    """`fnmatch` would take the brackets of a heading such as `size [mm]` for a set of letters."""
    first, *middle, last = pattern
    place = len(first)
    for piece in middle:
        if (found := name.find(piece, place)) < 0:
            return False
        place = found + len(piece)
    return name.startswith(first) and name[place:].endswith(last)


def choose_columns(
    table: Table, settings: CustomSettings, taken: Collection[str], where: str
) -> tuple[list[str], list[str]]:
    """Return the columns to use, and those that a pattern fits but that hold no measurement.

    A column that is named in full is always used. No pattern takes one of the `taken` plain names.
    """
    asked = settings.columns or ("*",)
    named = set(find_columns(table, [name for name in asked if "*" not in name], where))
    is_asked, is_ignored = matcher(asked), matcher(settings.ignore)
    for key in ("columns", "ignore", "categorical"):
        for name in getattr(settings, key):
            is_checked = key == "columns" and "*" not in name
            if not is_checked and not any(map(matcher([name]), table.columns)):
                raise InputError(
                    f"{table.path}: no column fits {name!r}, under `{key}` in {where}. "
                    f"{suggestion(name, table.columns)}"
                )
    chosen, passed_over = [], []
    for column in table.columns:
        plain = plain_name(column)
        if not is_asked(column) or is_ignored(column) or (column not in named and plain in taken):
            continue
        is_other = _NO_MEASUREMENT.fullmatch(plain) or ID_LIKE.fullmatch(plain)
        if column not in named and (is_other or reason_in_name(column)):
            passed_over.append(column)
        else:
            chosen.append(column)
    if not chosen:
        raise InputError(f"{table.path}: no column is left for {where}. Name some as `columns`.")
    return find_columns(table, chosen, where), passed_over


def find_columns(table: Table, names: Sequence[str], asked_by: str) -> list[str]:
    """Return the columns of these names, or refuse all that are absent in one message."""
    found = list(map(table.find, names))
    if lacking := [name for name, column in zip(names, found, strict=True) if not column]:
        lack = f"{table.path}: there is no column {listing(map(repr, lacking))} for {asked_by}."
        raise InputError(Absence(f"{lack} {suggestion(lacking[0], table.columns)}"))
    return list(filter(None, found))
