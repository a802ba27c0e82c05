"""Categories as people write them: any letter case, yes and no, sexes, and cytology's."""

import math
import re
from collections import Counter
from enum import StrEnum

from gpu_thyro.study import cytology_categories as cytology
from gpu_thyro.study.labels import plain_label
from gpu_thyro.study.table import MISSING_WORDS, plain_name

_YES = {"yes", "y", "true", "t", "1", "+", "present", "positive", "pos", "ja", "oui", "si", "sim"}
_NO = {"no", "n", "false", "f", "0", "-", "absent", "negative", "neg", "none", "nein", "non", "não"}
_SEXES = {"female": {"f", "female", "woman", "w"}, "male": {"m", "male", "man"}}
UNKNOWN_WORDS = MISSING_WORDS | {
    "?",
    "unknown",
    "unk",
    "missing",
    "not reported",
    "not recorded",
    "not done",
    "n.a.",
}
_MOST_SPELLINGS = 200
MOST_UNREAD_SHARE = 0.1
"""A column with a larger share of cells that are no category does not hold cytology's."""


class Scale(StrEnum):
    """The kind of levels in a column. A locked model stores it, so new data are read alike."""

    LEVELS = "levels"
    YES_NO = "yes/no"
    BETHESDA = "bethesda"
    THY = "thy"
    TIR = "tir"


CYTOLOGY_SCALES: dict[str, str] = {
    Scale.BETHESDA: cytology.BETHESDA,
    Scale.THY: cytology.THY,
    Scale.TIR: cytology.TIR,
}
"""The scales of cytology. A column on any of them may hold all three's categories by name."""


def is_unknown(cell: str) -> bool:
    return cell.casefold() in UNKNOWN_WORDS


def yes_or_no(cell: str) -> bool | None:
    text = plain_label(cell).replace("í", "i")
    return True if text in _YES else False if text in _NO else None


def sex_of(cell: str) -> str | None:
    return next((sex for sex, words in _SEXES.items() if cell.casefold() in words), None)


def cytology_category(cell: str, scale: str) -> str | None:
    """Return a cell's category in a column on one of the `CYTOLOGY_SCALES`, or else None."""
    return cytology.category_of(cell, CYTOLOGY_SCALES[scale]) if scale in CYTOLOGY_SCALES else None


def cytology_scale(column: str, cells: list[str]) -> Scale:
    """Return the scale of a cytology column's bare numbers, from its heading or else its cells."""
    proven = cytology.scales_in_cells(set(cells))
    in_cells = cytology.BETHESDA if cytology.BETHESDA in proven else min(proven, default=None)
    return Scale((cytology.scale_in_heading(column) or in_cells or cytology.BETHESDA).casefold())


def holds_cytology(column: str, cells: list[str]) -> bool:
    """Say whether a column holds cytology categories, by its name or by unmistakable cells."""
    counts = Counter(cells)
    for blank in [cell for cell in counts if is_unknown(cell) or cell == "-"]:
        del counts[blank]
    is_named = cytology.is_cytology_heading(column)
    if not is_named and len(counts) > _MOST_SPELLINGS:
        return False
    scale = cytology_scale(column, list(counts))
    read = [cell for cell in counts if cytology_category(cell, scale)]
    if cytology.scale_in_heading(column):
        # A column such as `bethesda_iv` holds yes and no.
        return any(yes_or_no(cell) is None for cell in read)
    if sum(counts[cell] for cell in read) < (1 - MOST_UNREAD_SHARE) * counts.total():
        return False
    return bool(cytology.scales_in_cells(read)) or (
        is_named and any(map(cytology.is_bethesda_numeral, read))
    )


def plain_scale(column: str, cells: list[str]) -> Scale:
    """Return `YES_NO` for a column that holds both answers and nothing else, or else `LEVELS`."""
    answers = {yes_or_no(cell) for cell in set(cells) if not is_unknown(cell)}
    return Scale.YES_NO if answers == {True, False} and not _is_sex(column) else Scale.LEVELS


def level_key(cell: str, column: str, scale: str) -> str:
    """Return the key that all spellings of a level share, or "" if the value is unknown."""
    if is_unknown(cell):
        return ""
    if category := cytology_category(cell, scale):
        # Only Bethesda's numerals are stored in capitals.
        is_numeral = cytology.CATEGORIES[category].scale == cytology.BETHESDA
        return category if is_numeral else category.casefold()
    text = plain_label(cell)
    if _is_sex(column):
        return "" if text == "u" else sex_of(cell) or text
    # Among other codes, t and f could be any two things.
    is_doubtful = text in ("t", "f") and scale != Scale.YES_NO
    if not is_doubtful and (answer := yes_or_no(cell)) is not None:
        return "yes" if answer else "no"
    text = text.replace("≤", "<=").replace("≥", ">=").replace("\u2013", "-")
    return re.sub(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])", "", re.sub(r"(?<=\d),(?=\d)", ".", text))


def name_levels(cells: list[str], column: str, scale: str) -> dict[str, str]:
    """Map each level's key to its usual spelling, in the order that a reader would expect."""
    counts, names = Counter(cells), dict[str, str]()
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        if key := level_key(cell, column, scale):
            names.setdefault(key, cytology_category(cell, scale) or cell)
    # 0 and 1 may stand for any two things, and among other codes they are not no and yes.
    is_coded = any(plain_label(name) in ("0", "1") for name in names.values())
    if (names.keys() <= {"yes", "no"} and not is_coded) or names.keys() <= _SEXES.keys():
        return {key: key for key in sorted(names)}
    if names.keys() <= {"yes", "no"}:
        return {key: str(int(key == "yes")) for key in sorted(names)}
    return dict(sorted(names.items(), key=lambda level: _natural_order(level[1], scale)))


def _is_sex(column: str) -> bool:
    return re.search(r"(^|_)(sex|gender)", plain_name(column)) is not None


def _natural_order(name: str, scale: str) -> tuple[float, int, str]:
    # Roman numerals are in this order in any column.
    if name in cytology.CATEGORIES and (scale in CYTOLOGY_SCALES or name.isupper()):
        return list(cytology.CATEGORIES).index(name), 0, name
    number = re.search(r"-?\d+([.,]\d+)?" if name[:1] == "-" else r"\d+([.,]\d+)?", name)
    side = -1 if name[:1] in "<≤" else int(name[:1] in ">≥")
    return float(number[0].replace(",", ".")) if number else -math.inf, side, name.casefold()
