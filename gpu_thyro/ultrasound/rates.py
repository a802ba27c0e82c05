"""The network's tables: pooled from studies, given by an expert, or learned from a cohort."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from gpu_thyro.errors import InputError, suggestion
from gpu_thyro.stats.logistic import fit_logistics
from gpu_thyro.study.numbers import small_number, to_number
from gpu_thyro.study.table import Row, Table, is_missing, plain_name, read_table
from gpu_thyro.ultrasound.phrases import term_named
from gpu_thyro.ultrasound.vocabulary import TERMS, in_words

LITERATURE = Path(__file__).with_name("convenience_sample.csv")
YOUNG_UP_TO_YEARS = 45

_CLASSES = ("benign", "malignant")
_PRIOR_GROUPS = {"age": ("age>45", "age<=45"), "sex": ("female", "male")}
_COLUMNS = (
    *("term", "study", "sensitivity", "specificity", "risk"),
    *(
        column
        for side in _CLASSES
        for column in (f"{side}_with", f"{side}_total", f"p_given_{side}")
    ),
)
# This is a normal prior with standard deviation 0.5 on the log odds ratios of age and sex.
_PRIOR_PENALTY = 4.0


@dataclass(frozen=True)
class Rates:
    terms: np.ndarray
    """The probability of each term of the vocabulary in each class, or NaN if it is not known."""
    risks: np.ndarray
    """The prior risk of malignancy, indexed by whether the patient is young and whether male."""
    shares: np.ndarray
    """The share of patients who are young, and the share who are male."""


def learn_rates(findings: np.ndarray, traits: np.ndarray, outcomes: np.ndarray) -> Rates:
    """Estimate the network's tables from a cohort.

    The two columns of `traits` say who is young and who is male. Anything unobserved is NaN.
    """
    present, seen = (
        np.column_stack([is_so[outcomes == outcome].sum(axis=0) for outcome in (0, 1)])
        for is_so in (findings == 1, ~np.isnan(findings))
    )
    # Laplace smoothing adds one nodule with each term, and half a nodule with each special case.
    imagined = np.array([[0.5 if term.within else 1.0] for term in TERMS.values()])
    rates = (present + imagined) / (seen + 2)
    # A term must be seen present, absent and in both classes, or its rate is only the smoothing.
    informs = seen.all(axis=1) & (present.sum(axis=1) > 0) & ((seen - present).sum(axis=1) > 0)
    rates[~informs] = np.nan

    shares = (np.nansum(traits, axis=0) + 1) / ((~np.isnan(traits)).sum(axis=0) + 2)
    return Rates(rates, _learn_prior(traits, shares, outcomes), shares)


def _learn_prior(traits: np.ndarray, shares: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Regress the outcome on age and sex, with one weighted row for all nodules that are alike."""
    shape = (3, 3, 2)
    # Each trait is 0, 1, or 2 for unknown.
    kind_of = np.ravel_multi_index((*np.nan_to_num(traits, nan=2).astype(int).T, outcomes), shape)
    counts = np.bincount(kind_of, minlength=math.prod(shape)).astype(float)
    kinds = np.indices(shape).reshape(len(shape), -1).T
    x = np.c_[np.ones(len(kinds)), np.where(kinds[:, :2] == 2, 0, kinds[:, :2] - shares)]
    penalty = np.diag([0, _PRIOR_PENALTY, _PRIOR_PENALTY])
    (coefficients,) = fit_logistics(x, kinds[:, 2], penalty, counts[None]).coefficients
    young, male = (np.array([0, 1]) - shares[:, None]) * coefficients[1:, None]
    return expit(coefficients[0] + young[:, None] + male)


@cache
def literature_rates() -> Rates:
    return read_rates(LITERATURE)


def read_rates(path: Path) -> Rates:
    """Read the network's tables. Rows for one term are averaged, weighted by their study's size."""
    table = read_table(path, _COLUMNS)
    term_column = table.require("term", "the ultrasound tables")
    rows_of, priors, problems = defaultdict(list), {}, list[str]()
    for row in table.rows:
        name = row.cells[term_column]
        try:
            if plain_name(name).startswith("prior"):
                group = "".join(name.casefold().removeprefix("prior").replace("≤", "<=").split())
                priors[group.strip(":,_") or "all"] = _chance(table, row, "risk")
            elif term := term_named(name):
                rows_of[term].append((row, *_rates_of(table, row)))
            else:
                known = suggestion(name, map(in_words, TERMS))
                raise InputError(f"{table.where(row, term_column)}: {name!r} is no term. {known}")
        except InputError as error:
            problems += error.problems
    rates = np.full((len(TERMS), 2), np.nan)
    for place, term in enumerate(TERMS):
        try:
            rates[place] = _pooled(table, rows_of[term]) if rows_of.get(term) else np.nan
        except InputError as error:
            problems += error.problems
    if problems or not rows_of:
        raise InputError(*problems or [f"{path}: no row names a term."])
    if not priors and path != LITERATURE:
        usual = literature_rates()
        return Rates(rates, usual.risks, usual.shares)
    return Rates(rates, *_prior(path, priors))


def _cell(table: Table, row: Row, name: str) -> tuple[str, str]:
    column = table.find(name)
    text = row.cells[column] if column else ""
    return "" if is_missing(text) else text, table.where(row, column or name)


def _chance(table: Table, row: Row, name: str) -> float:
    text, where = _cell(table, row, name)
    number = small_number(text.removesuffix("%").strip())
    chance = number / 100 if number is not None and text.endswith("%") else number
    if text and (chance is None or not 0 <= chance <= 1):
        raise InputError(f"{where}: {text!r} is no probability. Write 0.25, or 25%.")
    return math.nan if chance is None else chance


def _count(table: Table, row: Row, name: str) -> float:
    text, where = _cell(table, row, name)
    whole = [
        count for mark in ".," if (count := to_number(text, mark)) is not None and count % 1 == 0
    ]
    if text and (not whole or min(whole) < 0):
        raise InputError(f"{where}: {text!r} is no count.")
    return max(whole, default=math.nan)


def _rates_of(table: Table, row: Row) -> tuple[list[float], list[float]]:
    """Return a row's probability of its term, and its number of nodules, for each class."""
    rates, totals = [], [_count(table, row, f"{side}_total") for side in _CLASSES]
    as_a_sign = 1 - _chance(table, row, "specificity"), _chance(table, row, "sensitivity")
    for side, total, stated in zip(_CLASSES, totals, as_a_sign, strict=True):
        counted = _count(table, row, f"{side}_with") / (total or math.nan)
        given = (counted, _chance(table, row, f"p_given_{side}"), stated)
        rates.append(next((rate for rate in given if not math.isnan(rate)), math.nan))
        if not rates[-1] <= 1:
            raise InputError(
                f"{table.path}, row {row.number}: give {side}_with and a {side}_total at least as "
                f"large; or p_given_{side}; or sensitivity and specificity."
            )
    return rates, totals


def _pooled(table: Table, entries: list[tuple[Row, list[float], list[float]]]) -> np.ndarray:
    rows, rates, totals = zip(*entries, strict=True)
    sizes, where = np.sum(totals, axis=1), f"{table.path}, row {rows[-1].number}"
    if len(rows) > 1 and not (sizes > 0).all():
        raise InputError(f"{where}: to be pooled, each row for this term needs both totals.")
    pooled = np.average(rates, axis=0, weights=sizes if len(rows) > 1 else None)
    # One finding must never make the diagnosis certain.
    half_a_nodule = 0.5 / (np.sum(totals, axis=0) + 1)
    pooled = np.where(pooled == 0, half_a_nodule, np.where(pooled == 1, 1 - half_a_nodule, pooled))
    if np.isnan(pooled).any():
        raise InputError(f"{where}: a probability of 0 or 1 would overrule every other finding.")
    return pooled


def _prior(path: Path, risks: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
    """Return the prior risks by age and sex, and the shares of young and of male patients.

    Age and sex each multiply the overall odds. The shares are those that give the overall risk.
    """
    allowed = ["all", *(group for pair in _PRIOR_GROUPS.values() for group in pair)]
    if "all" not in risks or not all(group in allowed and 0 < risks[group] < 1 for group in risks):
        raise InputError(
            f"{path}: a row for the prior needs a `risk` between 0 and 1. Give one for 'prior', "
            "and any of 'prior male', 'prior female', 'prior age <=45' and 'prior age >45'."
        )
    overall = risks["all"]
    pairs = np.array(
        [[risks.get(group, overall) for group in pair] for pair in _PRIOR_GROUPS.values()]
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = (overall - pairs[:, 0]) / (pairs[:, 1] - pairs[:, 0])
    young, male = logit(pairs) - logit(overall)
    is_implied = (shares > 0) & (shares < 1)
    return expit(logit(overall) + young[:, None] + male), np.where(is_implied, shares, 0.5)
