"""Coarsening what a shared model says of its cohort, so that it singles no patient out."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

LEAST_PATIENTS = 5
"""A level, a count or an extreme is rare if fewer patients than this have it."""

_MOST_STEPS = 10


def is_rare(patients: Iterable[object]) -> bool:
    """Whether these are too few. A patient with several samples counts once."""
    return len(first_few(patients)) < LEAST_PATIENTS


def first_few(patients: Iterable[object]) -> set[object]:
    """Return the different patients, but no more of them than it takes not to be rare."""
    seen = set()
    for patient in patients:
        seen.add(patient)
        if len(seen) == LEAST_PATIENTS:
            break
    return seen


def patients_where(is_so: np.ndarray, patients: np.ndarray) -> Iterator[object]:
    """Yield `patients[is_so]` one by one, since the first few usually settle a question."""
    return (patients[row] for row in np.flatnonzero(is_so))


def coarse_count(count: int) -> int:
    """The nearest multiple of five. Exact counts would give a rare one away by subtraction."""
    return LEAST_PATIENTS * round(count / LEAST_PATIENTS)


def second_digit(number: float) -> float:
    """The place value of a positive number's second significant digit."""
    return 10.0 ** (math.floor(math.log10(number)) - 1)


def coarse_range(
    values: np.ndarray, patients: np.ndarray, step: float | None = None
) -> tuple[float, float]:
    """The least and greatest value, each rounded outward to `step` unless many patients share it.

    By default the step is a round number near a tenth of the range, so the values must then vary.
    """
    lowest, highest = float(values.min()), float(values.max())
    step = step or _round_step((highest - lowest) / _MOST_STEPS)
    if is_rare(patients[values == lowest]):
        lowest = _rounded_down(lowest, step)
    if is_rare(patients[values == highest]):
        highest = 0.0 - _rounded_down(-highest, step)
    return lowest, highest


def coarse_positive_range(values: np.ndarray, patients: np.ndarray) -> tuple[float, float]:
    """The `coarse_range` of positive values, with a lower limit that still has a logarithm."""
    (lowest, highest), least = coarse_range(values, patients), float(values.min())
    return lowest or _rounded_down(least, 10 * second_digit(least)), highest


def coarse_quantiles(quantiles: np.ndarray) -> np.ndarray:
    """Rising quantiles, which may be patients' own values, to about a tenth of their least gap."""
    step = _round_step(np.diff(quantiles).min() / _MOST_STEPS)
    return np.array([float(f"{round(value / step) * step:.15g}") for value in quantiles.tolist()])


def coarse_setting(values: np.ndarray, patients: np.ndarray) -> tuple[float, float]:
    """The `coarse_range` of an instrument's positive setting to two digits, or NaN if unknown."""
    is_known = values > 0
    if not is_known.any():
        return math.nan, math.nan
    return coarse_range(values[is_known], patients[is_known], second_digit(values[is_known].min()))


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= least)


def _rounded_down(number: float, step: float) -> float:
    # Printing takes off the noise of binary fractions, which must never move a limit inward.
    return min(float(f"{math.floor(number / step) * step:.15g}"), number)
