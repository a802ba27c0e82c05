"""What every modality's estimator has in common."""

from collections.abc import Sequence
from typing import Generic

import numpy as np
from sklearn.base import BaseEstimator

from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.learn.trainers import Trainer
from gpu_thyro.modality.protocol import Model, Record
from gpu_thyro.study.settings import AnySettings


class RecordClassifier(BaseEstimator, Generic[AnySettings]):
    """A scikit-learn estimator over samples' extracts. A subclass's `fit` sets the two below."""

    model_: Model
    inner_risks_: np.ndarray

    def __init__(
        self,
        settings: AnySettings,
        inner_folds: int = 5,
        seed: int = 0,
        trainer: Trainer = "sklearn",
        device: DeviceKind = "cpu",
    ) -> None:
        self.settings = settings
        self.inner_folds = inner_folds
        self.seed = seed
        self.trainer = trainer
        self.device = device

    def predict_proba(self, records: Sequence[Record]) -> np.ndarray:
        """A no-call is a row of NaN."""
        risks = np.array([self.model_.assess(record).probability for record in records])
        return np.column_stack([1 - risks, risks])
