"""`run`: extract, validate, lock the models, report."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from gpu_thyro.errors import InputError
from gpu_thyro.files import write_csv
from gpu_thyro.learn.folds import CannotFitError, Split, plan_folds, splits_of
from gpu_thyro.learn.model_folder import LockedModel, ModelFolder, save_models
from gpu_thyro.learn.plain_arrays import to_arrays
from gpu_thyro.modality.protocol import FollowsPaper, SkipsTraining
from gpu_thyro.stats.drift import profile_of
from gpu_thyro.study.cohort import Sample
from gpu_thyro.study.labels import Classes
from gpu_thyro.workflow.extraction import extract_part, fingerprints
from gpu_thyro.workflow.file_passes import Extracted
from gpu_thyro.workflow.fitting import (
    Fitted,
    TrainingSet,
    bootstrap,
    check_trainer,
    fit_models,
    place_fits,
    side_analyses,
)
from gpu_thyro.workflow.fusing import fit_stacks, fuse, locked_stack
from gpu_thyro.workflow.job import Job, Outcome, start_job
from gpu_thyro.workflow.listener import Listener
from gpu_thyro.workflow.locked_settings import columns_to_lock, settings_to_lock
from gpu_thyro.workflow.modalities import FUSION
from gpu_thyro.workflow.permutations import permutation_test
from gpu_thyro.workflow.prepare import Part, prepare
from gpu_thyro.workflow.scoring import Assessed, Roles, Scoring


def run(
    study: str | PathLike[str],
    out: str | PathLike[str],
    *,
    device: str = "auto",
    ray: str = "auto",
    trainer: str = "auto",
    workers: int | None = None,
    listener: Listener | None = None,
) -> Outcome:
    """Take a study from its raw files to validated, locked models and a report, in `out`.

    Running again into the same folder recomputes only what changed. Raises `InputError`, listing
    every problem, if the study is refused. The options are those of the command line.
    """
    prepared = prepare(Path(study), "run")
    classes = prepared.classes
    assert classes is not None
    with start_job("run", prepared, Path(out), device, ray, workers, listener) as job:
        check_trainer(trainer, job.placement)
        if prepared.is_untrained:
            results = [_run_untrained(job, part, classes) for part in prepared.parts]
        else:
            plan = _write_fold_plan(job)
            results = [_run_modality(job, part, classes, plan, trainer) for part in prepared.parts]
        assessed = [own for own, _ in results]
        sections = [own.section for own in assessed]
        models = {own.section.name: model for own, model in results}
        if len(assessed) > 1 and (settings := prepared.study.fusion).enabled:
            stacks = fit_stacks(job, assessed, plan)
            if stacks[0]:
                roles = Roles.in_run(prepared, plan)
                sections.insert(0, fuse(job, assessed, stacks, roles, classes, settings))
                models[FUSION] = locked_stack(stacks[0], settings)
        locked = ModelFolder(classes, models, columns_to_lock(prepared.cohort))
        save_models(job.output.draft / "model", locked)
        return job.finish(sections)


def _write_fold_plan(job: Job) -> np.ndarray:
    """One plan for all modalities, made before any file has been read."""
    samples, settings = job.prepared.training, job.prepared.study.validation
    plan = plan_folds(
        *job.prepared.outcomes_and_patients(samples),
        folds=settings.folds,
        repeats=settings.repeats,
        seed=settings.seed,
    )
    job.folds = folds = int(plan.max()) + 1
    if folds < settings.folds:
        job.listener.note(f"Using {folds} folds: the smaller class has only that many patients.")
    rows = [
        (sample.name, sample.patient, repeat + 1, fold + 1)
        for repeat, of_sample in enumerate(plan)
        for sample, fold in zip(samples, of_sample, strict=True)
    ]
    columns = ["sample", "patient", "repeat", "fold"]
    write_csv(job.output.draft / "folds.csv", pd.DataFrame(rows, columns=columns))
    return plan


def _run_modality(
    job: Job, part: Part, classes: Classes, plan: np.ndarray, trainer: str
) -> tuple[Assessed, LockedModel]:
    prepared, modality = job.prepared, part.modality
    extracted = extract_part(job, part)
    planned = prepared.training
    has_data = np.array([sample.name in extracted.records for sample in planned])
    samples = [sample for sample, present in zip(planned, has_data, strict=True) if present]
    if shortage := prepared.shortage(modality.title, samples):
        raise InputError(*extracted.losses.values(), shortage)

    records = [extracted.records[sample.name] for sample in samples]
    training = TrainingSet(
        modality,
        part.settings,
        prepared.study.validation,
        *place_fits(job, part, records, trainer),
        records,
        *prepared.outcomes_and_patients(samples),
    )
    splits = splits_of(plan, among=has_data)
    locked, fold_models = fit_models(job, training, splits)

    if (target := training.validation.target_sensitivity) and not any(
        locked.inner_risks < locked.threshold
    ):
        job.warn(f"{modality.title} reaches {target:.0%} sensitivity only by flagging everyone.")
    fits, names = [locked, *fold_models], np.array([sample.name for sample in samples], object)
    inner = [
        dict(zip(names[rows], fitted.inner_risks.tolist(), strict=True)) if fitted else {}
        for fitted, rows in zip(
            fits, [np.arange(len(names)), *(own for own, _ in splits)], strict=True
        )
    ]

    scoring = Scoring(job, part, extracted, fits, Roles.in_run(prepared, plan), classes)
    metrics, splits = scoring.metrics, [split for split in splits if len(split[1])]
    metrics |= side_analyses(job, training, splits) | bootstrap(job, training, locked)
    if training.validation.paper_protocol and isinstance(modality, FollowsPaper):
        paper = _paper_protocol(job, modality, training, extracted, samples, splits)
        metrics["paper_protocol"] = paper
    if training.validation.permutations:
        metrics["permutations"] = permutation_test(job, training, metrics["cv"]["auc"]["estimate"])

    inputs = fingerprints(extracted, locked.model, prepared.cohort)
    return Assessed(scoring.describe(), scoring.risks, inner), LockedModel(
        settings=settings_to_lock(modality, part.settings),
        arrays=to_arrays(locked.model),
        threshold=locked.threshold,
        trained_on=sorted(inputs[source] for source in inputs if source.sample in inner[0]),
        profile=profile_of([locked.model.features(record) for record in records]),
    )


def _run_untrained(job: Job, part: Part, classes: Classes) -> tuple[Assessed, LockedModel]:
    extracted, threshold = extract_part(job, part), job.prepared.study.validation.threshold
    record = next(iter(extracted.records.values()))
    model = cast(SkipsTraining, part.modality).untrained_model(part.settings, record)
    roles = Roles.all_new(job.prepared)
    scoring = Scoring(job, part, extracted, [Fitted(model, threshold)], roles, classes)
    settings = settings_to_lock(part.modality, part.settings)
    return Assessed(scoring.describe(), scoring.risks), LockedModel(
        settings, to_arrays(model), threshold
    )


def _paper_protocol(
    job: Job,
    modality: FollowsPaper,
    training: TrainingSet,
    extracted: Extracted,
    samples: Sequence[Sample],
    splits: Sequence[Split],
) -> dict[str, Any] | None:
    names = sorted(extracted.records.keys() - {sample.name for sample in samples})
    others, seed = [extracted.records[name] for name in names], training.validation.seed
    try:
        return modality.paper_protocol(training.settings, training.labelled, others, splits, seed)
    except CannotFitError as error:
        job.warn(f"The paper's protocol could not be followed: {error}.")
        return None
