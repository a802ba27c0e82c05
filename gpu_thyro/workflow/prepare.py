"""Reading a study with its sheet and file headers, and refusing it for every reason at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np

from gpu_thyro.errors import Absence, InputError, counted, listing
from gpu_thyro.learn.folds import MIN_PATIENTS_PER_CLASS, patients_per_class
from gpu_thyro.learn.model_folder import ModelFolder
from gpu_thyro.learn.plain_arrays import from_arrays
from gpu_thyro.modality.protocol import FileModality, Findings, Modality, SkipsTraining, Source
from gpu_thyro.modality.tabular import Reading, Surroundings, TableModality
from gpu_thyro.study.cohort import ROLES, Cohort, Sample, read_cohort, unnamed_split_columns
from gpu_thyro.study.columns import subgroups_of
from gpu_thyro.study.labels import Classes, find_classes
from gpu_thyro.study.settings import Settings
from gpu_thyro.study.study_file import Study, read_study
from gpu_thyro.study.table import is_missing, plain_name, read_table
from gpu_thyro.workflow.duplicates import distinct_sources, shared_files
from gpu_thyro.workflow.locked_settings import (
    settings_from_model,
    with_models_columns,
    with_models_modalities,
)
from gpu_thyro.workflow.modalities import MODALITIES

Purpose = Literal["check", "extract", "run", "predict"]


@dataclass(frozen=True)
class Part:
    """One modality of a study."""

    modality: Modality[Any]
    settings: Settings
    sources: list[Source] = field(default_factory=list)
    damaged: dict[Source, str] = field(default_factory=dict)
    reading: Reading | None = None
    """In place of sources, for a modality that reads tables."""

    @property
    def samples(self) -> set[str]:
        return set(self.reading.samples if self.reading else (own.sample for own in self.sources))


@dataclass
class Prepared:
    study: Study
    cohort: Cohort
    classes: Classes | None = None
    parts: list[Part] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    subgroups: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """By column and level, the samples' names."""
    is_untrained: bool = False
    """Whether `run` does without training, for want of labels."""

    def outcome(self, sample: Sample) -> int | None:
        return self.classes.outcome(sample.label) if self.classes else None

    @property
    def training(self) -> list[Sample]:
        """By name, so that the order of the sheet's rows changes no model."""
        labelled = (sample for sample in self.cohort.samples if self.outcome(sample) is not None)
        return sorted((own for own in labelled if own.split == "train"), key=lambda own: own.name)

    def outcomes_and_patients(self, samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray]:
        outcomes = np.array([self.outcome(sample) for sample in samples], int)
        return outcomes, np.array([sample.patient for sample in samples], str)

    def shortage(self, title: str, samples: Sequence[Sample]) -> str | None:
        """Why these training samples are too few, if they are."""
        counts = patients_per_class(*self.outcomes_and_patients(samples))
        if self.classes is None or min(counts) >= MIN_PATIENTS_PER_CLASS:
            return None
        return (
            f"{self.cohort.table.path}: too few patients to train {title} on: {counts[0]} "
            f"{self.classes.negative!r} and {counts[1]} {self.classes.positive!r}. "
            f"Each class needs at least {MIN_PATIENTS_PER_CLASS}."
        )


def prepare(path: Path, purpose: Purpose, locked: ModelFolder | None = None) -> Prepared:
    """Raises `InputError` with all the problems that there are."""
    problems: list[str] = []
    try:
        prepared = _prepare(path, purpose, locked, problems)
    except InputError as error:
        raise InputError(*problems, *error.problems) from None
    if problems:
        raise InputError(*problems)
    return prepared


def _prepare(
    path: Path, purpose: Purpose, locked: ModelFolder | None, problems: list[str]
) -> Prepared:
    kinds = {name: modality.settings_type for name, modality in MODALITIES.items()}
    study = read_study(path, kinds, problems)
    named = set(study.modalities)
    study = with_models_modalities(study, locked) if locked else study
    if not study.modalities and not study.names_a_modality:
        names = ", ".join(f"[{name}]" for name in kinds if not locked or name in locked.models)
        hint = " A study for `predict` needs none, and that command checks it." * (not locked)
        problems.append(
            f"{path}: there is nothing to run. Add a table for a modality: {names}.{hint}"
        )
    headings = _columns_used(study) + list(locked.columns.values() if locked else ())
    table = read_table(study.sheet, headings)
    study = with_models_columns(study, locked, table) if locked else study
    is_training = purpose in ("check", "run")
    cohort = read_cohort(table, study.cohort, problems, training=is_training)
    prepared = Prepared(study, cohort)
    if cohort.left_out:
        rows, first = counted(len(cohort.left_out), "row"), cohort.left_out[0].reason
        prepared.warnings.append(f"Left out {rows}; the first is {first}.")
    if is_training and not table.find(study.cohort.split or "split"):
        prepared.warnings += [
            f'Every labelled sample trains. To hold some back, set split = "{column}" in [cohort].'
            for column in unnamed_split_columns(table)
        ]
    if locked and "sample" in locked.columns and "sample" not in cohort.roles:
        prepared.warnings.append(
            f"There is no column {locked.columns['sample']!r}, so the rows are numbered from 1. "
            "To name them, set `sample` in [cohort]."
        )
    _settle_classes(prepared, purpose, locked, problems)
    for column in study.validation.subgroups:
        try:
            prepared.subgroups[column] = subgroups_of(cohort, column)
        except InputError as error:
            problems += error.problems

    problems += _read_parts(prepared, named, purpose, locked)

    for part in prepared.parts if not locked else ():
        # While files are missing, only the sheet's own count can be judged.
        having = part.samples
        samples = [own for own in prepared.training if problems or own.name in having]
        if shortage := prepared.shortage(part.modality.title, samples):
            prepared.is_untrained = _can_skip_training(study)
            problems += [] if prepared.is_untrained else [shortage]
    return prepared


def _read_parts(
    prepared: Prepared, named: Collection[str], purpose: Purpose, locked: ModelFolder | None
) -> list[str]:
    """Returns the problems. A modality that was not named may be absent, but never faulty."""
    problems, absences = list[str](), dict[str, str]()
    for name, settings in prepared.study.modalities.items():
        findings = Findings()
        parts = _read_part(name, settings, prepared, purpose, locked, findings)
        lacks = [own for own in findings.problems if isinstance(own, Absence)]
        if lacks and name not in named:
            absences[name] = lacks[0]
        else:
            problems += findings.problems + ([] if locked else findings.conflicts)
            prepared.parts += parts
            prepared.warnings += findings.warnings
    used = {part.modality.name for part in prepared.parts}
    for name in locked.models if locked else ():
        if name in MODALITIES.keys() - used:
            why = absences.get(name, "Give the study that table, to say where its data are.")
            prepared.warnings.append(f"The model's [{name}] is not used. {why}")
    return problems + ([] if prepared.parts else list(absences.values()))


def _read_part(
    name: str,
    settings: Settings,
    prepared: Prepared,
    purpose: Purpose,
    locked: ModelFolder | None,
    findings: Findings,
) -> list[Part]:
    modality, cohort = MODALITIES[name], prepared.cohort
    if locked and name not in locked.models:
        findings.problems.append(
            f"{prepared.study.path}: the model folder has no model for [{name}]."
        )
        return []
    if locked:
        stored = locked.models[name].settings
        settings = settings_from_model(modality, settings, stored, cohort.table, findings.warnings)
    if isinstance(modality, TableModality):
        return _read_tables(modality, settings, prepared, locked, findings)
    return [_find_files(modality, settings, cohort, purpose, findings)]


def _can_skip_training(study: Study) -> bool:
    return bool(study.modalities) and all(
        isinstance(modality := MODALITIES[name], SkipsTraining)
        and modality.can_skip_training(settings)
        for name, settings in study.modalities.items()
    )


def _columns_used(study: Study, but_by: str = "") -> list[str]:
    columns = [getattr(study.cohort, role) or role for role in ROLES]
    columns += [study.cohort.bethesda or "bethesda", *study.validation.subgroups]
    for name in study.modalities.keys() - {but_by}:
        modality, settings = MODALITIES[name], study.modalities[name]
        columns += [getattr(settings, key) for key in modality.column_keys]
        if isinstance(modality, TableModality):
            columns += modality.sheet_columns(settings)
    return [name for name in columns if isinstance(name, str)]


def _find_files(
    modality: Modality[Any],
    settings: Settings,
    cohort: Cohort,
    purpose: Purpose,
    findings: Findings,
) -> Part:
    modality = cast(FileModality[Any], modality)
    sources = distinct_sources(modality.sources(settings, cohort, findings))
    modality.inspect(sources, settings, findings, purpose == "check")
    is_training = purpose in ("check", "run")
    findings.problems += shared_files(cohort, sources, findings.damaged if is_training else sources)
    return Part(modality, settings, sources, findings.damaged)


def _read_tables(
    modality: TableModality[Any],
    settings: Settings,
    prepared: Prepared,
    locked: ModelFolder | None,
    findings: Findings,
) -> list[Part]:
    """The part, unless its tables are refused."""
    study, name = prepared.study, modality.name
    surroundings = Surroundings(
        study.path.parent,
        prepared.cohort,
        frozenset(map(plain_name, _columns_used(study, but_by=name))),
        prepared.classes.positive if prepared.classes else "",
        len(study.modalities) == 1,
        from_arrays(modality.model_type.target, locked.models[name].arrays) if locked else None,
    )
    try:
        reading = modality.read(settings, surroundings, findings)
    except InputError as error:
        findings.problems += error.problems
        return []
    return [Part(modality, settings.model_copy(update=reading.settled), reading=reading)]


def _settle_classes(
    prepared: Prepared, purpose: Purpose, locked: ModelFolder | None, problems: list[str]
) -> None:
    cohort, settings = prepared.cohort, prepared.study.cohort
    labels = [sample.label for sample in cohort.samples if not is_missing(sample.label)]
    if locked:
        prepared.classes = locked.classes
        if strange := sorted({label for label in labels if locked.classes.outcome(label) is None}):
            prepared.warnings.append(
                f"The model does not know the labels {listing(map(repr, strange))}; "
                "those samples are scored as unlabelled."
            )
    elif purpose != "extract" and not labels and _can_skip_training(prepared.study):
        prepared.classes = Classes("benign", "malignant")
        prepared.warnings.append(
            "No sample has a label, so nothing is trained or validated. If the sheet has "
            "diagnoses, name their column as `label` in [cohort]."
        )
    elif purpose == "check" and not labels:
        prepared.warnings.append(
            "No sample has a label: this study can `extract` or `predict`, not `run`."
        )
    elif purpose != "extract" and "label" in cohort.roles:
        try:
            where = f"{cohort.table.path}, column {cohort.roles['label']!r}"
            prepared.classes = find_classes(labels, settings.positive, where)
        except InputError as error:
            problems += error.problems
    elif purpose == "run" and not settings.label:
        problems.append(
            f"{cohort.table.path}: there is no column 'label'. Name the diagnosis as `label` in "
            f"[cohort]; the columns are {listing(map(repr, cohort.table.columns), most=30)}."
        )
