"""Stratified folds that keep a patient together.

scikit-learn's StratifiedGroupKFold can leave a fold without one of the classes, and its result
depends on the order of the rows. Dealing patients like cards has neither fault.
"""

from collections import defaultdict

import numpy as np

from gpu_thyro.files import digest_of

MIN_PATIENTS_PER_CLASS = 3
"""One to hold out, and two for the inner folds."""

Split = tuple[np.ndarray, np.ndarray]
"""The rows to train on, and the rows held out."""

_ALL = slice(None)


class CannotFitError(ValueError):
    """These training samples are not enough to make a model from."""


def patients_per_class(outcomes: np.ndarray, patients: np.ndarray) -> tuple[int, int]:
    return len(set(patients[outcomes == 0])), len(set(patients[outcomes == 1]))


def plan_folds(
    outcomes: np.ndarray, patients: np.ndarray, *, folds: int, repeats: int, seed: int
) -> np.ndarray:
    """Repeats by rows: the fold that holds each row out. Small classes get fewer folds."""
    folds = min(folds, *patients_per_class(outcomes, patients))
    if folds < 2:
        raise CannotFitError("a class has fewer than two patients to train on")
    classes_of: dict[str, set[int]] = defaultdict(set)
    for patient, outcome in zip(patients.tolist(), outcomes.tolist(), strict=True):
        classes_of[patient].add(outcome)

    plan = np.empty((repeats, len(patients)), int)
    for repeat in range(repeats):
        # Patients with nodules of both classes sit between the two, so each class is one run.
        deck = sorted(
            (sum(classes) / len(classes), digest_of(seed, repeat, patient), patient)
            for patient, classes in classes_of.items()
        )
        fold_of = {patient: place % folds for place, (_, _, patient) in enumerate(deck)}
        plan[repeat] = [fold_of[patient] for patient in patients.tolist()]
    return plan


def splits_of(plan: np.ndarray, among: np.ndarray | slice = _ALL) -> list[Split]:
    """One for each repeat and fold. With `among`, rows are numbered among those that it picks."""
    return [
        (np.flatnonzero(row[among] != fold), np.flatnonzero(row[among] == fold))
        for row in plan
        for fold in np.unique(row)
    ]


def patient_weights(patients: np.ndarray) -> np.ndarray:
    """Row weights that average one, and give every patient the same total."""
    names, owner, rows = np.unique(patients, return_inverse=True, return_counts=True)
    return len(patients) / (len(names) * rows[owner])


def shuffle_between_patients(
    outcomes: np.ndarray, patients: np.ndarray, seed: tuple[int, int]
) -> np.ndarray:
    """Outcomes under the null hypothesis: patients with as many samples swap theirs whole."""
    rng = np.random.default_rng(seed)
    rows_by_count = defaultdict(list)
    for patient in np.unique(patients):
        rows = np.flatnonzero(patients == patient)
        rows_by_count[len(rows)].append(rows)
    shuffled = outcomes.copy()
    for count in sorted(rows_by_count):
        rows = np.array(rows_by_count[count])
        shuffled[rows] = outcomes[rng.permutation(rows)]
    return shuffled


def class_balanced(weights: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """A classifier leans to the larger class, which varies by fold. Calibration sets the odds."""
    return weights * len(weights) / (2 * np.bincount(outcomes, weights)[outcomes])
