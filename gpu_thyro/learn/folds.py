"""Stratified folds that keep a patient together.

scikit-learn's StratifiedGroupKFold can leave a fold without one of the classes, and its result
depends on the order of the rows. Dealing patients like cards has neither fault.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from gpu_thyro.files import digest_of

MIN_PATIENTS_PER_CLASS = 3
"""A class needs one patient to hold out, and two for the inner folds."""

MOST_SVM_ROWS_PER_CLASS = 200
"""The limit for a table's SVM on the CPU, whose time grows with the square of its rows."""


class CannotFitError(ValueError):
    """Raised when the training samples are not enough to fit a model."""


@dataclass(frozen=True)
class Fold:
    """The rows that one model is trained on, and the rows that it then scores."""

    name: str
    training: np.ndarray
    held_out: np.ndarray

    def within(self, rows: np.ndarray) -> "Fold":
        """Return this fold restricted to `rows`, renumbered by position in `rows`."""
        place_of = np.full(np.r_[rows, self.training, self.held_out].max(initial=0) + 1, -1)
        place_of[rows] = np.arange(len(rows))
        training, held_out = place_of[self.training], place_of[self.held_out]
        return Fold(self.name, training[training >= 0], held_out[held_out >= 0])


@dataclass(frozen=True)
class Folds:
    """How patients are dealt into folds. Forests take their seed from here too."""

    count: int = 5
    repeats: int = 1
    seed: int = 0

    def plan(
        self, outcomes: np.ndarray, patients: np.ndarray, tests: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the fold that holds out each row, as an array of repeats by rows.

        There are fewer than `count` folds if a class has fewer patients than that. `tests` is a
        bit mask of the tests that each row had, in which the rarest test has the highest bit. If it
        is given, patients with the same tests are spread over the folds too.
        """
        owners, names = pd.factorize(patients)
        has_negative, has_positive = _classes_of(outcomes, owners)
        count = min(self.count, int(has_negative.sum()), int(has_positive.sum()))
        if count < 2:
            raise CannotFitError("a class has fewer than two patients to train on")
        tests_of = np.zeros(len(names), int)
        np.bitwise_or.at(tests_of, owners, 0 if tests is None else tests)
        # The deck has the negative patients first, then those with both classes, then the positive.
        sections = has_positive.astype(int) - has_negative
        places = np.arange(len(names))
        if np.ptp(tests_of):
            # Both classes start at the same fold, so a rare test's folds get one of each.
            places[: np.sum(~has_positive)] += has_negative.sum()

        plan, fold_of = np.empty((self.repeats, len(patients)), int), np.empty(len(names), int)
        for repeat in range(self.repeats):
            shuffled = [_shuffle_key(self.seed, repeat, name) for name in names.tolist()]
            fold_of[np.lexsort((np.array(shuffled), -tests_of, sections))] = places % count
            plan[repeat] = fold_of[owners]
        return plan

    def deal(self, outcomes: np.ndarray, patients: np.ndarray) -> list[Fold]:
        return folds_of(self.plan(outcomes, patients))


@lru_cache(maxsize=1 << 16)
def _shuffle_key(seed: int, repeat: int, patient: str) -> int:
    """A patient's place in the deck. It is cached, since each fit deals the same patients."""
    return int(digest_of(seed, repeat, patient)[:15], 16)


def folds_of(plan: np.ndarray) -> list[Fold]:
    """The folds of a plan, repeat by repeat."""
    return [
        Fold(
            f"repeat {repeat}, fold {number + 1}",
            np.flatnonzero(fold_of_row != number),
            np.flatnonzero(fold_of_row == number),
        )
        for repeat, fold_of_row in enumerate(plan, start=1)
        for number in np.unique(fold_of_row)
    ]


def patients_per_class(outcomes: np.ndarray, patients: np.ndarray) -> tuple[int, int]:
    """How many patients have a negative sample, and how many a positive one."""
    has_negative, has_positive = _classes_of(outcomes, pd.factorize(patients)[0])
    return int(has_negative.sum()), int(has_positive.sum())


def _classes_of(outcomes: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each patient has a negative sample, and whether a positive one."""
    return np.bincount(owners, outcomes == 0) > 0, np.bincount(owners, outcomes == 1) > 0


def patient_shares(patients: np.ndarray) -> np.ndarray:
    """Row weights that add up to one for each patient."""
    owners, _ = pd.factorize(patients)
    return 1 / np.bincount(owners)[owners]


def patient_weights(patients: np.ndarray) -> np.ndarray:
    """Row weights that average one, and give every patient the same total."""
    owners, names = pd.factorize(patients)
    return len(patients) / (len(names) * np.bincount(owners)[owners])


def shuffle_between_patients(
    outcomes: np.ndarray,
    patients: np.ndarray,
    seed: tuple[int, int],
    batches: np.ndarray | None = None,
) -> np.ndarray:
    """Permute outcomes for a null test, between patients with as many samples in each batch."""
    rng = np.random.default_rng(seed)
    batches = np.zeros(len(patients), int) if batches is None else batches
    order = np.lexsort((batches, patients))
    alike = defaultdict(list)
    for rows in np.split(order, np.unique(patients[order], return_index=True)[1][1:]):
        alike[len(rows), tuple(batches[rows].tolist())].append(rows)
    shuffled = outcomes.copy()
    for kind in sorted(alike):
        rows = np.array(alike[kind])
        shuffled[rows] = outcomes[rng.permutation(rows)]
    return shuffled


def class_balanced(weights: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Rescale the weights so that both classes have the same total.

    A classifier would lean to the larger class, which varies by fold. Calibration restores the
    prevalence afterwards.
    """
    return weights * len(weights) / (2 * np.bincount(outcomes, weights)[outcomes])
