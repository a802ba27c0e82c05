"""A fitted custom test: its coding and classifier, and when it gives no call."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from gpu_thyro.custom.coding import Coding
from gpu_thyro.custom.values import Values
from gpu_thyro.learn.classifier import RiskModel
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.modality.doubt import MOST_DOUBT
from gpu_thyro.stats.drift import Features

LEAST_WEIGHT_KNOWN = 0.5
"""A nodule gets no call if its known columns have a smaller share of the model's weight."""

_MOST_FEATURES = 30


@dataclass(frozen=True)
class Scored:
    """Each sample's risk, and what lies behind it as arrays of samples by the model's columns."""

    risks: np.ndarray
    """NaN for a no-call."""
    is_unnamed: np.ndarray
    """Whether a level is one that the model has no name for."""
    doubts: np.ndarray
    """How far the log-odds could be wrong for each value that was not taken as it stood."""
    is_mute: np.ndarray
    """Whether too little is known of each sample."""


@dataclass(frozen=True)
class CustomModel:
    """Its methods take the `Values` of its own columns, which `read` selects."""

    coding: Coding
    risk: RiskModel
    steepness: np.ndarray
    """For each column of the coding's matrix, how far one unit typically moves the log-odds."""
    weights: np.ndarray
    """For each of the table's columns, how far one standard deviation typically moves them."""

    def read(self, rows: Rows) -> Values:
        return Values.of(rows).select(self.coding.names)

    def log_odds(self, x: np.ndarray) -> np.ndarray:
        line = self.risk.sample_calibration
        return line.slope * self.risk.classifier.score(x[:, self.risk.columns]) + line.intercept

    def score(self, values: Values) -> Scored:
        coding, measured = self.coding, self.coding.measured
        x, is_used = coding.matrix(values)
        is_unnamed = values.is_known & ~is_used
        doubts = np.where(is_unnamed, self._level_spans, 0.0)
        excess = np.nan_to_num(np.abs(coding.bent(values.numbers) - x[:, :measured]))
        doubts[:, :measured] = excess * self.steepness[:measured]

        known_weight = (is_used * self.weights).sum(axis=1)
        is_mute = ~is_used.any(axis=1) | (known_weight < LEAST_WEIGHT_KNOWN * self.weights.sum())
        # Among a thousand columns some always stray a little, to either side, and mostly cancel.
        is_called = ~is_mute & (np.linalg.norm(doubts, axis=1) <= MOST_DOUBT)
        scores = self.risk.classifier.score(x[:, self.risk.columns])
        risks = np.where(is_called, self.risk.sample_calibration.probability(scores), np.nan)
        return Scored(risks, is_unnamed, doubts, is_mute)

    @cached_property
    def _level_spans(self) -> np.ndarray:
        """How much each column's level can matter. Where only one was seen, nothing is known."""
        owners, count = self.coding.level_owners, len(self.coding.names)
        spans = np.bincount(owners, self.steepness[self.coding.measured :], count)
        return np.where(np.bincount(owners, minlength=count) > 1, spans, np.inf)

    @cached_property
    def heaviest_first(self) -> np.ndarray:
        return np.argsort(-self.weights, kind="stable")

    def features(self, values: Values) -> list[Features]:
        """The weightiest columns, which are enough to tell a cohort or a patient by."""
        places = np.sort(self.heaviest_first[:_MOST_FEATURES])
        chosen = values.select(self.coding.names[places])
        names = chosen.names.tolist()
        return [
            dict(compress(zip(names, numbers + keys, strict=True), is_known))
            for numbers, keys, is_known in zip(
                chosen.numbers.tolist(), chosen.keys.tolist(), chosen.is_known.tolist(), strict=True
            )
        ]
