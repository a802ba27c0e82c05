"""Everything that the ultrasound network learns from other samples, to fit inside a fold."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import logit

from gpu_thyro.learn.calibration import Sigmoid, fit_sigmoid
from gpu_thyro.learn.folds import plan_folds, splits_of
from gpu_thyro.learn.plain_arrays import from_arrays
from gpu_thyro.modality.estimator import RecordClassifier
from gpu_thyro.modality.protocol import Record
from gpu_thyro.ultrasound.model import Observations, UltrasoundModel
from gpu_thyro.ultrasound.network import Network
from gpu_thyro.ultrasound.rates import Rates, learn_rates
from gpu_thyro.ultrasound.settings import UltrasoundSettings


def untrained_model(settings: UltrasoundSettings, record: Record) -> UltrasoundModel:
    """Every record carries the tables that were given."""
    network = Network.of(from_arrays(Rates, record[0], "given."))
    if settings.prevalence:
        network = network.at_prevalence(settings.prevalence)
    source = "file" if settings.tables_file else "literature"
    return UltrasoundModel(network, Sigmoid(1.0, 0.0), source, is_recalibrated=False)


class UltrasoundClassifier(RecordClassifier[UltrasoundSettings]):
    """The tables, unless they are given; and the recalibration, since findings overlap."""

    def fit(self, records: Sequence[Record], outcomes: np.ndarray, patients: np.ndarray) -> Self:
        settings, seen = self.settings, Observations.of(records)

        def learned(rows: np.ndarray) -> Network:
            return Network.of(learn_rates(seen.findings[rows], seen.traits[rows], outcomes[rows]))

        if settings.tables_file or settings.tables == "literature":
            given = untrained_model(settings, records[0])
            network, source = given.network, given.source
            scores = seen.log_odds(network)
        else:
            network, source = learned(np.arange(len(records))), "cohort"
            plan = plan_folds(outcomes, patients, folds=self.inner_folds, repeats=1, seed=self.seed)
            scores = np.empty(len(records))
            for train, held in splits_of(plan):
                scores[held] = seen.log_odds(learned(train))[held]
        # Nodules count alike, as they do in the tables. The weights sum to the patients.
        weights = np.full(len(records), len(set(patients)) / len(records))
        sigmoid, _ = fit_sigmoid(scores, outcomes, weights)
        if settings.prevalence:
            shift = float(logit(settings.prevalence) - logit(outcomes.mean()))
            sigmoid = Sigmoid(sigmoid.slope, sigmoid.intercept + shift)
        self.model_ = UltrasoundModel(network, sigmoid, source, is_recalibrated=True)
        self.inner_risks_ = sigmoid.probability(scores)
        return self
