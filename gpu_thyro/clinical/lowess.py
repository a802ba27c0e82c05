"""Cleveland's lowess with R's defaults and no robust steps, which rms's calibrate uses.

statsmodels has it too, but is a large dependency, and differs from R where values are tied.

On either side of its centre, the tricube weight is a polynomial. So every local line follows from
running sums of the powers of x, and a curve takes one pass over the samples.
"""

from bisect import bisect_right
from itertools import product
from math import comb

import numpy as np

_SPAN = 2 / 3
# Local fits are made this share of the range apart, and interpolated linearly in between.
_DELTA = 0.01
# R gives no weight to samples beyond this share of a window's radius.
_RIM = 0.999
_ROUNDING = 1e-12
# A line needs the weighted sums of 1, x and x squared, and the weights are of the ninth degree.
_POWERS = 12
_LEAST_RADIUS = 1e-25


def _tricube_expansion() -> np.ndarray:
    """Expand u^m (1 - |u|^3)^3 in powers of v and s, where u = v + s.

    There is a row for each power of s, and a column for each m (0 to 2), sign of u and power of v.
    """
    expansion = np.zeros((3, 2, _POWERS, _POWERS))
    for moment, (side, sign), cubes in product(range(3), enumerate((1, -1)), range(4)):
        degree, factor = moment + 3 * cubes, comb(3, cubes) * sign**cubes
        for power in range(degree + 1):
            expansion[moment, side, power, degree - power] += factor * comb(degree, power)
    return expansion.reshape(-1, _POWERS).T


_EXPANSION = _tricube_expansion()


def lowess(x: np.ndarray, y: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Return the smooth of y on the sorted risks x at the points `at`; NaN outside their range."""
    if x[0] == x[-1]:
        return np.full(len(at), np.nan)
    anchors = _anchors(x)
    near = max(2, int(_SPAN * len(x) + 1e-7))
    firsts, lasts = x[: len(x) - near + 1], x[near - 1 :]
    windows = np.searchsorted((firsts + lasts) / 2, anchors) - np.array([[0], [1]])
    windows = windows.clip(0, len(firsts) - 1)
    radii = np.maximum(anchors - firsts[windows], lasts[windows] - anchors).min(axis=0)
    radii = np.maximum(radii, _LEAST_RADIUS)

    (total, level), (centre, tilt), (spread, _) = _weighted_sums(x, y, anchors, radii)
    centre, level = centre / total, level / total
    spread = spread / total - centre**2
    has_slope = spread * radii**2 > (0.001 * (x[-1] - x[0])) ** 2
    slope = (tilt / total - centre * level) / np.where(has_slope, spread, np.inf)
    is_inside = (at > x[0] - _ROUNDING) & (at < x[-1] + _ROUNDING)
    return np.where(is_inside, np.interp(at, anchors, level - slope * centre), np.nan)


def _anchors(x: np.ndarray) -> np.ndarray:
    """Return where R fits a line: at the last value that is within a step of the one before."""
    values, step = x.data, _DELTA * float(x[-1] - x[0])
    anchor, highest = values[0], values[-1]
    anchors = [anchor]
    while anchor < highest:
        place = bisect_right(values, anchor + step)
        anchor = within if (within := values[place - 1]) > anchor else values[place]
        anchors.append(anchor)
    return np.array(anchors)


def _weighted_sums(
    x: np.ndarray, y: np.ndarray, anchors: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """Return each window's weighted sums of 1, u and u squared, both plain and times y.

    u is a sample's distance from the anchor, in radii. The result is 3 by 2 by anchors. Each window
    holds the median, so sums that run outward from there never take in a far greater term.
    """
    middle = len(x) // 2
    limits = np.searchsorted(x, anchors + _RIM * radii * np.array([[-1], [0], [1]]), "right")
    limits[0] = np.searchsorted(x, anchors - _RIM * radii)
    # As the real and imaginary parts of one number, both sums take one pass.
    terms = _powers(x - x[middle], times=1 + 1j * y)
    running = np.empty((_POWERS, len(x) + 1), complex)
    running[:, middle] = 0
    np.cumsum(terms[:, middle:], axis=1, out=running[:, middle + 1 :])
    np.cumsum(terms[:, middle - 1 :: -1], axis=1, out=running[:, middle - 1 :: -1])
    at_limits = running.take(limits, axis=1) * np.where(limits < middle, -1, 1)

    scales, shifts = _powers(np.array([1 / radii, (x[middle] - anchors) / radii])).swapaxes(0, 1)
    by_side = (at_limits[:, 1:] - at_limits[:, :-1]) * scales[:, None]
    sums = np.ascontiguousarray(by_side.T).view(float).reshape(len(anchors), -1, 2)
    factors = (shifts.T @ _EXPANSION).reshape(len(anchors), 3, -1)
    return (factors @ sums).transpose(1, 2, 0)


def _powers(base: np.ndarray, times: np.ndarray | float = 1.0) -> np.ndarray:
    """Return `times` each power of `base`, from the zeroth up, along a new first axis."""
    powers = np.empty((_POWERS, *base.shape), np.result_type(times))
    powers[0], base = times, base.astype(powers.dtype)
    for power in range(1, _POWERS):
        np.multiply(powers[power - 1], base, out=powers[power])
    return powers
