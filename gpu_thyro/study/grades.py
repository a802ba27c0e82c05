"""Cytology and TI-RADS as grades that rise with the risk, for comparing a model with them."""

import math
import re
import unicodedata
from collections.abc import Mapping
from functools import cache

import pandas as pd

from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.cytology_categories import CATEGORIES

CYTOLOGY, TIRADS = "Cytology", "TI-RADS"

_GRADE_OF_VERDICT = {"benign": 2, "indeterminate": 3, "suspicious": 5, "malignant": 6}
_FOLLICULAR_NEOPLASM = ("IV", "Thy3f", "TIR3B")
_NUMERALS = ("i", "ii", "iii", "iv", "v")
_SYSTEM = r"(?:acr|eu|k|c)?(?:tirads|tr)"
_TIRADS_HEADING = re.compile(r".*tirads.*|(?:acr)?tr(?:level|category)")
_TIRADS_CELL = re.compile(rf"(?:{_SYSTEM})*(?:category|level)?(\d+|iv|v|i{{1,3}})([abc]?)")


def cytology_grades(categories: Mapping[str, str]) -> pd.Series:
    """Each sample's place among Bethesda's II to VI. A nondiagnostic smear has none."""
    return pd.Series(
        {
            sample: grade + (name in _FOLLICULAR_NEOPLASM)
            for sample, name in categories.items()
            if (grade := _GRADE_OF_VERDICT.get(CATEGORIES[name].verdict))
        },
        dtype=float,
    )


def tirads_grade(cell: str) -> float:
    """The level or the points in a cell such as `TR4`, `EU-TIRADS 5`, `4b` or `7`; or NaN."""
    text = re.split(r"\(|:| - ", re.sub(r"\.0$", "", cell))[0]
    if re.search(r"\d\W+\d", text) or not (found := _TIRADS_CELL.fullmatch(_plain(text))):
        return math.nan
    number, letter = found.groups()
    level = _NUMERALS.index(number) + 1 if number in _NUMERALS else int(number)
    return level + (" abc".index(letter) / 4 if letter else 0)


def stated_tirads(cohort: Cohort) -> pd.Series:
    """The grades in the first column that is named for TI-RADS and mostly holds them, if any."""
    for column in cohort.table.columns:
        if _TIRADS_HEADING.fullmatch(_plain(column)):
            cells = {
                sample.name: next(filter(None, (row.cells[column] for row in sample.rows)), "")
                for sample in cohort.samples
            }
            grades = pd.Series(cells).map(cache(tirads_grade)).dropna()
            if 2 * len(grades) > sum(map(bool, cells.values())):
                return grades
    return pd.Series(dtype=float)


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
