"""The area under the ROC curve, with an interval that respects who the samples came from."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from gpu_thyro.stats.intervals import TAIL, Estimate, Z, undefined, wald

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


def paired_auc_test(
    outcomes: np.ndarray, first: np.ndarray, second: np.ndarray, patients: np.ndarray
) -> dict[str, Any]:
    """DeLong's test of two scores' AUCs on the same samples.

    Where patients have several samples it is Obuchowski's form, which sums each patient's terms.
    With one sample each, the two are the same.
    """
    difference = auc(outcomes, first) - auc(outcomes, second)
    names, owner = np.unique(patients, return_inverse=True)
    counts = [len(set(patients[outcomes == outcome])) for outcome in (0, 1)]
    if min(counts) < 2:
        return {"difference": wald(difference, np.nan), "p_value": np.nan}
    sums = []
    for outcome, sign in enumerate((-1, 1)):
        own = outcomes == outcome
        one, other = (_placements(scores[own], among=scores[~own]) for scores in (first, second))
        terms = (sign * (one - other) - difference) / own.sum()
        sums.append(np.bincount(owner[own], terms, len(names)))
    variance = sum(own @ own * count / (count - 1) for own, count in zip(sums, counts, strict=True))
    variance += 2 * sums[0] @ sums[1] * len(names) / (len(names) - 1)
    if variance < 1e-20:
        return {"difference": wald(difference, np.nan), "p_value": np.nan if difference else 1.0}
    p_value = float(2 * ndtr(-abs(difference) / np.sqrt(variance)))
    return {"difference": wald(difference, float(variance)), "p_value": p_value}


def paired_row(
    outcomes: np.ndarray, first: np.ndarray, second: np.ndarray, patients: np.ndarray
) -> dict[str, float]:
    """The paired test with both AUCs, as a row of a table."""
    test = paired_auc_test(outcomes, first, second, patients)
    difference = test["difference"]
    return {
        "nodules": len(outcomes),
        "first_auc": auc(outcomes, first),
        "second_auc": auc(outcomes, second),
        "difference": difference["estimate"],
        "lower": difference["lower"],
        "upper": difference["upper"],
        "p_value": test["p_value"],
    }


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
    margin = Z * float(np.sqrt(variance))
    return max(0.0, area - margin), min(1.0, area + margin)


def _patient_bootstrap(
    outcomes: np.ndarray, scores: np.ndarray, patients: np.ndarray
) -> tuple[float, float]:
    names, owner = np.unique(patients, return_inverse=True)
    rng = np.random.default_rng(0)
    values, rank = np.unique(scores, return_inverse=True)
    areas = np.full(_BOOTSTRAPS, np.nan)
    for number in range(_BOOTSTRAPS):
        copies = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))[owner]
        areas[number] = _auc_of_ranks(outcomes, rank, copies, len(values))
    lower, upper = np.nanquantile(areas, [TAIL, 1 - TAIL])
    return float(lower), float(upper)


def _auc_of_ranks(outcomes: np.ndarray, rank: np.ndarray, copies: np.ndarray, ranks: int) -> float:
    """The AUC with each row counted `copies` times. Equal scores share a `rank`."""
    positives = np.bincount(rank, copies * outcomes, ranks)
    negatives = np.bincount(rank, copies, ranks) - positives
    pairs = positives.sum() * negatives.sum()
    return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else np.nan


def weighted_aucs(outcomes: np.ndarray, scores: np.ndarray, *copies: np.ndarray) -> np.ndarray:
    """For each of `copies`, and each row of `scores` with that row's copies."""
    order = np.argsort(scores, axis=1)
    ordered, is_positive = np.take_along_axis(scores, order, axis=1), outcomes[order]
    # Tied scores share a rank, and ranks run on from row to row.
    is_new = np.c_[np.ones(len(scores), bool), ordered[:, 1:] != ordered[:, :-1]]
    firsts, row_starts = np.flatnonzero(is_new), np.r_[0, is_new.sum(axis=1).cumsum()[:-1]]
    areas = []
    for own in (np.take_along_axis(own, order, axis=1).astype(float) for own in copies):
        positives = np.add.reduceat((own * is_positive).ravel(), firsts)
        negatives = np.add.reduceat(own.ravel(), firsts) - positives
        some, others = (np.add.reduceat(side, row_starts) for side in (positives, negatives))
        wins = np.add.reduceat(positives * (negatives.cumsum() - negatives / 2), row_starts)
        with np.errstate(invalid="ignore"):
            areas.append((wins - some * (others.cumsum() - others)) / (some * others))
    return np.array(areas)
