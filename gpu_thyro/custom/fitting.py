"""Fitting a custom test: coding, selection, the choice of classifier, and calibration."""

from dataclasses import replace

import numpy as np

from gpu_thyro.custom.coding import Coding
from gpu_thyro.custom.model import CustomModel
from gpu_thyro.custom.settings import CustomSettings
from gpu_thyro.custom.values import Values
from gpu_thyro.learn.classifier import Candidate, RiskModel, TunedClassifier
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import CannotFitError, Folds
from gpu_thyro.learn.scorers import Linear, RadialSvm
from gpu_thyro.learn.table_candidates import (
    LogisticCandidate,
    TableForestCandidate,
    TableSvmCandidate,
)
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.modality.contract import Fit
from gpu_thyro.stats.disclosure import LEAST_PATIENTS

MOST_COLUMNS_UNSELECTED = 20
SUBSET_SIZES = (5, 20, 100)
_SPREADS = (1.0, 4.0)
_MOST_ROWS_FOR_SLOPES = 200


def fit_model(
    settings: CustomSettings, training: Dataset[Rows], inner: Folds, backend: Backend
) -> Fit[CustomModel]:
    values, patients = Values.of(training.extracts), training.patients
    coding = Coding.learn(values, patients)
    x, is_used = coding.matrix(values)
    rows = np.flatnonzero(is_used.any(axis=1))
    if not len(rows):
        raise CannotFitError(f"no level has {LEAST_PATIENTS} training patients")
    is_wide = len(values.names) > MOST_COLUMNS_UNSELECTED
    tuned = TunedClassifier(
        _candidates(settings, values, inner.seed),
        SUBSET_SIZES if is_wide else None,
        inner=inner,
        trainer=backend.trainer,
    ).fit(x[rows], training.outcomes[rows], patients[rows], rows)

    # The model keeps only the table's columns that it reads, so `predict` needs no others.
    risk = tuned.model_
    kept = np.unique(coding.owners[risk.columns]) if is_wide else np.arange(len(values.names))
    in_matrix = np.flatnonzero(np.isin(coding.owners, kept))
    slopes = _typical_slopes(risk, x[np.ix_(rows, risk.columns)])
    smaller, columns = coding.only(kept, values, patients), np.searchsorted(in_matrix, risk.columns)
    model = CustomModel(
        smaller,
        replace(risk, columns=columns),
        steepness=np.bincount(columns, slopes / risk.classifier.scaling.deviation, len(in_matrix)),
        weights=np.bincount(smaller.owners[columns], slopes, len(kept)),
    )
    is_called = ~np.isnan(model.score(model.read(training.extracts)).risks)
    return Fit(model, np.where(is_called, tuned.held_out_risks(len(values)), np.nan))


def classifiers_for(settings: CustomSettings, values: Values) -> list[str]:
    """Return the classifiers to choose among. The simplest comes first, and so wins a tie."""
    names = sorted(set[str](settings.classifiers), key=["logistic", "svm", "forest"].index)
    # For one column of levels, any of them has a risk for each.
    return names[:1] if len(values.names) == 1 and not values.measured else names


def _candidates(settings: CustomSettings, values: Values, seed: int) -> list[Candidate]:
    offered: dict[str, list[Candidate]] = {
        "logistic": [LogisticCandidate(spread) for spread in _SPREADS],
        "svm": [TableSvmCandidate(cost=1.0)],
        "forest": [TableForestCandidate(settings.trees, seed)],
    }
    return [each for name in classifiers_for(settings, values) for each in offered[name]]


def _typical_slopes(risk: RiskModel, x: np.ndarray) -> np.ndarray:
    """Return how far one standard deviation of each selected column moves the log-odds."""
    scorer = risk.classifier.scorer
    if isinstance(scorer, Linear):
        slopes = np.abs(scorer.slopes)
    elif isinstance(scorer, RadialSvm):
        from scipy.spatial.distance import cdist

        vectors = scorer.support_vectors
        at = vectors[:: 1 + len(vectors) // _MOST_ROWS_FOR_SLOPES]
        pulls = np.exp(-scorer.gamma * cdist(at, vectors, "sqeuclidean")) * scorer.dual_coefficients
        towards = np.einsum("ij,jk->ik", pulls, vectors) - pulls.sum(axis=1)[:, None] * at
        slopes = 2 * scorer.gamma * np.sqrt((towards**2).mean(axis=0))
    else:
        # Trees have no slope, so the variance of their scores is shared out by importance.
        slopes = np.sqrt(scorer.importance) * risk.classifier.score(x).std()
    return risk.sample_calibration.slope * slopes
