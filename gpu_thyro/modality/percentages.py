"""Risks and thresholds as percentages, rounded so that a call never seems to contradict them."""

import math
from functools import lru_cache

_MOST_DECIMALS = 6


def threshold_percent(threshold: float) -> str:
    """Three significant digits of the distance from 0% or 100%, as in `66.5%` or `5.25%`."""
    return _written(100 * threshold, _decimals(threshold))


def risk_percent(risk: float, threshold: float) -> str:
    """A whole percentage, unless that would seem to lie on the other side of the threshold.

    It then has the threshold's own digits, and is rounded towards its side.
    """
    (shown, decimals), whole, is_positive = (
        _as_shown(threshold),
        round(100 * risk),
        risk >= threshold,
    )
    if whole == 0 and shown >= 1:
        return "<1%"
    if whole == 100 and shown <= 99:
        return ">99%"
    if 0 < whole < 100 and (whole >= shown) == is_positive:
        return f"{whole}%"
    exact, step = round(100 * risk, decimals), 10.0**-decimals
    return _written(exact if is_positive else max(0, min(exact, shown - step)), decimals)


@lru_cache(1 << 12)
def _as_shown(threshold: float) -> tuple[float, int]:
    decimals = _decimals(threshold)
    return round(100 * threshold, decimals), decimals


def _decimals(threshold: float) -> int:
    distance = 100 * min(threshold, 1 - threshold)
    return min(2 - math.floor(math.log10(distance)), _MOST_DECIMALS) if distance > 0 else 1


def _written(percent: float, decimals: int) -> str:
    return f"{percent:.{decimals}f}".rstrip("0").rstrip(".") + "%"
