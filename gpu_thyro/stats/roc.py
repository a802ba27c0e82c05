"""The area under the ROC curve, its 95% CI, and the difference between two of them.

A cancer is compared with a benign nodule only when one model scored both. Pooling the risks of
several folds' models would bias the AUC downward, since each model leans against the class that
was held out from it. Where the label follows a batch, pairs are also kept within a batch.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from gpu_thyro.stats.intervals import TAIL, Estimate, Z, undefined
from gpu_thyro.stats.roots import root_between

_NEARLY = 1e-12
_RANKING_COLUMNS = ("outcome", "patient", "fold", "batch")


class Ranking(NamedTuple):
    """Scores to be judged. A nodule has one row for each repeat of a cross-validation."""

    outcomes: np.ndarray
    scores: np.ndarray
    """NaN is a no-call, which is in no pair."""
    patients: np.ndarray
    folds: np.ndarray | None = None
    """Which model gave each score. None means that one model gave them all."""
    batches: np.ndarray | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, column: str = "probability") -> Self:
        """From a table with `outcome` and `patient`, and perhaps `fold` and `batch`."""
        folds, batches = (
            pd.factorize(_plain(table[key]))[0] if key in table else None
            for key in ("fold", "batch")
        )
        outcomes, scores = table["outcome"].to_numpy(int), table[column].to_numpy(float)
        return cls(outcomes, scores, _plain(table["patient"]), folds, batches)


class _Pairs:
    """For each called row, how it fares against the other class's rows in its fold and batch."""

    def __init__(self, ranking: Ranking) -> None:
        called = ~np.isnan(ranking.scores)
        folds, self.batches = (
            pd.factorize(levels[called])[0] if levels is not None else np.zeros(called.sum(), int)
            for levels in (ranking.folds, ranking.batches)
        )
        self.is_cross_validated = bool(folds.any())
        self.called, self.is_positive = called, ranking.outcomes[called] == 1
        self.groups = pd.factorize(folds * len(folds) + self.batches)[0]
        self.below, self.tied, self.rivals = _standings(
            self.is_positive, ranking.scores[called], self.groups
        )
        self.count = int(self.rivals[self.is_positive].sum())
        beaten = self.below + self.tied / 2
        self.in_order = np.where(self.is_positive, beaten, self.rivals - beaten)
        self.area = self.in_order[self.is_positive].sum() / self.count if self.count else np.nan

    def influence(self, patient_of: np.ndarray, patients: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each patient's share in the AUC's error, and whether the patient is in a pair.

        Both have a column for the patient as a negative, and one as a positive. `patient_of`
        numbers the patient of each of the ranking's rows.
        """
        cells = 2 * patient_of[self.called] + self.is_positive
        terms = (self.in_order - self.area * self.rivals) / self.count
        shares, pairs = (np.bincount(cells, each, 2 * patients) for each in (terms, self.rivals))
        return shares.reshape(-1, 2), pairs.reshape(-1, 2) > 0


def _standings(is_positive: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Count the other class's rows in each row's group: those below it, those tied, and all."""
    order = np.argsort(scores)
    # NumPy sorts small integers in linear time.
    order = order[
        np.argsort(groups[order].astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")
    ]
    starts_group, starts_tie = np.ones((2, len(order) + 1), bool)
    starts_group[1:-1] = np.diff(groups[order]) != 0
    starts_tie[1:-1] = starts_group[1:-1] | (scores[order[1:]] != scores[order[:-1]])
    is_positive, positives_before = is_positive[order], np.r_[0, is_positive[order].cumsum()]

    def rivals_before_ends(starts: np.ndarray) -> list[np.ndarray]:
        """For each sorted row, how many of the other class precede its run's start and its end."""
        borders = np.flatnonzero(starts)
        ends = (places.repeat(np.diff(borders)) for places in (borders[:-1], borders[1:]))
        counts = ((end, positives_before[end]) for end in ends)
        return [np.where(is_positive, end - positives, positives) for end, positives in counts]

    (first, last), (left, right) = map(rivals_before_ends, (starts_group, starts_tie))
    standings = np.empty((3, len(order)), int)
    for standing, ordered in zip(
        standings, (left - first, right - left, last - first), strict=True
    ):
        standing[order] = ordered
    return standings


def auc(outcomes: np.ndarray, scores: np.ndarray) -> float:
    """Return the probability that a positive outscores a negative, with ties counting a half."""
    positives, negatives = scores[outcomes == 1], np.sort(scores[outcomes == 0])
    if not len(positives) or not len(negatives):
        return np.nan
    below = sum(np.searchsorted(negatives, positives, side) for side in ("left", "right"))
    return float(np.mean(below / (2 * len(negatives))))


def auc_of(ranking: Ranking) -> float:
    """Return the share of pairs in the right order, or NaN if there is no pair."""
    return float(_Pairs(ranking).area)


def auc_interval(
    outcomes: np.ndarray,
    scores: np.ndarray,
    patients: np.ndarray,
    folds: np.ndarray | None = None,
    batches: np.ndarray | None = None,
) -> Estimate:
    """Return the AUC of a `Ranking` with a 95% score interval (Newcombe, 2006, method 5).

    The variance is worked out for the pairs that were really compared, with a patient's nodules
    counting as one. In cross-validation every patient also trains the models that score the others,
    which about doubles the variance, so the variance of all pairs across folds is added.
    """
    pairs = _Pairs(Ranking(outcomes, scores, patients, folds, batches))
    if not pairs.count:
        return undefined()
    area, patient_of = float(pairs.area), pd.factorize(patients[pairs.called])[0]
    same, sharing = _overlaps(pairs.is_positive, patient_of, pairs.groups)
    if pairs.is_cross_validated:
        across_folds = _overlaps(pairs.is_positive, patient_of, pairs.batches)
        same, sharing = same + across_folds[0], sharing + across_folds[1]

    def excess(true: float) -> float:
        correlation = ((1 - true) / (2 - true) + true / (1 + true)) / 2
        return (area - true) ** 2 - Z**2 * true * (1 - true) * (same + sharing * correlation)

    return Estimate(
        estimate=area,
        lower=root_between(excess, 0, min(area, 1 - _NEARLY)) if area > 0 else 0.0,
        upper=root_between(excess, max(area, _NEARLY), 1) if area < 1 else 1.0,
    )


def _overlaps(
    is_positive: np.ndarray, patient_of: np.ndarray, groups: np.ndarray
) -> tuple[float, float]:
    """The chances that two random pairs have both patients in common, and exactly one."""
    shape = patient_of.max() + 1, groups.max() + 1
    positives, negatives = (
        csr_array((np.ones(rows.sum()), (patient_of[rows], groups[rows])), shape)
        for rows in (is_positive, ~is_positive)
    )
    as_positive, as_negative = positives @ negatives.sum(axis=0), negatives @ positives.sum(axis=0)
    both = (positives.T @ positives).multiply(negatives.T @ negatives).sum()
    one = as_positive @ as_positive + as_negative @ as_negative - 2 * both
    return float(both / as_positive.sum() ** 2), float(one / as_positive.sum() ** 2)


def roc_curve(ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
    """Return the false positive rates and sensitivities of a curve whose area is the AUC.

    It is the mean of each fold's and batch's own curve, weighted by their pairs.
    """
    pairs = _Pairs(ranking)
    rows = pairs.is_positive & (pairs.rivals > 0)
    rivals, below, tied = pairs.rivals[rows], pairs.below[rows], pairs.tied[rows]
    # A positive is found once the negatives above it are flagged, and gradually among its ties.
    ends, starts, weights = 1 - below / rivals, 1 - (below + tied) / rivals, rivals / pairs.count
    rates = np.unique(np.r_[0, starts, ends, 1])
    first, last, is_tied = np.searchsorted(rates, starts), np.searchsorted(rates, ends), tied > 0
    jumps = np.bincount(first[~is_tied], weights[~is_tied], len(rates))
    slopes = weights[is_tied] / (ends - starts)[is_tied]
    changes = np.bincount(np.r_[first[is_tied], last[is_tied]], np.r_[slopes, -slopes], len(rates))
    rises = np.r_[0, changes.cumsum()[:-1] * np.diff(rates)]
    return rates.repeat(2), np.c_[rises, jumps].ravel().cumsum()


class Difference(NamedTuple):
    """The first of two AUCs on the same patients, less the second."""

    first: float
    second: float
    variance: float
    """DeLong's, in Obuchowski's form where patients have several nodules."""
    patients: tuple[int, int]
    """How many are in a pair as a negative, and as a positive."""
    is_cross_validated: bool

    @classmethod
    def of(cls, first: Ranking, second: Ranking) -> Self:
        one, other = _Pairs(first), _Pairs(second)
        is_cross_validated = one.is_cross_validated or other.is_cross_validated
        if not one.count or not other.count:
            return cls(float(one.area), float(other.area), np.nan, (0, 0), is_cross_validated)
        patient_of, names = pd.factorize(np.concatenate([first.patients, second.patients]))
        split = len(first.patients)
        terms, is_paired = one.influence(patient_of[:split], len(names))
        other_terms, is_other_paired = other.influence(patient_of[split:], len(names))
        terms, is_paired = terms - other_terms, is_paired | is_other_paired
        counts, everyone, variance = is_paired.sum(axis=0), is_paired.any(axis=1).sum(), np.nan
        if counts.min() > 1:
            variance = ((terms**2).sum(axis=0) * counts / (counts - 1)).sum()
            variance += 2 * terms.prod(axis=1).sum() * everyone / (everyone - 1)
        patients = int(counts[0]), int(counts[1])
        return cls(float(one.area), float(other.area), variance, patients, is_cross_validated)

    def tested(self) -> dict[str, float]:
        """Return both AUCs, and their difference with its 95% CI and two-sided p-value.

        DeLong's variance is unsure in a small cohort, and is zero when no pair is ranked
        differently. So the limits are Student's, and half a pair of patients is added each way.
        """
        difference, variance, fewest = self.first - self.second, np.nan, min(self.patients)
        if fewest > 1:
            variance = max(self.variance, 0) + 1 / (fewest * np.prod(self.patients))
        error = float(np.sqrt(variance * (2 if self.is_cross_validated else 1)))
        margin = error * float(stdtrit(fewest - 1, 1 - TAIL))
        return {
            "first_auc": self.first,
            "second_auc": self.second,
            "difference": difference,
            "lower": float(np.maximum(difference - margin, -1)),
            "upper": float(np.minimum(difference + margin, 1)),
            "p_value": float(2 * stdtr(fewest - 1, -abs(difference) / error)),
        }


def paired_row(table: pd.DataFrame, first: str, second: str) -> dict[str, float]:
    """Compare two columns of scores where both have one. The table also has a `sample` column."""
    scores = table[[first, second]].to_numpy(float)
    has_both = ~np.isnan(scores).any(axis=1)
    ranking = Ranking.of(table.filter([*_RANKING_COLUMNS, first])[has_both], first)
    ranking = ranking._replace(patients=pd.factorize(ranking.patients)[0])
    difference = Difference.of(ranking, ranking._replace(scores=scores[has_both, 1]))
    return {"nodules": len(pd.unique(_plain(table["sample"])[has_both])), **difference.tested()}


def _plain(column: pd.Series) -> np.ndarray:
    """A column of text as objects, without the search for missing values that `to_numpy` makes."""
    return np.asarray(column.array)
