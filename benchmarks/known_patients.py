"""How often `predict` takes strangers for training patients, and how often it finds true ones.

Run it as `python -m benchmarks.known_patients`. The cohorts are simulated. Both are numbered from
1, which is the hardest case: the IDs say nothing, so only the data can.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu_thyro.files import digest_of
from gpu_thyro.learn.model_folder import TrainingSample
from gpu_thyro.workflow.recognition import TableRow, by_ids, by_rows, id_hash, value_hashes

PREDICTORS = {
    "Bethesda, sex": ("bethesda", "sex"),
    "Bethesda, sex, age, size": ("bethesda", "sex", "age", "size"),
}
TRAINING, NEW = 100, 120


class Patient(NamedTuple):
    name: str
    outcome: int
    features: dict[str, float | str]


def cohort(rng: np.random.Generator, count: int, predictors: Sequence[str]) -> list[Patient]:
    outcomes = (rng.random(count) < 0.3).astype(int)
    categories = np.clip(np.round(rng.normal(1 + 1.2 * outcomes, 1)), 0, 4).astype(int)
    columns = {
        "bethesda": np.array(["II", "III", "IV", "V", "VI"])[categories].tolist(),
        "sex": np.where(rng.random(count) < 0.8, "female", "male").tolist(),
        "age": rng.normal(52 - 5 * outcomes, 13).round().tolist(),
        "size": rng.lognormal(0.6, 0.5, count).round(1).tolist(),
    }
    return [
        Patient(str(row + 1), int(outcome), {name: columns[name][row] for name in predictors})
        for row, outcome in enumerate(outcomes)
    ]


def renumbered(patients: Sequence[Patient]) -> list[Patient]:
    """Sort a cohort by diagnosis and cytology before numbering it, as some sheets are."""
    ordered = sorted(patients, key=lambda patient: (patient.outcome, patient.features["bethesda"]))
    return [patient._replace(name=str(row + 1)) for row, patient in enumerate(ordered)]


def a_year_later(patient: Patient) -> Patient:
    """Every number changes."""
    changes = {
        name: value + 1 if name == "age" else round(1.1 * value + 0.1, 1)
        for name, value in patient.features.items()
        if not isinstance(value, str)
    }
    return patient._replace(features=patient.features | changes)


def recognised(training: Sequence[Patient], new: Sequence[Patient], *, has_ids: bool) -> set[str]:
    """Return who is taken for a training patient. Without `has_ids`, the model is of format 1."""
    rows = [
        TableRow(name, name, str(outcome), features, digest_of(name, features))
        for name, outcome, features in new
    ]
    trained_on = [digest_of(name, features) for name, _, features in training]
    known = by_rows(rows, trained_on, is_named=True)
    if not has_ids:
        return known
    record = [
        TrainingSample(
            sample=id_hash(name),
            patient=id_hash(name),
            outcome=outcome,
            values=" ".join(value_hashes("clinical", features)),
        )
        for name, outcome, features in training
    ]
    values = {name: frozenset(value_hashes("clinical", features)) for name, _, features in new}
    return known | by_ids(values, values.__getitem__, record, "patient")[0]


def trial(seed: int, predictors: Sequence[str], *, has_ids: bool) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    training, strangers = cohort(rng, TRAINING, predictors), cohort(rng, NEW, predictors)
    third = training[: NEW // 3]
    later = [*map(a_year_later, training[-NEW // 3 :]), *cohort(rng, 180, predictors)[TRAINING:]]

    def found(new: Sequence[Patient], among: Sequence[Patient] = training) -> set[str]:
        return recognised(among, new, has_ids=has_ids)

    return {
        "false alarm": bool(found(strangers)),
        "false alarm, sorted sheets": bool(found(renumbered(strangers), renumbered(training))),
        "false alarm, 5 strangers": bool(found(strangers[:5])),
        "a third found": found([*third, *strangers[len(third) :]]) >= {each.name for each in third},
        "a third found, numbers changed": len(found(later)) == NEW // 3,
    }


def main(trials: int) -> None:
    for title, predictors in PREDICTORS.items():
        for has_ids in (True, False):
            results = [trial(seed, predictors, has_ids=has_ids) for seed in range(trials)]
            print(f"{title}; format {1 + has_ids}; {trials} cohorts")
            for name in results[0]:
                print(f"  {name}: {np.mean([result[name] for result in results]):.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
