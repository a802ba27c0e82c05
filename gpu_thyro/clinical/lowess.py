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

    The axes are m (0 to 2), the sign of u, the power of v and the power of s.
    """
    expansion = np.zeros((3, 2, _POWERS, _POWERS))
    for moment, (side, sign), cubes in product(range(3), enumerate((1, -1)), range(4)):
        degree, factor = moment + 3 * cubes, comb(3, cubes) * sign**cubes
        for power in range(degree + 1):
            expansion[moment, side, power, degree - power] += factor * comb(degree, power)
    return expansion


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
    is_border = np.zeros(len(x) + 1, bool)
    is_border[limits] = is_border[[0, middle, -1]] = True
    borders = np.flatnonzero(is_border)
    terms, offsets = np.empty((_POWERS, 2, len(x))), x - x[middle]
    terms[0, 0], terms[0, 1] = 1, y
    for power in range(1, _POWERS):
        np.multiply(terms[power - 1], offsets, out=terms[power])
    pieces, origin = np.add.reduceat(terms, borders[:-1], axis=2), borders.searchsorted(middle)
    running = np.zeros((_POWERS, 2, len(borders)))
    running[..., origin + 1 :] = pieces[..., origin:].cumsum(axis=2)
    running[..., origin - 1 :: -1] = -pieces[..., origin - 1 :: -1].cumsum(axis=2)

    # The axes of `sums` are the power, plain or times y, the side of the anchor, and the anchor.
    sums = np.diff(running.take(borders.searchsorted(limits), axis=2), axis=2)
    shifts, scales = (
        np.vander(base / radii, _POWERS, increasing=True).T for base in (x[middle] - anchors, 1)
    )
    return np.einsum("mspa,pysa->mya", (_EXPANSION @ shifts) * scales, sums)
