"""Selection, tuning and calibration in one fit, so that one fold holds all three."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from gpu_thyro.learn.calibration import Sigmoid, fit_sigmoid, fit_sigmoids
from gpu_thyro.learn.cross_fit import Scores, cross_fit, mean_by_row
from gpu_thyro.learn.elimination import eliminate, first_best
from gpu_thyro.learn.folds import (
    Fold,
    Folds,
    class_balanced,
    patient_shares,
    patient_weights,
)
from gpu_thyro.learn.scaling import Scaling
from gpu_thyro.learn.scorers import RadialSvm, Scorer
from gpu_thyro.learn.table_candidates import TableCandidate
from gpu_thyro.learn.trainers import Candidate as PapersCandidate
from gpu_thyro.learn.trainers import SvmCandidate, Trainer

Candidate = PapersCandidate | TableCandidate


@dataclass(frozen=True)
class ScaledScorer:
    scaling: Scaling
    scorer: Scorer

    @classmethod
    def train(
        cls,
        candidate: Candidate,
        x: np.ndarray,
        outcomes: np.ndarray,
        weights: np.ndarray,
        trainer: Trainer,
    ) -> Self:
        scaling = Scaling.of(x, weights)
        return cls(scaling, candidate.train(scaling.apply(x), outcomes, weights, trainer))

    def score(self, x: np.ndarray) -> np.ndarray:
        return self.scorer.score(self.scaling.apply(x))

    def centred(self, x: np.ndarray, weights: np.ndarray) -> Self:
        """Return the scorer with an SVM's intercept moved so that its scores of `x` average zero.

        When a low cost puts every row on the margin, nearly any intercept is as good. The solver's
        choice then differs between fits, and one fit's calibration would not hold for the next.
        """
        if not isinstance(self.scorer, RadialSvm):
            return self
        intercept = self.scorer.intercept - float(np.average(self.score(x), weights=weights))
        return replace(self, scorer=replace(self.scorer, intercept=intercept))


@dataclass(frozen=True)
class RiskModel:
    """A calibrated classifier. Its methods take only the selected `columns`, in that order."""

    columns: np.ndarray
    classifier: ScaledScorer
    candidate: Candidate
    row_calibration: Sigmoid
    sample_calibration: Sigmoid

    def row_risks(self, chosen: np.ndarray) -> np.ndarray:
        return self.row_calibration.probability(self.classifier.score(chosen))

    def sample_risk(self, chosen: np.ndarray) -> float:
        """One risk from all of a sample's rows."""
        return float(self.sample_calibration.probability(self.classifier.score(chosen).mean()))


@dataclass
class TunedClassifier:
    """A classifier that selects features by PLS, picks the best candidate, and calibrates it.

    Selection is skipped if `subset_sizes` is None. Candidates are compared, and the winner
    calibrated, on out-of-fold scores from inner folds that each rank the features anew. Features
    chosen on all rows would give confident scores even on pure noise.
    """

    candidates: Sequence[Candidate] = (SvmCandidate(cost=1.0, gamma=0.01),)
    subset_sizes: Sequence[int] | None = (5, 10, 20, 40)
    keep: int | None = None
    components: int = 3
    inner: Folds = field(default_factory=Folds)
    trainer: Trainer = "sklearn"

    def fit(
        self,
        x: np.ndarray,
        outcomes: np.ndarray,
        patients: np.ndarray | None = None,
        samples: np.ndarray | None = None,
    ) -> Self:
        """Fit `model_`. `patients` and `samples` group the rows; by default each is separate."""
        x = np.asarray_chkfinite(x, np.float64)
        samples = np.arange(len(x)) if samples is None else samples
        patients = samples if patients is None else patients
        weights = patient_weights(patients)
        folds = self.inner.deal(outcomes, patients)
        elimination = None
        if self.subset_sizes is not None:
            elimination = eliminate(
                x,
                outcomes,
                weights,
                folds,
                sizes=self.subset_sizes,
                keep=self.keep,
                components=self.components,
            )
        selected = elimination.selected if elimination else np.arange(x.shape[1])
        candidates = self.candidates

        def train(candidate: Candidate, rows: np.ndarray, columns: np.ndarray) -> ScaledScorer:
            balanced = class_balanced(weights[rows], outcomes[rows])
            chosen = x[np.ix_(rows, columns)]
            model = ScaledScorer.train(candidate, chosen, outcomes[rows], balanced, self.trainer)
            return model.centred(chosen, balanced)

        def score_candidates(fold: Fold) -> Scores:
            columns = elimination.selected_in(fold) if elimination else selected
            unseen = x[np.ix_(fold.held_out, columns)]
            return {
                f"candidate {number}": train(candidate, fold.training, columns).score(unseen)
                for number, candidate in enumerate(candidates)
            }

        table = cross_fit(folds, score_candidates)
        held_out = [
            mean_by_row(table, f"candidate {number}", len(x)) for number in range(len(candidates))
        ]

        per_patient = patient_shares(patients)
        self.samples_, first_row, owner = np.unique(samples, return_index=True, return_inverse=True)
        by_sample = [np.bincount(owner, scores) / np.bincount(owner) for scores in held_out]
        calibrations = fit_sigmoids(
            np.array(by_sample), outcomes[first_row], np.bincount(owner, per_patient)
        )
        best = first_best([-loss for _, loss in calibrations])
        self.model_ = RiskModel(
            columns=selected,
            classifier=train(candidates[best], np.arange(len(x)), selected),
            candidate=candidates[best],
            row_calibration=fit_sigmoid(held_out[best], outcomes, per_patient)[0],
            sample_calibration=calibrations[best][0],
        )
        self.sample_risks_ = calibrations[best][0].probability(by_sample[best])
        return self

    def held_out_risks(self, samples: int) -> np.ndarray:
        """The inner out-of-fold risks of samples numbered from 0; NaN for one that had no rows."""
        risks = np.full(samples, np.nan)
        risks[self.samples_] = self.sample_risks_
        return risks
