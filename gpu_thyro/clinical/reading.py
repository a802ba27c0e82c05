"""From the sheet's columns to each sample's predictors."""

import math
from dataclasses import replace
from itertools import filterfalse
from typing import TYPE_CHECKING

import numpy as np

from gpu_thyro.clinical.settings import ClinicalSettings, is_among
from gpu_thyro.errors import Absence, InputError, counted, listing
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.modality.inputs import Problems, StudyContext, TableInputs
from gpu_thyro.study.cells import NUMBER, Column, is_limit, read_column
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.columns import MOST_LEVELS, cytology_by_sample
from gpu_thyro.study.levels import CYTOLOGY_SCALES, Scale, cytology_category, level_key
from gpu_thyro.study.table import plain_name

if TYPE_CHECKING:
    from gpu_thyro.clinical.model import ClinicalModel

_LONGEST_LEVEL = 200
_MOST_COEFFICIENTS = 300


def read_predictors(
    settings: ClinicalSettings, context: "StudyContext[ClinicalModel]", problems: Problems
) -> TableInputs:
    cohort, model, errors = context.cohort, context.model, list[str]()
    names = model.coding.predictors.tolist() if model else _names_asked(settings, cohort, errors)
    columns, notes = [], list[str]()
    for place, name in enumerate(names):
        try:
            if model:
                columns.append(_read_as_trained(cohort, model, place, notes))
            else:
                column = cohort.table.require(name, "`predictors` in [clinical]")
                is_listed = is_among(name, settings.categorical)
                columns.append(read_column(cohort, column, notes, is_categorical=is_listed))
                errors += _flaws(cohort, columns[-1], problems)
                errors += _flaws_of_curve(cohort, columns[-1], name, settings)
        except InputError as error:
            errors += error.problems
    problems.warnings += [f"[clinical] {note}" for note in notes]
    width = sum(max(len(set(predictor.keys) - {""}) - 1, 1) for predictor in columns)
    width += len(settings.splines) * (settings.knots - 2)
    if not model and width > _MOST_COEFFICIENTS:
        errors.append(f"[clinical] needs {width} coefficients; the limit is {_MOST_COEFFICIENTS}.")
    if errors:
        raise InputError(*errors)

    numbers = np.array([predictor.numbers for predictor in columns], float).T
    keys = _texts([predictor.keys for predictor in columns])
    cells = _texts([predictor.cells for predictor in columns])
    has_values = (~np.isnan(numbers) | (keys != "")).any(axis=1)
    if not has_values.any():
        lack = Absence(f"{cohort.table.path}: every cell of [clinical]'s predictors is blank.")
        raise InputError(lack)
    rows = {
        "numbers": numbers,
        "keys": keys,
        "cells": np.where((keys != "") | is_limit(cells), cells, ""),
    }
    common = {
        "predictors": np.array(names),
        "kinds": np.array([column.kind for column in columns]),
        "units": np.array([column.unit for column in columns]),
    }
    return TableInputs(
        [sample.name for sample, has in zip(cohort.samples, has_values, strict=True) if has],
        Rows.of({name: array[has_values] for name, array in rows.items()}, common),
        detail=cytology_by_sample(
            cohort, *(predictor.name for predictor in columns if predictor.kind in CYTOLOGY_SCALES)
        ),
    )


def _texts(columns: list[list[str]]) -> np.ndarray:
    """Return an array of samples by predictors, with overlong texts cut short."""
    longest = max(max(map(len, column), default=0) for column in columns)
    return np.array(columns, f"U{np.clip(longest, 1, _LONGEST_LEVEL)}").T


def _names_asked(settings: ClinicalSettings, cohort: Cohort, errors: list[str]) -> list[str]:
    if not settings.predictors:
        raise InputError(
            "[clinical] needs `predictors`, a list of the sheet's columns: "
            f"{listing(map(repr, cohort.table.columns), most=30)}."
        )
    name_of = {plain_name(name): name for name in settings.predictors}
    errors += [
        f"[clinical] {name!r} is under `{key}`, but not among the `predictors`."
        for key in ("categorical", "log", "splines")
        for name in getattr(settings, key)
        if plain_name(name) not in name_of
    ]
    for role, column in cohort.roles.items():
        if name := name_of.pop(plain_name(column), None):
            errors.append(f"[clinical] {name!r} is the {role} column, so it is no predictor.")
    return list(name_of.values())


def _read_as_trained(
    cohort: Cohort, model: "ClinicalModel", place: int, notes: list[str]
) -> Column:
    coding, count = model.coding, len(cohort.samples)
    name, kind, unit = (
        str(texts[place]) for texts in (coding.predictors, coding.kinds, coding.units)
    )
    if not model.is_kept[place] and not cohort.table.find(name):
        return Column(name, kind, unit, [np.nan] * count, [""] * count, [""] * count)
    column = cohort.table.require(name, "the clinical model")
    read = read_column(cohort, column, notes, kind=kind)
    if unit and read.unit and unit.casefold() != read.unit.casefold():
        raise InputError(
            f"{cohort.table.path}: {column!r} is in {read.unit!r}, and the model's is in {unit!r}."
        )
    (lowest, highest), is_doubtful = coding.ranges[place], read.unit and not unit
    if is_doubtful and model.is_kept[place] and not lowest <= np.nanmedian(read.numbers) <= highest:
        raise InputError(
            f"{cohort.table.path}: {column!r} is in {read.unit!r}, which seems not to be the "
            f"training sheet's unit: its values lay between {lowest:g} and {highest:g}."
        )
    if unit == "%" and not read.unit and model.is_kept[place] and highest > 1:
        _refuse_fractions(cohort, read)
    if kind in CYTOLOGY_SCALES:
        return _with_trained_spellings(read, set(coding.level_keys[coding.levels_of(place)]))
    return read


def _refuse_fractions(cohort: Cohort, column: Column) -> None:
    """Refuse a column of bare numbers up to 1, where the model was trained on percentages."""
    known = list(filterfalse(math.isnan, column.numbers))
    if 0 < (largest := max(known, default=0)) <= 1:
        raise InputError(
            f"{cohort.table.path}: the model's {column.name!r} is in '%', and {largest:g} could "
            f"mean {largest:g}% or {100 * largest:g}%. Write the column with percent signs."
        )


def _with_trained_spellings(column: Column, trained_keys: set[str]) -> Column:
    """Keep a spelling apart from its cytology category if the model has it as a level.

    A model of format 1 may have learned a coefficient for "AUS-nuclear" beside the one for III.
    """
    spelled = [level_key(cell, column.name, Scale.LEVELS) for cell in column.cells]
    # As plain levels, 1 and 0 would be taken for yes and no.
    kept = trained_keys - {"yes", "no"}
    keys = [
        plain if plain in kept else key for plain, key in zip(spelled, column.keys, strict=True)
    ]
    return replace(column, keys=keys)


def _flaws_of_curve(
    cohort: Cohort, column: Column, name: str, settings: ClinicalSettings
) -> list[str]:
    keys = [key for key in ("log", "splines") if is_among(name, getattr(settings, key))]
    if keys and column.kind != NUMBER and any(column.keys):
        return [f"[clinical] {name!r} is under `{keys[0]}`, but its column holds categories."]
    places = [place for place, number in enumerate(column.numbers) if number <= 0]
    if "log" in keys and places:
        where = cohort.table.where(cohort.samples[places[0]].rows[0], column.name)
        return [
            f"{where}: {column.cells[places[0]]!r} has no logarithm "
            f"({counted(len(places), 'such value')}). Write the detection limit, as in <0.01, or "
            f"take {name!r} out of `log`."
        ]
    return []


def _flaws(cohort: Cohort, column: Column, problems: Problems) -> list[str]:
    found = sorted(set(column.keys) - {""})
    distinct = set(filterfalse(math.isnan, column.numbers)) or found
    if len(distinct) < 2:
        problems.warnings.append(
            f"[clinical] {column.name!r} has {'one value only' if distinct else 'no values'}, "
            "so it predicts nothing."
        )
    if column.kind != NUMBER and len(found) > MOST_LEVELS:
        return [
            f"{cohort.table.path}: {column.name!r} has {len(found)} levels, and a predictor may "
            f"have {MOST_LEVELS}. Group them, or leave the column out."
        ]
    strange = sorted(
        {cell for cell in set(column.cells) if cell and not cytology_category(cell, column.kind)}
    )
    if column.kind in CYTOLOGY_SCALES and strange:
        problems.warnings.append(
            f"[clinical] {column.name!r}: {listing(map(repr, strange))} is no cytology category "
            "that gpu_thyro knows, so it is a level of its own."
        )
    return []
