"""Cleveland's lowess with R's defaults and no robust steps, which rms's calibrate uses.

statsmodels has it too, but is a large dependency, and differs from R where values are tied.
"""

import numpy as np

_SPAN = 2 / 3
# Fits are made this share of the range apart, with straight lines between.
_DELTA = 0.01
_ROUNDING = 1e-12


def lowess(x: np.ndarray, y: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The smooth of y on x. NaN outside the range of x."""
    values, place, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(values) < 2:
        return np.full(len(at), np.nan)
    sums, ordered, width = np.bincount(place, y), np.sort(x), values[-1] - values[0]
    reach = (np.searchsorted(values, values + _DELTA * width, "right") - 1).tolist()
    steps = [0]
    while steps[-1] < len(values) - 1:
        steps.append(max(steps[-1] + 1, reach[steps[-1]]))
    anchors = values[steps]

    near = max(2, int(_SPAN * len(x) + 1e-7))
    firsts, lasts = ordered[: len(x) - near + 1], ordered[near - 1 :]
    windows = np.searchsorted((firsts + lasts) / 2, anchors) - np.array([[0], [1]])
    windows = windows.clip(0, len(firsts) - 1)
    radii = np.maximum(anchors - firsts[windows], lasts[windows] - anchors).min(axis=0)

    offsets = values - anchors[:, None]
    shares = np.minimum(np.abs(offsets) / np.maximum(radii, 1e-300)[:, None], 1)
    weights = 1 - shares * shares * shares
    weights *= weights * weights
    weights[shares <= 0.001], weights[shares > 0.999] = 1, 0
    weights /= (weights @ counts)[:, None]
    moments = weights * offsets
    centre, level = moments @ counts, weights @ sums
    spread = (moments * offsets) @ counts - centre**2
    has_slope = spread > (0.001 * width) ** 2
    slope = (moments @ sums - centre * level) / np.where(has_slope, spread, np.inf)
    is_inside = (at > values[0] - _ROUNDING) & (at < values[-1] + _ROUNDING)
    return np.where(is_inside, np.interp(at, anchors, level - slope * centre), np.nan)
