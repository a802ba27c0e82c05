"""What a column's heading says that it holds."""

import re
from functools import lru_cache

from gpu_thyro.study.table import plain_name
from gpu_thyro.ultrasound.phrases import key_of, other_points, term_in, term_named, words_of
from gpu_thyro.ultrasound.vocabulary import CATEGORIES, TERMS

SIZE = "size_cm"
HEADINGS = {
    name: [
        prefix + heading for prefix in ("", "us_", "ultrasound_") for heading in category.headings
    ]
    for name, category in CATEGORIES.items()
} | {
    "age": ["age", "age_years", "age_(years)"],
    "sex": ["sex", "gender"],
    SIZE: ["size_cm", "size_(cm)", "size_mm", "size_(mm)"],
}
"""The documented headings of each role. To use one is to name the column, as a key does."""
ROLE_OF = {heading: role for role, headings in HEADINGS.items() for heading in headings}

_CATEGORY_OF = {
    heading: name
    for name, category in CATEGORIES.items()
    for heading in (*category.headings, *category.guesses)
}
_ANY_HEADING = "|".join(sorted(_CATEGORY_OF, key=len, reverse=True))
_SCAN = r"(?:(?:us|usg|ultrasound|sonographic|acr|ti_?rads)_)"
_PREFIX = rf"(?:{_SCAN}|nodule_)*"
_CATEGORY = re.compile(rf"{_PREFIX}({_ANY_HEADING})s?(?:_?([1-9a-d]))?(?:_us|_ultrasound)?")
_CATEGORY_AND_TERM = re.compile(rf"{_PREFIX}({_ANY_HEADING})s?_(?:choice_)?(.+)")
_SIZE = re.compile(
    rf"{_PREFIX}((max|maximum|maximal|largest|longest|nodule)_)*(size|diameter|dimension)"
    r"(_(max|[xyz]))?(_in)?_[cm]m"
)
_RATER = re.compile(
    r"(.*_)?(radiologist|rating|rater|reader)([_\d].*)?"
    r"|((acr|eu|k|us)_?)?ti_?rads(_(level|category|class|score))?"
)
_NO_RATING = re.compile(
    rf"(^|_)(id|name|no|number|initials|points?|years|experience|size|{_ANY_HEADING})s?(_|$)"
)
_SHORTEST_TELLING_WORD = 14


def _bare(column: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", column.casefold()))


def guess_role(column: str) -> tuple[str | None, bool]:
    """Return the role that a heading suggests, and whether it is numbered, as `Calcs2` is."""
    if match := _CATEGORY.fullmatch(_bare(column)):
        # A column named for invasion may be the pathologist's, and so give the diagnosis away.
        category = _CATEGORY_OF[match[1]]
        return (None if category == "invasion" else category), bool(match[2])
    return (SIZE if _SIZE.fullmatch(_bare(column)) else None), False


@lru_cache(maxsize=1024)
def term_asked(column: str) -> str | None:
    """Return the name of the term that a heading such as `Margin: smooth` asks about, or None."""
    heading = _bare(column)
    if plain_name(column) in ROLE_OF:
        return None
    match = _CATEGORY_AND_TERM.fullmatch(heading)
    if match and (term := term_in(match[2], _CATEGORY_OF[match[1]])):
        wording = match[2]
    else:
        wording = re.sub(f"^{_PREFIX}", "", heading)
        term = term_named(wording)
        if not term or not (_is_telling(wording) or words_of(wording) == words_of(term)):
            return None
    # Invasion, and clear margins, may be the pathologist's findings.
    may_be_surgical = TERMS[term].category == "invasion" or wording == "clear"
    if may_be_surgical and not re.match(f"{_SCAN}|.*_choice_", heading):
        return None
    return wording if other_points(term, words_of(wording)) else term


def _is_telling(wording: str) -> bool:
    """Say whether a synonym is long enough to head no other column, as "central" or "hypo" may."""
    return "_" in wording or max(map(len, (wording, *key_of(wording)))) >= _SHORTEST_TELLING_WORD


def may_hold_ratings(column: str) -> bool:
    heading = _bare(column)
    return bool(_RATER.fullmatch(heading)) and not _NO_RATING.search(heading)


def unit_in(heading: str) -> str | None:
    """Return the unit of length that a heading or a key names, as `mm` or `cm`, or None."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold()
    match = re.search(r"(?<![a-z])(mm|cm|(milli|centi)met(re|er)s?)(?![a-z])", spaced)
    return f"{match[1][0]}m" if match else None
