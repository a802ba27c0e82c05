"""The area under the ROC curve, with an interval that respects who the samples came from."""

import numpy as np
from scipy.special import ndtri

from gpu_thyro.stats.intervals import TAIL, Estimate, undefined

_BOOTSTRAPS = 2000


def auc(outcomes: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative, with ties counting a half."""
    positives, negatives = scores[outcomes == 1], scores[outcomes == 0]
    if not len(positives) or not len(negatives):
        return np.nan
    return float(_placements(positives, among=negatives).mean())


def auc_interval(outcomes: np.ndarray, scores: np.ndarray, patients: np.ndarray) -> Estimate:
    """DeLong's interval, or a bootstrap over patients where some have several samples."""
    area = auc(outcomes, scores)
    if np.isnan(area):
        return undefined()
    fewest = min(len(set(patients[outcomes == outcome])) for outcome in (0, 1))
    if area in (0.0, 1.0):
        # Both methods would claim certainty here. But `fewest` disjoint pairs are independent,
        # and all fall the same way with probability AUC ** fewest, which bounds the AUC exactly.
        bound = TAIL ** (1 / fewest)
        lower, upper = (bound, 1.0) if area else (0.0, 1 - bound)
    elif fewest < 2:
        lower, upper = 0.0, 1.0
    elif len(set(patients)) < len(patients):
        lower, upper = _patient_bootstrap(outcomes, scores, patients)
    else:
        lower, upper = _delong(outcomes, scores, area)
    return Estimate(estimate=area, lower=lower, upper=upper)


def _placements(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    ordered = np.sort(among)
    below = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return below / (2 * len(among))


def _delong(outcomes: np.ndarray, scores: np.ndarray, area: float) -> tuple[float, float]:
    positives, negatives = scores[outcomes == 1], scores[outcomes == 0]
    variance = sum(
        _placements(own, among=other).var(ddof=1) / len(own)
        for own, other in ((positives, negatives), (negatives, positives))
    )
    margin = float(ndtri(1 - TAIL) * np.sqrt(variance))
    return max(0.0, area - margin), min(1.0, area + margin)


def _patient_bootstrap(
    outcomes: np.ndarray, scores: np.ndarray, patients: np.ndarray
) -> tuple[float, float]:
    names, owner = np.unique(patients, return_inverse=True)
    rng = np.random.default_rng(0)
    areas = []
    for _ in range(_BOOTSTRAPS):
        copies = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))[owner]
        areas.append(auc(np.repeat(outcomes, copies), np.repeat(scores, copies)))
    lower, upper = np.nanquantile(areas, [TAIL, 1 - TAIL])
    return float(lower), float(upper)
