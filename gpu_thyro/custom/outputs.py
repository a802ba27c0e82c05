"""The files in a custom test's folder, and its part of the report."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gpu_thyro.custom import fitting
from gpu_thyro.custom.evidence import evidence
from gpu_thyro.custom.model import CustomModel
from gpu_thyro.custom.settings import CustomSettings
from gpu_thyro.custom.values import Values
from gpu_thyro.custom.wording import NEGATIVE, POSITIVE
from gpu_thyro.errors import counted, listing
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import MOST_SVM_ROWS_PER_CLASS
from gpu_thyro.learn.scorers import Linear, RadialSvm, Trees
from gpu_thyro.modality.evidence import rows_by_model
from gpu_thyro.modality.panels import (
    Caution,
    Evidence,
    Listing,
    Method,
    Output,
    Quality,
    as_headings,
)
from gpu_thyro.modality.results import CsvFile, Result, Scoring
from gpu_thyro.stats.disclosure import LEAST_PATIENTS

_MOST_LISTED, _MOST_IN_A_LINE = 15, 3
_MOST_LEVELS_LISTED = 40
_CLASSIFIERS = {
    "logistic": "ridge logistic regression",
    "svm": "a radial SVM",
    "forest": "a random forest",
}
_KINDS = {Linear: "logistic", RadialSvm: "svm", Trees: "forest"}


def outputs(settings: CustomSettings, result: Result[Rows, CustomModel]) -> Iterator[Output]:
    values = Values.of(result.data.extracts)
    features, levels = _features(values, result.data.names), _levels(values)
    yield CsvFile("features.csv", features.reset_index())
    yield CsvFile("qc.csv", _quality(values))
    if len(levels):
        yield CsvFile("levels.csv", levels)
    if (scoring := result.scoring) is None:
        return

    if len(levels):
        caption = "Spellings that were taken for one result."
        if len(levels) > _MOST_LEVELS_LISTED:
            caption += " The rest are in levels.csv."
        shown = as_headings(levels.head(_MOST_LEVELS_LISTED))
        yield Quality(Listing("How results were read", caption, shown))
    yield from _model_outputs(scoring)
    yield _evidence(result.data, scoring)
    if scoring.fold_models:
        yield from _rare_levels(scoring.locked, result.training.extracts)
    yield _method(settings, values, scoring)


def _level_name(key: str) -> str:
    return {POSITIVE: "positive", NEGATIVE: "negative"}.get(key, key)


def _features(values: Values, samples: list[str]) -> pd.DataFrame:
    index, names = pd.Index(samples, name="sample"), values.names.tolist()
    levels = [list(map(_level_name, keys)) for keys in values.keys.tolist()]
    numbers = pd.DataFrame(values.numbers, index, names[: values.measured])
    return numbers.join(pd.DataFrame(levels, index, names[values.measured :]))


def _quality(values: Values) -> pd.DataFrame:
    numbers, known = pd.DataFrame(values.numbers), values.is_known.sum(axis=0)
    table = {
        "column": values.names,
        "read_as": np.where(np.arange(len(known)) < values.measured, "number", "levels"),
        "unit": values.units,
        "known": known,
        "blank": len(values) - known,
    }
    return pd.DataFrame(table).assign(least=numbers.min(), greatest=numbers.max())


def _levels(values: Values) -> pd.DataFrame:
    rows = [
        (
            name,
            _level_name(key),
            int((keys == key).sum()),
            listing(sorted(set(cells[keys == key])), 10),
        )
        for name, keys, cells in zip(
            values.names[values.measured :].tolist(), values.keys.T, values.cells.T, strict=True
        )
        for key in sorted(set(keys.tolist()) - {""})
    ]
    return pd.DataFrame(rows, columns=["column", "read_as", "nodules", "written_as"])


def _kind(model: CustomModel) -> str:
    return _CLASSIFIERS[_KINDS[type(model.risk.classifier.scorer)]]


def _model_outputs(scoring: Scoring[CustomModel]) -> Iterator[Output]:
    model, folds = scoring.locked, scoring.fold_models
    order = model.heaviest_first
    table = pd.DataFrame({"column": model.coding.names[order], "weight": model.weights[order]})
    caption = (
        f"It is {_kind(model)} on {counted(len(order), 'column')}. A weight is how far one "
        "standard deviation of a column typically moves the log-odds."
    )
    if folds:
        leaders = Counter(
            name for fold in folds for name in fold.coding.names[fold.heaviest_first[:_MOST_LISTED]]
        )
        table["share_of_folds"] = [leaders[name] / len(folds) for name in table["column"]]
        chosen = (f"{kind} in {count}" for kind, count in Counter(map(_kind, folds)).most_common())
        caption += (
            f" Each of {counted(len(folds), 'fold')} chose for itself: {listing(chosen)}. The "
            f"share is of the folds that had the column among their first {_MOST_LISTED}. Folds "
            "overlap, so a high share means little unless the test itself beats chance."
        )
    yield CsvFile("weights.csv", table)
    if len(order) > 1:
        shown = as_headings(table.head(_MOST_LISTED).round(2))
        yield Listing("The locked model's columns", caption, shown)
    elif not model.coding.measured:
        keys = model.coding.level_keys.tolist()
        risks = model.risk.sample_calibration.probability(
            model.risk.classifier.score(np.eye(len(keys)))
        )
        by_level = {
            "Result": list(map(_level_name, keys)),
            "Risk": [f"{risk:.0%}" for risk in risks],
        }
        caption = "They are calibrated on held-out patients, at the training cohort's prevalence."
        yield Listing("The locked model's risks", caption, pd.DataFrame(by_level))


def _evidence(data: Dataset[Rows], scoring: Scoring[CustomModel]) -> Evidence:
    """Explain each call, under the first model that scored its sample."""
    lines, called = (
        dict[str, str](),
        data.take(np.flatnonzero(data.samples.index.isin(scoring.risks.index))),
    )
    for model, rows in rows_by_model(called.names, scoring.models_of):
        some = called.take(rows)
        for name, shown in zip(
            some.names, evidence(model, some.extracts, _MOST_IN_A_LINE), strict=True
        ):
            lines[name] = ", ".join(
                f"{finding.text} ({finding.effect})" for finding in shown.findings if finding.effect
            )
    return Evidence(lines)


def _rare_levels(model: CustomModel, training: Rows) -> Iterator[Caution]:
    values = model.read(training)
    is_unnamed = model.score(values).is_unnamed
    if is_unnamed.any():
        yield Caution(
            f"{counted(int(is_unnamed.any(axis=1).sum()), 'training nodule')} with a level of "
            f"{listing(map(repr, values.names[is_unnamed.any(axis=0)].tolist()))} that fewer than "
            f"{LEAST_PATIENTS} patients have. It counts as blank, and is a no-call where it could "
            "matter. levels.csv shows how each cell was read."
        )


def _method(settings: CustomSettings, values: Values, scoring: Scoring[CustomModel]) -> Method:
    sentences = ["A nodule with no result in any column counted as not tested."]
    if values.measured:
        sentences.append(
            "Numbers were centred on the training median, which also filled in blanks, transformed "
            "by the inverse hyperbolic sine, and standardised."
        )
    if len(values.names) > values.measured:
        sentences.append(
            f"Levels were coded as indicators; one that fewer than {LEAST_PATIENTS} training "
            "patients had counted as blank, unless it was positive or negative."
        )
    if scoring.fold_models and len(values.names) > fitting.MOST_COLUMNS_UNSELECTED:
        sentences.append(
            f"The {len(values.names):,} columns were ranked by partial least squares, and inner "
            f"folds kept the best {listing(fitting.SUBSET_SIZES)} or all."
        )
    if len(offered := fitting.classifiers_for(settings, values)) > 1 and scoring.fold_models:
        kinds = (_CLASSIFIERS[name] for name in offered)
        sentences.append(f"Inner folds chose the classifier by log loss, among: {listing(kinds)}.")
        if "svm" in offered and len(values) > MOST_SVM_ROWS_PER_CLASS:
            sentences.append(
                f"Without cuML, an SVM learned from at most {MOST_SVM_ROWS_PER_CLASS} nodules of "
                "each class."
            )
    locked = scoring.locked
    sentences.append(
        f"The locked model was {_kind(locked)} on {counted(len(locked.weights), 'column')}, "
        "calibrated by a sigmoid."
    )
    return Method(" ".join(sentences))
