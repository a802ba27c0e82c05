"""What every modality's estimator has in common."""

from collections.abc import Sequence
from typing import Generic

import numpy as np
from sklearn.base import BaseEstimator

from gpu_thyro.learn.trainers import Trainer
from gpu_thyro.modality.protocol import Model, Record
from gpu_thyro.study.settings import AnySettings


class RecordClassifier(BaseEstimator, Generic[AnySettings]):
    """A scikit-learn estimator over samples' extracts. A subclass's `fit` sets `model_`."""

    model_: Model

    def __init__(
        self,
        settings: AnySettings,
        inner_folds: int = 5,
        seed: int = 0,
        trainer: Trainer = "sklearn",
    ) -> None:
        self.settings = settings
        self.inner_folds = inner_folds
        self.seed = seed
        self.trainer = trainer

    def predict_proba(self, records: Sequence[Record]) -> np.ndarray:
        """A no-call is a row of NaN."""
        risks = np.array([self.model_.assess(record).probability for record in records])
        return np.column_stack([1 - risks, risks])
