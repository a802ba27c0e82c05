"""Asking each modality of a study what it finds to work on."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from gpu_thyro.errors import Absence, InputError
from gpu_thyro.learn.model_folder import ModelFolder
from gpu_thyro.modality.inputs import (
    Batches,
    FileInputs,
    Inputs,
    Problems,
    StudyContext,
    TableInputs,
)
from gpu_thyro.study.origins import read_batches
from gpu_thyro.study.settings import BatchSettings
from gpu_thyro.study.table import plain_name
from gpu_thyro.workflow.duplicates import shared_files
from gpu_thyro.workflow.locked_settings import (
    settings_from_model,
)
from gpu_thyro.workflow.modalities import MODALITIES, in_order
from gpu_thyro.workflow.review import giveaway_warnings, review_size
from gpu_thyro.workflow.stages.plan.values import Part, Plan
from gpu_thyro.workflow.study_columns import (
    columns_used,
)


def inspect_parts(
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
    assert isinstance(inputs, FileInputs | TableInputs)
    if isinstance(inputs, FileInputs):
        uncompared = inputs.damaged if plan.is_for_training else inputs.sources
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


def reviewed(plan: Plan, part: Part) -> Part:
    """Warn of columns that give the diagnosis away, and add the minimum sample size."""
    if not isinstance(part.inputs, TableInputs):
        return part
    plan.warnings += giveaway_warnings(
        part.modality, part.settings, part.inputs, plan.cohort, plan.samples
    )
    return replace(part, size=review_size(part.modality, part.settings, part.inputs, plan.samples))
