"""Learning a coding from the training samples: each predictor's range, curve or levels."""

import numpy as np

from gpu_thyro.clinical.coding import Coding, Joined, Values
from gpu_thyro.clinical.curves import Curve, place_knots
from gpu_thyro.clinical.pooling import pooled_levels
from gpu_thyro.clinical.settings import ClinicalSettings, is_among
from gpu_thyro.stats.disclosure import (
    coarse_positive_range,
    coarse_quantiles,
    coarse_range,
    first_few,
    patients_where,
)
from gpu_thyro.study.cells import NUMBER
from gpu_thyro.study.levels import name_levels

_PLAIN = ClinicalSettings()


def learn_coding(
    values: Values, settings: ClinicalSettings = _PLAIN, patients: np.ndarray | None = None
) -> Coding:
    """Given the `patients`, ranges and knots are rounded, and rare levels may be pooled.

    Without them the coding is exact, as in rms.
    """
    ranges, is_known = np.zeros((len(values.kinds), 2)), ~values.is_unknown
    owners, keys, names = list[int](), list[str](), list[str]()
    curves, joined = list[Curve](), list[Joined]()
    for place, (name, kind) in enumerate(zip(values.predictors, values.kinds, strict=True)):
        known = is_known[:, place]
        if kind != NUMBER:
            found = name_levels(values.cells[known, place].tolist(), name, kind)
            levels = [(level, [key]) for key, level in found.items()]
            if patients is not None and settings.pools:
                having = {
                    key: first_few(patients_where(values.has(place, key), patients))
                    for key in found
                }
                levels = list(pooled_levels(found, having, kind).items())
            for level, (key, *others) in levels:
                owners.append(place)
                keys.append(key)
                names.append(level)
                joined += [Joined(place, other, into=key) for other in others]
        elif len(numbers := values.numbers[known, place]) and numbers.min() < numbers.max():
            curve = _curve(place, name, numbers, settings, is_exact=patients is None)
            rounded = coarse_positive_range if curve and curve.is_logged else coarse_range
            exact = numbers.min(), numbers.max()
            ranges[place] = exact if patients is None else rounded(numbers, patients[known])
            curves += [curve] if curve else []
    return Coding(
        values.predictors,
        values.kinds,
        values.units,
        ranges,
        level_owners=np.array(owners, int),
        level_keys=np.array(keys, str),
        level_names=np.array(names, str),
        curves=tuple(curves),
        joined=tuple(joined),
    )


def _curve(
    place: int, name: str, numbers: np.ndarray, settings: ClinicalSettings, *, is_exact: bool
) -> Curve | None:
    is_logged, knots = is_among(name, settings.log), np.empty(0)
    if is_among(name, settings.splines):
        knots = place_knots(np.log(numbers) if is_logged else numbers, settings.knots)
    if len(knots) and not is_exact:
        knots = coarse_quantiles(knots)
    return Curve(place, is_logged, knots) if is_logged or len(knots) else None
