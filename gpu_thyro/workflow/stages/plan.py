"""The plan stage: reading a study, its sheet and its files' headers, and finding every problem."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from gpu_thyro.errors import Absence, InputError, listing
from gpu_thyro.hashing import CONTENT
from gpu_thyro.learn.folds import MIN_PATIENTS_PER_CLASS, patients_per_class
from gpu_thyro.learn.model_folder import ModelFolder
from gpu_thyro.modality.contract import Modality
from gpu_thyro.modality.inputs import (
    Batches,
    FileInputs,
    Inputs,
    Problems,
    StudyContext,
    TableInputs,
)
from gpu_thyro.study.cohort import Cohort, read_cohort
from gpu_thyro.study.columns import cytology_by_sample, review_cytology, subgroups_of
from gpu_thyro.study.custom_names import CUSTOM
from gpu_thyro.study.cytology_categories import INDETERMINATE
from gpu_thyro.study.labels import Classes, find_classes
from gpu_thyro.study.levels import holds_cytology
from gpu_thyro.study.origins import read_batches, usual_origins
from gpu_thyro.study.settings import BatchSettings, Settings
from gpu_thyro.study.splits import unnamed_split_columns
from gpu_thyro.study.study_file import Study, StudySource, read_study
from gpu_thyro.study.table import is_missing, plain_name
from gpu_thyro.workflow.duplicates import shared_files
from gpu_thyro.workflow.locked_settings import (
    settings_from_model,
    with_models_columns,
    with_models_modalities,
)
from gpu_thyro.workflow.modalities import MODALITIES, in_order
from gpu_thyro.workflow.review import SizeReview, giveaway_warnings, review_size, shared_columns
from gpu_thyro.workflow.study_columns import (
    columns_named,
    columns_used,
    modality_columns,
    models_columns,
)

Purpose = Literal["check", "extract", "run", "predict"]


@dataclass(frozen=True)
class Part:
    """One modality of a study, with its settings and what it found to work on."""

    modality: Modality[Any, Any, Any]
    settings: Settings
    inputs: FileInputs | TableInputs
    batches: Batches = field(default_factory=dict)
    """Its own batches, beside the cohort's: each sample's "plate", or the "batch" that it names."""
    size: SizeReview | None = None
    """Riley's minimum sample size, in `check` and `run`, for a modality to which it applies."""


@dataclass
class Plan:
    study: Study
    cohort: Cohort
    purpose: Purpose
    classes: Classes | None = None
    parts: list[Part] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    subgroups: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """The samples' names, by column and level."""
    is_untrained: bool = False
    """Whether `run` does without training, for want of labels."""
    unused_titles: list[str] = field(default_factory=list)
    """In `predict`, the model's modalities that the cohort has no data for."""
    known_patients: frozenset[str] = frozenset()
    """In `predict`, the patients that the model was trained on. They are scored, but not judged."""

    fingerprint: str = CONTENT
    """The hash by which the models know their training files."""

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The cohort's samples as in a `Dataset`, in the order of the sheet.

        Beside `patient`, `outcome` and `set`, each has its `site` and `batch` (empty if unknown),
        its `date` (the first day of a month or year; NaT if unknown), its `diagnosis` as written,
        and whether its cytology `is_indeterminate`.
        """
        is_trained = self.purpose in ("check", "run") and not self.is_untrained
        rows = []
        for sample in self.cohort.samples:
            outcome = self.classes.outcome(sample.label) if self.classes else None
            is_new = outcome is None or not is_trained
            rows.append(
                {
                    "sample": sample.name,
                    "patient": sample.patient,
                    "outcome": outcome,
                    "set": "new" if is_new else "cv" if sample.split == "train" else "validation",
                    "site": sample.site,
                    "batch": sample.batch,
                    "date": sample.dates[0].first if sample.dates else None,
                    "diagnosis": sample.label,
                    "is_indeterminate": self.cytology.get(sample.name) in INDETERMINATE,
                }
            )
        table = pd.DataFrame(rows).astype({"outcome": float, "date": "datetime64[s]"})
        return table.set_index("sample")

    @cached_property
    def cytology(self) -> dict[str, str]:
        """The cytology category of each sample that has one, from the cohort or a predictor."""
        table = self.cohort.table
        used = set(map(plain_name, modality_columns(self.study)))
        predictors = [column for column in table.columns if plain_name(column) in used]
        return cytology_by_sample(
            self.cohort, *(name for name in predictors if holds_cytology(name, table.known(name)))
        )

    @property
    def source_files(self) -> list[Path]:
        """The files of all the modalities that extract files one by one."""
        inputs = (part.inputs for part in self.parts if isinstance(part.inputs, FileInputs))
        return [path for each in inputs for source in each.sources for path in source.paths]

    def require_classes(self) -> Classes:
        assert self.classes is not None, "only `extract` and `check` go without labels"
        return self.classes

    def shortage(self, title: str, samples: pd.DataFrame) -> str | None:
        """Why the training samples among these are too few, if they are."""
        training = samples[samples["set"] == "cv"]
        counts = patients_per_class(training["outcome"].to_numpy(), training["patient"].to_numpy())
        if self.classes is None or min(counts) >= MIN_PATIENTS_PER_CLASS:
            return None
        return (
            f"{self.cohort.table.path}: too few patients to train {title} on: {counts[0]} "
            f"{self.classes.negative!r} and {counts[1]} {self.classes.positive!r}. "
            f"Each class needs at least {MIN_PATIENTS_PER_CLASS}."
        )


def make_plan(
    source: StudySource | pd.DataFrame,
    purpose: Purpose,
    locked: ModelFolder | None = None,
    models: Mapping[str, Any] | None = None,
) -> Plan:
    """Raises `InputError` with every problem.

    For `predict`, `models` are those in `locked` that are to be used.
    """
    problems: list[str] = []
    try:
        plan = _plan(source, purpose, locked, models or {}, problems)
    except InputError as error:
        raise InputError(*problems, *error.problems) from None
    if problems:
        raise InputError(*problems)
    return plan


def _plan(
    source: StudySource | pd.DataFrame,
    purpose: Purpose,
    locked: ModelFolder | None,
    models: Mapping[str, Any],
    problems: list[str],
) -> Plan:
    kinds = {name: modality.settings_type for name, modality in MODALITIES.items()}
    tables = kinds | {CUSTOM: MODALITIES[CUSTOM].settings_type}
    study = read_study(source, tables, problems, may_be_sheet=purpose == "predict")
    named = set(study.modalities)
    study = with_models_modalities(study, locked) if locked else study
    if not study.modalities and not study.names_a_modality:
        offered = in_order(locked.models) if locked else [*kinds, f"{CUSTOM}.NAME"]
        names = ", ".join(f"[{name}]" for name in offered)
        hint = "" if locked else " A study for `predict` needs none, and that command checks it."
        problems.append(
            f"{study.path}: there is nothing to run. Add a table for a modality: {names}.{hint}"
        )
    headings = columns_used(study) + list(locked.columns.values() if locked else ())
    table = study.read_sheet(headings)
    is_cytology_named = study.cohort.bethesda is not None
    study = with_models_columns(study, locked, table) if locked else study
    is_training = purpose in ("check", "run")
    taken = modality_columns(study) + (models_columns(locked) if locked else [])
    cohort = read_cohort(
        table,
        study.cohort,
        problems,
        training=is_training,
        validation=study.validation,
        usual_origins=usual_origins(taken, locked.columns if locked else {}),
    )
    if not cohort.samples:
        raise InputError(f"{table.path}: no row can be used.", *cohort.warnings)
    plan = Plan(study, cohort, purpose, fingerprint=locked.fingerprint if locked else CONTENT)
    plan.warnings += [*table.notes, *cohort.warnings]
    table.require_sound(columns_named(study), cohort.rows)
    is_split_settled = study.cohort.split is not None or study.validation.holds_out
    if is_training and "split" not in cohort.roles and not is_split_settled:
        plan.warnings += [
            f'Every labelled sample trains. To hold some back, set split = "{column}" in [cohort].'
            for column in unnamed_split_columns(table)
        ]
    if locked and "sample" in locked.columns and "sample" not in cohort.roles:
        plan.warnings.append(
            f"There is no column {locked.columns['sample']!r}, so the rows are numbered from 1. "
            "To name them, set `sample` in [cohort]."
        )
    _settle_classes(plan, purpose, locked, problems)
    try:
        plan.warnings += review_cytology(cohort, is_named=is_cytology_named)
    except InputError as error:
        problems += error.problems
    for column in study.validation.subgroups:
        try:
            plan.subgroups[column] = subgroups_of(cohort, column)
        except InputError as error:
            problems += error.problems

    problems += _inspect_parts(plan, named, locked, models)
    shortages = []
    for part in plan.parts if not locked else ():
        # While files are missing, only the sheet's own count can be judged.
        is_counted = plan.samples.index.isin(part.inputs.sample_names()) | bool(problems)
        if shortage := plan.shortage(part.modality.title, plan.samples[is_counted]):
            shortages.append(shortage)
    if shortages and _can_skip_training(study):
        return replace(plan, is_untrained=True)
    problems += shortages
    if is_training and not problems:
        plan.parts = [_reviewed(plan, part) for part in plan.parts]
        plan.warnings += shared_columns({part.modality: part.settings for part in plan.parts})
    return plan


def _reviewed(plan: Plan, part: Part) -> Part:
    if not isinstance(part.inputs, TableInputs):
        return part
    plan.warnings += giveaway_warnings(
        part.modality, part.settings, part.inputs, plan.cohort, plan.samples
    )
    return replace(part, size=review_size(part.modality, part.settings, part.inputs, plan.samples))


def _inspect_parts(
    plan: Plan, named: Collection[str], locked: ModelFolder | None, models: Mapping[str, Any]
) -> list[str]:
    """Returns the problems. A modality that was not named may be absent, but never faulty."""
    errors, absences = list[str](), dict[str, str]()
    for name in plan.study.modalities:
        if locked and name not in locked.models:
            errors.append(f"{plan.study.path}: the model folder has no model for [{name}].")
            continue
        if locked and name not in models:
            continue
        problems = Problems()
        part = _inspect(plan, name, locked, models.get(name), problems)
        lacks = [error for error in problems.errors if isinstance(error, Absence)]
        if lacks and name not in named:
            absences[name] = lacks[0]
        elif locked and part and not problems.errors and not part.inputs.sample_names():
            absences[name] = f"No sample has a result for [{name}]."
            plan.warnings += problems.warnings
        else:
            errors += problems.errors + ([] if locked else problems.conflicts)
            plan.parts += [part] if part else []
            plan.warnings += problems.warnings
    used = {part.modality.name for part in plan.parts}
    for name in (name for name in in_order(models) if name not in used):
        why = absences.get(name, "Give the study that table, to say where its data are.")
        plan.warnings.append(f"The model's [{name}] is not used. {why}")
        plan.unused_titles.append(MODALITIES[name].title)
    return errors + ([] if plan.parts else list(absences.values()))


def _inspect(
    plan: Plan, name: str, locked: ModelFolder | None, model: Any, problems: Problems
) -> Part | None:
    """The modality's part of the study, unless its inputs are refused."""
    study, cohort, modality = plan.study, plan.cohort, MODALITIES[name]
    settings = study.modalities[name]
    if locked:
        stored = locked.models[name].settings
        settings = settings_from_model(modality, settings, stored, cohort.table, problems.warnings)
    others = [*columns_used(study, but_by=name), *cohort.roles.values()]
    context = StudyContext(
        folder=study.path.parent,
        cohort=cohort,
        other_columns=frozenset(map(plain_name, others)),
        positive=plan.classes.positive if plan.classes else "",
        is_alone=len(study.modalities) == 1,
        is_thorough=plan.purpose == "check",
        model=model,
    )
    try:
        inputs = modality.inspect(settings, context, problems)
        batches = _batches(plan, name, inputs)
    except InputError as error:
        problems.errors += error.problems
        return None
    if isinstance(inputs, TableInputs):
        return Part(modality, settings.model_copy(update=inputs.settled), inputs, batches)
    assert isinstance(inputs, FileInputs)
    uncompared = inputs.damaged if plan.purpose in ("check", "run") else inputs.sources
    problems.errors += shared_files(cohort, inputs.sources, uncompared)
    return Part(modality, settings.model_copy(update=inputs.settled), inputs, batches)


def _batches(plan: Plan, name: str, inputs: Inputs[Any]) -> Batches:
    named = plan.study.batches.get(name, BatchSettings()).batch
    batches = dict(inputs.batches) if isinstance(inputs, TableInputs) and named is not False else {}
    if named:
        column = plan.cohort.table.require(named, f"`batch` in [{name}]")
        present = inputs.sample_names()
        samples = [sample for sample in plan.cohort.samples if sample.name in present]
        levels = zip(samples, read_batches(samples, column), strict=True)
        batches["batch"] = {sample.name: level for sample, level in levels if level}
    return batches


def _can_skip_training(study: Study) -> bool:
    return bool(study.modalities) and all(
        MODALITIES[name].can_skip_training(settings) for name, settings in study.modalities.items()
    )


def _settle_classes(
    plan: Plan, purpose: Purpose, locked: ModelFolder | None, problems: list[str]
) -> None:
    cohort, settings = plan.cohort, plan.study.cohort
    labels = [sample.label for sample in cohort.samples if not is_missing(sample.label)]
    if locked:
        plan.classes = locked.classes
        if strange := sorted({label for label in labels if locked.classes.outcome(label) is None}):
            plan.warnings.append(
                f"The model does not know the labels {listing(map(repr, strange))}; "
                "those samples are scored as unlabelled."
            )
    elif purpose != "extract" and not labels and _can_skip_training(plan.study):
        plan.classes = Classes("benign", "malignant")
        plan.warnings.append(
            "No sample has a label, so nothing is trained or validated. If the sheet has "
            "diagnoses, name their column as `label` in [cohort]."
        )
    elif purpose == "check" and not labels:
        plan.warnings.append(
            "No sample has a label: this study can `extract` or `predict`, not `run`."
        )
    elif purpose != "extract" and "label" in cohort.roles:
        try:
            where = f"{cohort.table.path}, column {cohort.roles['label']!r}"
            plan.classes = find_classes(labels, settings.positive, settings.negative, where)
        except InputError as error:
            problems += error.problems
    elif purpose == "run" and not settings.label:
        problems.append(
            f"{cohort.table.path}: there is no column 'label'. Name the diagnosis as `label` in "
            f"[cohort]; the columns are {listing(map(repr, cohort.table.columns), most=30)}."
        )
