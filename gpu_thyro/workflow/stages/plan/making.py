"""Making a plan, step by step. A problem stops it only when nothing more can be checked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from gpu_thyro.errors import InputError
from gpu_thyro.hashing import CONTENT
from gpu_thyro.learn.model_folder import ModelFolder
from gpu_thyro.study.cohort import read_cohort
from gpu_thyro.study.columns import review_cytology, subgroups_of
from gpu_thyro.study.custom_names import CUSTOM
from gpu_thyro.study.origins import usual_origins
from gpu_thyro.study.splits import unnamed_split_columns
from gpu_thyro.study.study_file import Study, StudySource, read_study
from gpu_thyro.workflow.locked_settings import (
    with_models_columns,
    with_models_modalities,
)
from gpu_thyro.workflow.modalities import MODALITIES, in_order
from gpu_thyro.workflow.review import shared_columns
from gpu_thyro.workflow.stages.plan.classes import can_skip_training, settle_classes
from gpu_thyro.workflow.stages.plan.parts import inspect_parts, reviewed
from gpu_thyro.workflow.stages.plan.values import FOR_TRAINING, Plan, Purpose
from gpu_thyro.workflow.study_columns import (
    columns_named,
    columns_used,
    modality_columns,
    models_columns,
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
    as_written = read_study(source, tables, problems, may_be_sheet=purpose == "predict")
    study = with_models_modalities(as_written, locked) if locked else as_written
    if not study.modalities and not study.names_a_modality:
        problems.append(_nothing_to_run(study, locked))
    plan = _with_its_cohort(study, purpose, locked, problems)
    plan.warnings += _doubts_of_columns(plan, locked)
    settle_classes(plan, locked, problems)
    with _noting(problems):
        plan.warnings += review_cytology(plan.cohort, is_named=study.cohort.bethesda is not None)
    for column in plan.study.validation.subgroups:
        with _noting(problems):
            plan.subgroups[column] = subgroups_of(plan.cohort, column)

    problems += inspect_parts(plan, set(as_written.modalities), locked, models)
    shortages = [] if locked else _shortages(plan, are_inputs_sound=not problems)
    if shortages and can_skip_training(plan.study):
        return replace(plan, is_untrained=True)
    problems += shortages
    if plan.is_for_training and not problems:
        plan.parts = [reviewed(plan, part) for part in plan.parts]
        plan.warnings += shared_columns({part.modality: part.settings for part in plan.parts})
    return plan


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems += error.problems


def _nothing_to_run(study: Study, locked: ModelFolder | None) -> str:
    offered = in_order(locked.models) if locked else [*MODALITIES, f"{CUSTOM}.NAME"]
    names = ", ".join(f"[{name}]" for name in offered)
    hint = "" if locked else " A study for `predict` needs none, and that command checks it."
    return f"{study.path}: there is nothing to run. Add a table for a modality: {names}.{hint}"


def _with_its_cohort(
    study: Study, purpose: Purpose, locked: ModelFolder | None, problems: list[str]
) -> Plan:
    """Read the sheet, and begin the plan."""
    table = study.read_sheet(columns_used(study) + list(locked.columns.values() if locked else ()))
    study = with_models_columns(study, locked, table) if locked else study
    taken = modality_columns(study) + (models_columns(locked) if locked else [])
    cohort = read_cohort(
        table,
        study.cohort,
        problems,
        training=purpose in FOR_TRAINING,
        validation=study.validation,
        usual_origins=usual_origins(taken, locked.columns if locked else {}),
    )
    if not cohort.samples:
        raise InputError(f"{table.path}: no row can be used.", *cohort.warnings)
    plan = Plan(study, cohort, purpose, fingerprint=locked.fingerprint if locked else CONTENT)
    plan.warnings += [*table.notes, *cohort.warnings]
    table.require_sound(columns_named(study), cohort.rows)
    return plan


def _doubts_of_columns(plan: Plan, locked: ModelFolder | None) -> Iterator[str]:
    study, cohort = plan.study, plan.cohort
    is_split_settled = study.cohort.split is not None or study.validation.holds_out
    if plan.is_for_training and "split" not in cohort.roles and not is_split_settled:
        yield from (
            f'Every labelled sample trains. To hold some back, set split = "{column}" in [cohort].'
            for column in unnamed_split_columns(cohort.table)
        )
    if locked and "sample" in locked.columns and "sample" not in cohort.roles:
        yield (
            f"There is no column {locked.columns['sample']!r}, so the rows are numbered from 1. "
            "To name them, set `sample` in [cohort]."
        )


def _shortages(plan: Plan, *, are_inputs_sound: bool) -> list[str]:
    """The tests with too few patients. While files are missing, only the sheet can be counted."""
    shortages, samples = [], plan.samples
    for part in plan.parts:
        tested = samples[samples.index.isin(part.inputs.sample_names())]
        if shortage := plan.shortage(part.modality.title, tested if are_inputs_sound else samples):
            shortages.append(shortage)
    return shortages
