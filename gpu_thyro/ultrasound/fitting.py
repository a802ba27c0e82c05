"""Everything that the network learns from other samples, to be fitted inside each fold."""

import numpy as np
from scipy.special import logit

from gpu_thyro.learn.calibration import Sigmoid, fit_sigmoid
from gpu_thyro.learn.cross_fit import Scores, cross_fit, mean_by_row
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import Fold, Folds
from gpu_thyro.learn.plain_arrays import from_arrays
from gpu_thyro.modality.contract import Fit
from gpu_thyro.ultrasound.model import Observations, UltrasoundModel
from gpu_thyro.ultrasound.network import Network
from gpu_thyro.ultrasound.rates import Rates, learn_rates
from gpu_thyro.ultrasound.settings import UltrasoundSettings


def untrained_model(settings: UltrasoundSettings, rows: Rows) -> UltrasoundModel:
    """The network from the literature's tables, or from the study's own file."""
    network = Network.of(from_arrays(Rates, rows.common, "given."))
    if settings.prevalence:
        network = network.at_prevalence(settings.prevalence)
    source = "file" if settings.tables_file else "literature"
    return UltrasoundModel(network, Sigmoid(1.0, 0.0), source, is_recalibrated=False)


def fit_model(
    settings: UltrasoundSettings, training: Dataset[Rows], inner: Folds
) -> Fit[UltrasoundModel]:
    """Learn the tables, unless they are given. Then recalibrate, because findings overlap."""
    seen = Observations.of(training.extracts)
    outcomes, patients = training.outcomes, training.patients

    def learned(rows: np.ndarray) -> Network:
        return Network.of(learn_rates(seen.findings[rows], seen.traits[rows], outcomes[rows]))

    def fit_and_score(fold: Fold) -> Scores:
        return {"score": seen.take(fold.held_out).log_odds(learned(fold.training))}

    if settings.tables_file or settings.tables == "literature":
        given = untrained_model(settings, training.extracts)
        network, source = given.network, given.source
        scores = seen.log_odds(network)
    else:
        network, source = learned(np.arange(len(training))), "cohort"
        table = cross_fit(inner.deal(outcomes, patients), fit_and_score)
        scores = mean_by_row(table, "score", len(training))
    # Nodules weigh equally, as they do in the tables. The weights sum to the number of patients.
    weights = np.full(len(training), len(set(patients.tolist())) / len(training))
    sigmoid, _ = fit_sigmoid(scores, outcomes, weights)
    if settings.prevalence:
        shift = float(logit(settings.prevalence) - logit(outcomes.mean()))
        sigmoid = Sigmoid(sigmoid.slope, sigmoid.intercept + shift)
    model = UltrasoundModel(network, sigmoid, source, is_recalibrated=True)
    return Fit(model, sigmoid.probability(scores))
