"""Mistakes in a sheet's patient IDs, by which one patient could be trained on and held out."""

import re
from collections import defaultdict
from collections.abc import Iterable

from gpu_thyro.errors import listing
from gpu_thyro.study.sample import Sample
from gpu_thyro.study.table import Table, is_missing, plain_name

_NUMBER = r"[_.]*(id|no|nr|num|number|code|name|#)\.?"
ID_LIKE = re.compile(
    rf"(.*_)?(id|mrn|pid|(patient|pat|pt|case|subject|donor|participant)s?({_NUMBER})?"
    rf"|(hospital|record|chart|nhs|accession){_NUMBER})"
)


def patient_key(patient: str) -> str:
    """Return a patient's ID without letter case and spaces."""
    return "".join(patient.casefold().split())


def _grouped(pairs: Iterable[tuple[str, Sample]]) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for key, sample in pairs:
        groups[key].append(sample)
    return groups


def _row_numbers(samples: list[Sample]) -> str:
    return listing(sample.rows[0].number for sample in samples)


def patients_in_both_splits(table: Table, samples: list[Sample]) -> list[str]:
    return [
        f"{table.path}, rows {_row_numbers(nodules)}: patient {patient!r} is in both the train and "
        "the validation split. Keep all of a patient's samples in one."
        for patient, nodules in _grouped((sample.patient, sample) for sample in samples).items()
        if len(nodules) > 1 and {sample.split for sample in nodules} >= {"train", "validation"}
    ]


def patients_spelled_twice(table: Table, samples: list[Sample]) -> list[str]:
    """Report patient IDs that differ only in case or spaces, which could leak across folds."""
    alike = _grouped((patient_key(sample.patient), sample) for sample in samples)
    return [
        f"{table.path}, rows {_row_numbers(nodules)}: the patients {listing(map(repr, spellings))} "
        "differ only in letter case or spaces. Spell one patient one way, or rename one of two."
        for nodules in alike.values()
        if nodules[1:] and len(spellings := sorted({sample.patient for sample in nodules})) > 1
    ]


def unnamed_patient_columns(table: Table, samples: list[Sample]) -> list[str]:
    problems = []
    for column in table.columns:
        if not ID_LIKE.fullmatch(plain_name(column)):
            continue
        sharing = _grouped(
            (value, sample)
            for sample in samples
            for value in sorted({row.cells[column] for row in sample.rows})
            if not is_missing(value)
        )
        repeated = [value for value, nodules in sharing.items() if len(nodules) > 1]
        if repeated:
            problems.append(
                f"{table.path}: the column {column!r} looks like a patient's ID, and several "
                f"samples share {listing(map(repr, repeated), most=3)}. In [cohort], set "
                f'patient = "{column}", or patient = false if every sample is a different patient.'
            )
    return problems
