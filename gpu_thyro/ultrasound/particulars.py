"""Age, sex, size and radiologists' ratings, from their cells."""

import math
import re
from collections.abc import Callable

import numpy as np

from gpu_thyro.errors import InputError, counted
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.columns import cells_by_sample, mapped
from gpu_thyro.study.labels import plain_label
from gpu_thyro.study.levels import is_unknown, sex_of
from gpu_thyro.study.numbers import small_number
from gpu_thyro.study.table import Table
from gpu_thyro.ultrasound.headings import may_hold_ratings
from gpu_thyro.ultrasound.layout import Layout

_OLDEST_YEARS, _LARGEST_CM = 125, 25
_RATING_NAMED = {
    name: float(rating)
    for names in (
        ("benign", "probably benign", "not sure", "probably malignant", "malignant"),
        (
            "benign",
            "not suspicious",
            "mildly suspicious",
            "moderately suspicious",
            "highly suspicious",
        ),
    )
    for rating, name in enumerate(names, start=1)
}
_NUMERALS = ("i", "ii", "iii", "iv", "v")
_RATING = re.compile(
    rf"(({'|'.join(_RATING_NAMED)})[ ,:(-]+)?"
    r"((acr|eu|k|c|ti[ -]?rads|tr|u|level|category)[ :_-]*)*(?P<level>4[abc]|[1-5]|i{1,3}|i?v)\)?"
    rf"([ ,:(-]+({'|'.join(_RATING_NAMED)}|\d+ ?(points?|pts?))\)?| ?\(\d+\))*\.?"
)


def _read(
    cohort: Cohort, column: str | None, value_of: Callable[[str], float | None], wanted: str
) -> np.ndarray:
    if column is None:
        return np.full(len(cohort.samples), math.nan)
    cells = cells_by_sample(cohort, column)
    values = mapped(lambda cell: value_of(plain_label(cell)) if cell else math.nan, cells)
    if None in values:
        first = values.index(None)
        raise InputError(
            f"{cohort.table.where(cohort.samples[first].rows[0], column)}: {cells[first]!r} is not "
            f"{wanted} ({counted(values.count(None), 'such cell')})."
        )
    return np.array(values, float)


def ages(cohort: Cohort, layout: Layout) -> np.ndarray:
    def age(text: str) -> float | None:
        # Registries write 90 and over as ">89" or "90+".
        years = small_number(re.sub(r"^[>≥]=? ?| ?(\+|y|yrs?|years?( old)?)$", "", text))
        return years if years is not None and 0 <= years <= _OLDEST_YEARS else None

    return _read(cohort, layout.one("age"), age, "an age in years")


def are_male(cohort: Cohort, layout: Layout) -> np.ndarray:
    column = layout.one("sex")
    codes = layout.codes.get(column or "", {})

    def is_male(text: str) -> float | None:
        text = codes[text][0] if codes.get(text) else text
        if sex := sex_of(text):
            return float(sex == "male")
        return math.nan if is_unknown(text) or text in ("u", "x", "other", "diverse") else None

    wanted = 'male or female. Give codes in [ultrasound.codes], as in sex = { 0 = "male", ... }'
    return _read(cohort, column, is_male, wanted)


def sizes_cm(cohort: Cohort, column: str, unit: str) -> np.ndarray:
    """Return each nodule's largest dimension in cm. A cell's unit overrides the column's."""

    def size(text: str) -> float | None:
        if text[0] in "<>≤≥":
            return math.nan
        units = set(re.findall("[cm]m", text)) or {unit}
        parts = re.split("[x*\N{MULTIPLICATION SIGN}]|by", re.sub(r"[cm]ms?\.?", "", text))
        lengths = [length for part in parts if (length := small_number(part.strip())) is not None]
        if len(lengths) < len(parts) or len(units) > 1:
            return None
        largest = max(lengths) / (10 if "mm" in units else 1)
        return largest if 0 <= largest <= _LARGEST_CM else None

    wanted = f"a size of up to {_LARGEST_CM} cm"
    if unit == "cm":
        wanted += ". For millimetres, call the column size_mm, in the sheet or [ultrasound.columns]"
    return _read(cohort, column, size, wanted)


def rating_of(text: str) -> float | None:
    """Return the rating in a plain label such as `3`, `probably benign` or `tr3`, or None."""
    if not (match := _RATING.fullmatch(re.sub("[\u2010-\u2015]", "-", text))):
        return _RATING_NAMED.get(text)
    if match["level"] in _NUMERALS:
        return _NUMERALS.index(match["level"]) + 1
    # The older TI-RADS scales divide 4 in three. Only the order of ratings matters.
    return int(match["level"][0]) + {"a": -0.25, "c": 0.25}.get(match["level"][1:], 0)


def ratings(cohort: Cohort, column: str) -> np.ndarray:
    return _read(cohort, column, rating_of, "a rating from 1 to 5, or from TR1 to TR5")


def rating_columns(table: Table, names: tuple[str, ...] | None) -> list[str]:
    """Return the columns that `names` names or, without it, those that seem to hold ratings."""
    if names is not None:
        return [table.require(name, "`ratings` in [ultrasound]") for name in names]
    return [
        column
        for column in table.columns
        if may_hold_ratings(column)
        and any(rating_of(plain_label(cell)) for cell in set(table.known(column)))
    ]
