"""A fitted nomogram: the coding of its predictors, and their coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from gpu_thyro.clinical.cells import NUMBER
from gpu_thyro.clinical.coding import Coding, Values
from gpu_thyro.errors import listing
from gpu_thyro.modality.protocol import Record, Risk


@dataclass(frozen=True)
class ClinicalModel:
    coding: Coding
    intercept: float
    slopes: np.ndarray
    """For each of the coding's columns; zero where selection dropped it."""
    is_kept: np.ndarray
    """For each predictor."""
    penalty: float
    variant: str
    """`full` or `selected`."""

    def risks(self, values: Values) -> np.ndarray:
        """NaN for a no-call."""
        is_mute = (values.is_unknown | ~self.is_kept).all(axis=1)
        is_called = ~is_mute & ~self.coding.is_unseen(values).any(axis=1)
        return np.where(is_called, expit(self.intercept + self.effects(values).sum(axis=1)), np.nan)

    def effects(self, values: Values) -> np.ndarray:
        """Samples by predictors, in log-odds."""
        return (self.coding.matrix(values) * self.slopes) @ self._membership

    @cached_property
    def _membership(self) -> np.ndarray:
        return (self.coding.owners[:, None] == np.arange(len(self.is_kept))).astype(float)

    def features(self, record: Record) -> dict[str, float | str]:
        sample = record[0]
        return {
            str(name): float(number) if kind == NUMBER else str(key)
            for name, kind, number, key, is_kept in zip(
                self.coding.predictors,
                self.coding.kinds,
                sample["numbers"],
                sample["keys"],
                self.is_kept,
                strict=True,
            )
            if is_kept and (key or not np.isnan(number))
        }

    def assess(self, record: Record) -> Risk:
        values, names = Values.of([record]), self.coding.predictors
        is_filled = values.is_unknown[0] & self.is_kept
        if np.isnan(risk := self.risks(values)[0]):
            unseen = [
                f"{names[place]} = {str(values.cells[0, place])!r}"
                for place in np.flatnonzero(self.coding.is_unseen(values)[0])
            ]
            return Risk.no_call(
                f"not seen in training: {listing(unseen)}"
                if unseen
                else f"no value for any of the model's predictors ({listing(names[is_filled])})"
            )
        numbers, (lowest, highest) = values.numbers[0], self.coding.ranges.T
        is_outside = ((numbers < lowest) | (numbers > highest)) & self.is_kept
        notes = {"imputed": is_filled, "outside the training range": is_outside}
        said = (f"{note}: {listing(names[own])}" for note, own in notes.items() if own.any())
        return Risk(float(risk), "; ".join(said))
