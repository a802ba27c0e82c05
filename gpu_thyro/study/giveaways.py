"""Columns that give the diagnosis away, because they were filled in once it was known."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpu_thyro.study.columns import mapped
from gpu_thyro.study.labels import class_key
from gpu_thyro.study.levels import holds_cytology, is_unknown
from gpu_thyro.study.numbers import small_number

_AFTER_SURGERY = re.compile(
    r"\b(histo(?!ry|gram)|patholog|diagnos|outcome|surg|operat|post ?(op|surg|abla)|resect|excis"
    r"|stag(e|ing)|recurr|relapse|subtype|metasta|invasion|completion|dissect|frozen|ablat"
    r"|adjuvant|radio ?(active )?iodine|follow ?up|surviv|death|deceased|extra ?(thyroid|nodal))"
    r"|\w+ectomy|\b(p ?[tnm]\d?|p?tnm|ajcc|rai|i ?131|131 ?i|ete|ene|lvi|lnm|dfs)\b"
    r"|\b(tumou?r|cancer|carcinoma) (type|variant|grade)|\bata risk"
    r"|\b(ln|lns|nodes?|nodal) (pos|status|ratio|involve)|\bpositive (ln|lymph|node|margin)"
)
_BEFORE_SURGERY = re.compile(
    r"\bpre ?(op|surg)|\b(previous|prior|before|history|family|age|us|usg|ct|mri|fnac?|clinical)\b"
    r"|\b(sex|gender)\b|ultraso|sonogra|cytol|cytopath|suspect|suspicio"
)
# These outweigh a word such as "ultrasound", which may be done at any time.
_PLAINLY_LATER = re.compile(r"\b(post ?(op|surg|abla)|follow ?up|after (surg|operat)|outcome)")
_CYTOLOGY = re.compile(r"\bfnac?\b|cytol")
_STRONG_TESTS = re.compile(
    r"ti ?rads|calcitonin|\b(ctn|cea|[hkn]?ras|ret|gec|gsc)\b|braf|\btert|mutation|molecular|afirma"
    r"|thyroseq|cytol|\bfnac?\b|calcif|taller|echo|elasto|radiologist|\b(hsa )?mir ?\d"
)
_NOT_FILLED = re.compile(r"[-\u2013\u2014./]*|not applicable")
_MOST_STRAYS, _MOST_ERRORS = 0.03, 0.1
_LEAST_SHARE_MARKED = 0.6
_NEARLY_PERFECT_AUC = 0.985
_ROWS_PER_LEVEL = 5
# A sheet has dozens of columns, and none should be blamed for what chance did.
_UNLIKELY, _VERY_UNLIKELY = 5e-3, 1e-4


def reason_in_name(column: str) -> str | None:
    """Return why a column's heading alone rules it out as a predictor, or None."""
    words = _words(column)
    is_later = _PLAINLY_LATER.search(words) and not _CYTOLOGY.search(words)
    if is_later or (_AFTER_SURGERY.search(words) and not _BEFORE_SURGERY.search(words)):
        return "its name suggests that it is known only after surgery"
    return None


def reason_in_data(column: str, cells: Sequence[str], outcomes: Sequence[int]) -> str | None:
    """Return how a column's cells follow the outcomes more closely than any test does, or None.

    Tests that are known to be strong, such as cytology, are judged only by which cells are filled.
    """
    is_case = np.array(outcomes, bool)
    if is_case.all() or not is_case.any():
        return None
    keys = np.array(mapped(_key, cells), object)
    is_filled = keys != ""
    for is_in_class, name in ((is_case, "with"), (~is_case, "without")):
        strays = int((is_filled & ~is_in_class).sum())
        is_confined = strays <= _MOST_STRAYS * min(is_filled.sum(), (~is_in_class).sum())
        if is_confined and _chance(is_filled, is_in_class) < _VERY_UNLIKELY:
            return (
                f"it is filled in {'almost ' if strays else ''}only for nodules {name} the disease"
            )
    if _STRONG_TESTS.search(_words(column)) or holds_cytology(column, list(cells)):
        return None
    return (
        _pure_levels(keys, is_case)
        or _marks_only_cases(keys[is_filled], is_case[is_filled])
        or _separating_numbers(keys[is_filled], is_case[is_filled])
    )


def _words(column: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", column)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _key(cell: str) -> str:
    return "" if is_unknown(cell) or _NOT_FILLED.fullmatch(cell.casefold()) else class_key(cell)


def _pure_levels(keys: np.ndarray, is_case: np.ndarray) -> str | None:
    levels, names = pd.factorize(keys)
    says_case = (2 * np.bincount(levels, is_case) > np.bincount(levels))[levels]
    errors = (~says_case[is_case]).mean() + says_case[~is_case].mean()
    if len(names) * _ROWS_PER_LEVEL > len(keys) or errors > _MOST_ERRORS:
        return None
    if _chance(says_case, is_case) >= _UNLIKELY:
        return None
    return (
        f"its values alone give the class of {(says_case == is_case).sum()} of {len(keys)} nodules"
    )


def _marks_only_cases(keys: np.ndarray, is_case: np.ndarray) -> str | None:
    """Find a treatment or a stage, which is "no" or 0 for everyone without the disease."""
    if is_case.all() or not is_case.any():
        return None
    is_marked = keys != Counter(keys[~is_case]).most_common(1)[0][0]
    if is_marked[~is_case].mean() > _MOST_STRAYS / 3:
        return None
    if (
        is_marked[is_case].mean() < _LEAST_SHARE_MARKED
        or _chance(is_marked, is_case) >= _VERY_UNLIKELY
    ):
        return None
    return "the nodules without the disease have one value, and most of those with it another"


def _separating_numbers(keys: np.ndarray, is_case: np.ndarray) -> str | None:
    numbers = pd.Series(mapped(small_number, keys.tolist()), dtype=float)
    cases, others = int(is_case.sum()), int((~is_case).sum())
    if numbers.isna().any() or not cases or not others:
        return None
    auc = (numbers.rank()[is_case].mean() - (cases + 1) / 2) / others
    auc = max(auc, 1 - auc)
    if auc < _NEARLY_PERFECT_AUC or _chance(is_case, is_case) >= _VERY_UNLIKELY / 10:
        return None
    return f"its numbers alone separate the classes, with an AUC of {auc:.2f}"


def _chance(is_marked: np.ndarray, is_in_class: np.ndarray) -> float:
    """Return Fisher's one-sided probability that so many of the marked fall in the class."""

    def log_choose(count: int, chosen: int) -> float:
        return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)

    everyone, marked, members = len(is_marked), int(is_marked.sum()), int(is_in_class.sum())
    return sum(
        math.exp(
            log_choose(members, inside)
            + log_choose(everyone - members, marked - inside)
            - log_choose(everyone, marked)
        )
        for inside in range(int((is_marked & is_in_class).sum()), min(marked, members) + 1)
    )
