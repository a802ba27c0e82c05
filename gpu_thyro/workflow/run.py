"""`run`: extract, validate, lock the models, report."""

from collections import defaultdict
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.errors import InputError
from gpu_thyro.files import write_csv
from gpu_thyro.learn.folds import CannotFitError, Split, plan_folds, splits_of
from gpu_thyro.learn.model_folder import LockedModel, ModelFolder, save_models
from gpu_thyro.learn.plain_arrays import to_arrays
from gpu_thyro.report.page import Section
from gpu_thyro.study.cohort import Sample
from gpu_thyro.study.labels import Classes
from gpu_thyro.workflow.file_passes import Extracted, Fitted, extract_files, measurement_hash
from gpu_thyro.workflow.fitting import (
    TrainingSet,
    check_trainer,
    choose_trainer,
    fit_models,
    permutation_test,
    side_analyses,
)
from gpu_thyro.workflow.job import Job, Outcome, start_job
from gpu_thyro.workflow.listener import Listener
from gpu_thyro.workflow.prepare import Part, prepare
from gpu_thyro.workflow.scoring import Scoring, finish_with_report

THRESHOLD = 0.5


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
    with start_job("run", prepared, Path(out).absolute(), device, ray, workers, listener) as job:
        check_trainer(trainer, job.placement.device)
        plan = _write_fold_plan(job)
        sections, models = [], {}
        for part in prepared.parts:
            section, models[part.modality.name] = _run_modality(job, part, classes, plan, trainer)
            sections.append(section)
        save_models(job.output.draft / "model", ModelFolder(classes, THRESHOLD, models))
        return finish_with_report(job, sections)


def _write_fold_plan(job: Job) -> np.ndarray:
    """One plan for all modalities, made before any file has been read."""
    samples, settings = job.prepared.training, job.prepared.study.validation
    plan = plan_folds(
        *job.prepared.outcomes_and_patients(samples),
        folds=settings.folds,
        repeats=settings.repeats,
        seed=settings.seed,
    )
    if (folds := plan.max() + 1) < settings.folds:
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
) -> tuple[Section, LockedModel]:
    prepared, modality = job.prepared, part.modality
    extracted = extract_files(job, part)
    planned = prepared.training
    has_data = np.array([sample.name in extracted.records for sample in planned])
    samples = [sample for sample, present in zip(planned, has_data, strict=True) if present]
    if shortage := prepared.shortage(modality.title, samples):
        raise InputError(*extracted.losses.values(), shortage)

    records = [extracted.records[sample.name] for sample in samples]
    rows = modality.training_rows(records, part.settings)
    training = TrainingSet(
        modality,
        part.settings,
        prepared.study.validation,
        choose_trainer(trainer, job.placement.device.kind, rows),
        records,
        *prepared.outcomes_and_patients(samples),
    )
    splits = splits_of(plan[:, has_data])
    locked, fold_models = fit_models(job, training, splits)

    cohort = prepared.cohort.samples
    models_of = _models_by_sample(cohort, training.patients, splits, fold_models, locked)
    scoring = Scoring(job, part, extracted, models_of, classes, THRESHOLD)
    predictions = scoring.predictions({sample.name: _set_of(sample) for sample in cohort})
    judged = predictions[predictions["label"] != ""]
    metrics = scoring.metrics(judged) | side_analyses(job, training, splits)
    if training.validation.paper_protocol:
        metrics["paper_protocol"] = _paper_protocol(job, training, extracted, samples, splits)
    if training.validation.permutations:
        metrics["permutations"] = permutation_test(job, training, metrics["cv"]["auc"]["estimate"])
    section = scoring.describe(
        predictions, judged, metrics, locked, list(filter(None, fold_models))
    )

    names = {sample.name for sample in samples}
    return section, LockedModel(
        settings=part.settings.model_dump(mode="json"),
        arrays=to_arrays(locked.model),
        trained_on=sorted(
            measurement_hash(source, extract)
            for source, extract in extracted.extracts.items()
            if source.sample in names
        ),
    )


def _set_of(sample: Sample) -> str:
    if not sample.label:
        return "new"
    return "cv" if sample.split == "train" else "validation"


def _models_by_sample(
    cohort: Sequence[Sample],
    patients: np.ndarray,
    splits: Sequence[Split],
    fold_models: Sequence[Fitted | None],
    locked: Fitted,
) -> dict[str, list[Fitted]]:
    """No sample, labelled or not, is scored by a model that has seen its patient."""
    blind_to: dict[str, list[Fitted]] = defaultdict(list)
    for (_, held), model in zip(splits, fold_models, strict=True):
        for patient in set(patients[held].tolist()):
            blind_to[patient] += [model] if model else []
    return {sample.name: blind_to.get(sample.patient, [locked]) for sample in cohort}


def _paper_protocol(
    job: Job,
    training: TrainingSet,
    extracted: Extracted,
    samples: Sequence[Sample],
    splits: Sequence[Split],
) -> dict[str, Any] | None:
    names = sorted(extracted.records.keys() - {sample.name for sample in samples})
    others, seed = [extracted.records[name] for name in names], training.validation.seed
    try:
        return training.modality.paper_protocol(
            training.settings, training.labelled, others, splits, seed
        )
    except CannotFitError as error:
        job.warn(f"The paper's protocol could not be followed: {error}.")
        return None
