"""Estimates with two-sided 95% intervals."""

import math
from typing import TypedDict

from scipy.special import betaincinv

TAIL = 0.025


class Estimate(TypedDict):
    """All three are NaN where the quantity is undefined."""

    estimate: float
    lower: float
    upper: float


def undefined() -> Estimate:
    return Estimate(estimate=math.nan, lower=math.nan, upper=math.nan)


def clopper_pearson(successes: int, trials: int) -> Estimate:
    """A proportion with its exact interval. None of none is undefined, not zero."""
    if trials == 0:
        return undefined()
    failures = trials - successes
    return Estimate(
        estimate=successes / trials,
        lower=float(betaincinv(successes, failures + 1, TAIL)) if successes else 0.0,
        upper=float(betaincinv(successes + 1, failures, 1 - TAIL)) if failures else 1.0,
    )
