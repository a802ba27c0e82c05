"""Taking out of a fitted nomogram what it knows of single patients and can predict without."""

from dataclasses import replace

import numpy as np

from gpu_thyro.clinical.blanks import Moments
from gpu_thyro.clinical.coding import Coding, Values
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.stats.disclosure import is_rare, patients_where
from gpu_thyro.study.cells import NUMBER


def shareable(model: ClinicalModel, values: Values, patients: np.ndarray) -> ClinicalModel:
    """Return a model that reveals no few patients' values, and gives complete rows the same risks.

    A predictor that is not kept loses its range and curve, and its levels if any of them is rare.
    """
    coding = model.coding
    has_rare = np.zeros(len(coding.kinds), bool)
    has_rare[coding.level_owners[rare_levels(coding, values, patients)]] = True
    is_forgotten = ~model.is_kept & ((coding.kinds == NUMBER) | has_rare)
    stays = ~is_forgotten[coding.level_owners]
    smaller = replace(
        coding,
        ranges=np.where(is_forgotten[:, None], 0, coding.ranges),
        level_owners=coding.level_owners[stays],
        # Going through lists keeps the string dtype's width independent of forgotten levels.
        level_keys=np.array(coding.level_keys[stays].tolist(), str),
        level_names=np.array(coding.level_names[stays].tolist(), str),
        curves=tuple(curve for curve in coding.curves if not is_forgotten[curve.predictor]),
        joined=tuple(level for level in coding.joined if not is_forgotten[level.predictor]),
    )
    return replace(
        model,
        coding=smaller,
        slopes=model.slopes[~is_forgotten[coding.owners]],
        moments=_shareable_moments(model, values, patients, has_rare),
    )


def _shareable_moments(
    model: ClinicalModel, values: Values, patients: np.ndarray, has_rare: np.ndarray
) -> Moments:
    """Make each predictor that varies in only a few patients independent of the others.

    Its cross-products with the other predictors would be those patients' own values.
    """
    assert model.moments
    coding, owners = model.coding, model.coding.owners[model.is_kept[model.coding.owners]]
    centres, scales = model.moments.centres.copy(), model.moments.scales.copy()
    is_thin = has_rare[owners]
    for place in np.flatnonzero(model.is_kept & (coding.kinds == NUMBER)).tolist():
        numbers = values.numbers[:, place]
        known = ~np.isnan(numbers)
        distinct, counts = np.unique(numbers[known], return_counts=True)
        is_usual = numbers == (usual := distinct[counts.argmax()])
        if is_rare(patients_where(known & ~is_usual, patients)):
            centre = coding.ranges[place].mean() if is_rare(patients[is_usual]) else usual
            columns = owners == place
            centres[columns] = coding.curve(place).basis(np.array([centre]))[0]
            scales[columns], is_thin[columns] = 1, True
    if not is_thin.any():
        return model.moments
    precision, rest = np.eye(len(owners)), np.ix_(~is_thin, ~is_thin)
    precision[rest] = np.linalg.inv(np.linalg.inv(model.moments.precision)[rest])
    return Moments(centres, scales, precision)


def rare_levels(coding: Coding, values: Values, patients: np.ndarray) -> np.ndarray:
    """Whether each of the coding's levels is one that only a few patients have."""
    found = coding.levels(values)
    return np.array(
        [
            is_rare(patients_where(found[:, place] == level, patients))
            for level, place in enumerate(coding.level_owners)
        ],
        bool,
    )
