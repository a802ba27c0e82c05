"""A calibrated classifier of fields, whose features and kind the inner folds choose."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gpu_thyro.cytology.cases import stacked
from gpu_thyro.cytology.linear import Standardiser, fit_ridge
from gpu_thyro.cytology.nuclei.cases import Case
from gpu_thyro.cytology.nuclei.features import DIMENSIONS
from gpu_thyro.learn.calibration import Sigmoid, fit_sigmoid
from gpu_thyro.learn.cross_fit import Scores, cross_fit, mean_by_row
from gpu_thyro.learn.elimination import first_best
from gpu_thyro.learn.folds import CannotFitError, Fold, class_balanced, patient_shares
from gpu_thyro.learn.scorers import Linear, Trees
from gpu_thyro.learn.trainers import ENSEMBLES, Trainer

# A slide has thousands of fields, and a few dozen tell a classifier as much about one patient.
_MOST_ROWS_PER_CASE = 32
_IS_AREA = DIMENSIONS == 2


@dataclass(frozen=True)
class Rows:
    """Some cases' fields, to train on."""

    x: np.ndarray
    case: np.ndarray
    """The number of each row's case."""
    share: np.ndarray
    """Each row's part of its case's nuclei."""
    outcomes: np.ndarray
    patients: np.ndarray
    """`outcomes` and `patients` have a value for each case, and not for each row."""

    @classmethod
    def of(cls, cases: Sequence[Case], outcomes: np.ndarray, patients: np.ndarray) -> Self:
        shares = [_sampled_shares(case.nuclei) for case in cases]
        blocks = [
            case.combined_rows()[share > 0] for case, share in zip(cases, shares, strict=True)
        ]
        share = np.concatenate(shares)
        return cls(*stacked(blocks), share[share > 0], outcomes, patients)

    @cached_property
    def case_weights(self) -> np.ndarray:
        """Weights that add up to one for each patient."""
        return patient_shares(self.patients)

    def take(self, cases: np.ndarray) -> Self:
        """Return the rows of some cases, whose numbers must be in rising order."""
        rows = np.isin(self.case, cases)
        owners = np.searchsorted(cases, self.case[rows])
        return type(self)(
            self.x[rows], owners, self.share[rows], self.outcomes[cases], self.patients[cases]
        )

    def case_scores(self, classifier: "Classifier") -> np.ndarray:
        return np.bincount(self.case, self.share * classifier.score(self.x), len(self.outcomes))


def _sampled_shares(nuclei: np.ndarray) -> np.ndarray:
    """Of many fields, take those that hold evenly spaced nuclei. The others get a share of 0."""
    if len(nuclei) <= _MOST_ROWS_PER_CASE:
        return nuclei / nuclei.sum()
    reached = np.floor(np.cumsum(nuclei) / nuclei.sum() * _MOST_ROWS_PER_CASE + 0.5)
    return np.diff(reached, prepend=0) / _MOST_ROWS_PER_CASE


@dataclass(frozen=True)
class Classifier:
    standardiser: Standardiser
    scorer: Linear | Trees

    def score(self, x: np.ndarray) -> np.ndarray:
        return self.scorer.score(self.standardiser.apply(_as_lengths(x)))


def _as_lengths(x: np.ndarray) -> np.ndarray:
    """Areas are skewed, and their square roots much less so."""
    return np.sqrt(x, out=x.copy(), where=_IS_AREA)


@dataclass(frozen=True)
class Candidate:
    feature_set: str
    wanted: np.ndarray
    """The features of that set that it may use, as a mask."""
    kind: str = "logistic"
    trees: int = 0
    seed: int = 0
    trainer: Trainer = "sklearn"

    def train(self, rows: Rows) -> Classifier:
        if len(set(rows.outcomes.tolist())) < 2:
            raise CannotFitError("a class has no case with enough cells (see min_nuclei)")
        x, outcomes = _as_lengths(rows.x), rows.outcomes[rows.case]
        weights = rows.share * rows.case_weights[rows.case]
        standardiser = Standardiser.of(x, self.wanted, rows.patients[rows.case], weights)
        if self.kind == "logistic":
            return Classifier(standardiser, fit_ridge(standardiser.apply(x), outcomes, weights))
        ensemble = ENSEMBLES[self.kind](self.trees, self.seed)
        balanced = class_balanced(weights, outcomes)
        return Classifier(
            standardiser, ensemble.train(standardiser.apply(x), outcomes, balanced, self.trainer)
        )

    def scores(self, training: Rows, held_out: Rows) -> np.ndarray:
        """The held-out cases' scores, which are NaN if training has none of its features."""
        try:
            return held_out.case_scores(self.train(training))
        except CannotFitError:
            return np.full(len(held_out.outcomes), np.nan)


@dataclass(frozen=True)
class Scorer:
    feature_set: str
    kind: str
    classifier: Classifier
    calibration: Sigmoid

    def risk(self, x: np.ndarray, weights: np.ndarray) -> float:
        """One risk from the weighted mean of the rows' scores."""
        score = np.average(self.classifier.score(x), weights=weights)
        return float(self.calibration.probability(score))


def choose_and_calibrate(
    candidates: Sequence[Candidate], rows: Rows, folds: Sequence[Fold]
) -> tuple[Scorer, np.ndarray]:
    """Return the best candidate, trained on all the rows, and each case's out-of-fold risk.

    The winner's own scores flatter it. So each fold's cases take theirs from the candidate that
    won on the other folds, and it is these that are calibrated and returned.
    """

    def score_candidates(fold: Fold) -> Scores:
        training, held_out = rows.take(fold.training), rows.take(fold.held_out)
        return {
            str(place): candidate.scores(training, held_out)
            for place, candidate in enumerate(candidates)
        }

    table, count = cross_fit(folds, score_candidates), len(rows.outcomes)
    scores = np.array([mean_by_row(table, str(place), count) for place in range(len(candidates))])
    is_scored = ~np.isnan(scores).all(axis=0)
    usable = np.flatnonzero(~np.isnan(scores[:, is_scored]).any(axis=1))
    if len(set(rows.outcomes[is_scored])) < 2 or not len(usable):
        raise CannotFitError("too few cases have enough cells (see min_nuclei)")
    # Log-odds and votes are on different scales.
    spreads = np.maximum(np.nanstd(scores[usable], axis=1), 1e-9)
    standard, weights = scores[usable] / spreads[:, None], rows.case_weights

    def winner(cases: np.ndarray) -> int:
        cases = cases[is_scored[cases]]
        return _most_telling(standard[:, cases], rows.outcomes[cases], weights[cases])

    honest = np.full(count, np.nan)
    for fold in folds:
        honest[fold.held_out] = standard[winner(fold.training), fold.held_out]
    sigmoid, _ = fit_sigmoid(honest[is_scored], rows.outcomes[is_scored], weights[is_scored])
    best = winner(np.arange(count))
    chosen = candidates[usable[best]]
    calibration = Sigmoid(sigmoid.slope / spreads[best], sigmoid.intercept)
    scorer = Scorer(chosen.feature_set, chosen.kind, chosen.train(rows), calibration)
    return scorer, sigmoid.probability(honest)


def _most_telling(scores: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> int:
    """The row of `scores` that correlates best with the outcomes."""
    if len(set(outcomes)) < 2:
        return 0
    centred = scores - np.average(scores, axis=1, weights=weights, keepdims=True)
    spread = np.sqrt((centred**2 * weights).sum(axis=1))
    return first_best((centred * weights * outcomes).sum(axis=1) / np.maximum(spread, 1e-9))
