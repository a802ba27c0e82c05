"""One line for each nodule in the report, which says which of its values made its risk."""

import math
from collections import defaultdict

import numpy as np

from gpu_thyro.clinical.coding import Values
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.clinical.points import Points
from gpu_thyro.errors import counted
from gpu_thyro.modality.panels import Evidence
from gpu_thyro.modality.results import Scoring

_PREDICTORS_NAMED = 5
_LEAST_SHIFT = 0.1


def explanations(samples: list[str], values: Values, scoring: Scoring[ClinicalModel]) -> Evidence:
    """Only the locked model's points agree with the nomogram, so a fold's model gives none."""
    points = Points.of(scoring.locked).of_samples(values).tolist()
    shifts = np.where(values.is_unknown, 0, _held_out_shifts(samples, values, scoring)).tolist()
    called, by_sample = set(scoring.risks.index.tolist()), {}
    for row, (sample, *stated) in enumerate(zip(samples, *_in_words(values), strict=True)):
        if sample not in called:
            continue
        if scoring.models_of[sample][0] is scoring.locked:
            by_sample[sample] = _in_points(stated, points[row])
        else:
            by_sample[sample] = _in_directions(stated, shifts[row])
    return Evidence(by_sample)


def _in_words(values: Values) -> list[list[str]]:
    """Return, for each predictor, its name with each sample's value."""
    columns = values.predictors.tolist(), values.numbers.T.tolist(), values.cells.T.tolist()
    return [
        [
            f"{name} {cell or ('not given' if math.isnan(number) else format(number, 'g'))}"
            for number, cell in zip(numbers, cells, strict=True)
        ]
        for name, numbers, cells in zip(*columns, strict=True)
    ]


def _held_out_shifts(
    samples: list[str], values: Values, scoring: Scoring[ClinicalModel]
) -> np.ndarray:
    """How far each value moves the log-odds from the cohort's mean, in the sample's own folds."""
    rows_of, counts = defaultdict(list), np.ones((len(samples), 1))
    for row, sample in enumerate(samples):
        counts[row] = len(scoring.models_of[sample]) or 1
        for model in scoring.models_of[sample]:
            rows_of[id(model)].append(row)
    shifts = np.zeros(values.numbers.shape)
    for model in scoring.fold_models:
        effects, rows = model.score(values).effects, rows_of[id(model)]
        shifts[rows] += effects[rows] - effects.mean(axis=0)
    return shifts / counts


def _in_points(stated: list[str], points: list[float]) -> str:
    most = [place for place, value in enumerate(points) if value >= 0.5]
    most.sort(key=points.__getitem__, reverse=True)
    named = [f"{stated[place]}: {points[place]:.0f}" for place in most[:_PREDICTORS_NAMED]]
    if rest := most[_PREDICTORS_NAMED:]:
        named.append(f"{counted(len(rest), 'other')}: {sum(points[place] for place in rest):.0f}")
    total = f"{counted(round(sum(points)), 'point')} on the nomogram"
    return f"{total} ({'; '.join(named)})" if named else total


def _in_directions(stated: list[str], shifts: list[float]) -> str:
    largest = sorted(range(len(shifts)), key=lambda place: -abs(shifts[place]))[:_PREDICTORS_NAMED]
    sentences = []
    for verb, sign in (("Raised", 1), ("Lowered", -1)):
        if named := [stated[place] for place in largest if sign * shifts[place] >= _LEAST_SHIFT]:
            sentences.append(f"{verb} by {'; '.join(named)}.")
    return " ".join(sentences)
