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
from gpu_thyro.modality.protocol import FollowsPaper
from gpu_thyro.report.page import Section
from gpu_thyro.study.cohort import Sample
from gpu_thyro.study.labels import Classes
from gpu_thyro.workflow.extraction import extract_part, fingerprints
from gpu_thyro.workflow.file_passes import Extracted
from gpu_thyro.workflow.file_tasks import Fitted
from gpu_thyro.workflow.fitting import (
    TrainingSet,
    bootstrap,
    check_trainer,
    fit_models,
    place_fits,
    side_analyses,
)
from gpu_thyro.workflow.job import Job, Outcome, start_job
from gpu_thyro.workflow.judging import metrics_of
from gpu_thyro.workflow.listener import Listener
from gpu_thyro.workflow.locked_settings import settings_to_lock
from gpu_thyro.workflow.permutations import permutation_test
from gpu_thyro.workflow.prepare import Part, Prepared, prepare
from gpu_thyro.workflow.scoring import Scoring, finish_with_report
from gpu_thyro.workflow.untrained import run_untrained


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
            results = [run_untrained(job, part, classes) for part in prepared.parts]
        else:
            plan = _write_fold_plan(job)
            results = [_run_modality(job, part, classes, plan, trainer) for part in prepared.parts]
        sections = [section for section, _ in results]
        models = {section.name: model for section, model in results}
        save_models(job.output.draft / "model", ModelFolder(classes, models))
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

    cohort = prepared.cohort.samples
    if (target := training.validation.target_sensitivity) and not any(
        locked.inner_risks < locked.threshold
    ):
        job.warn(f"{modality.title} reaches {target:.0%} sensitivity only by flagging everyone.")
    models_of = _models_by_sample(prepared, plan, fold_models, locked)
    scoring = Scoring(job, part, extracted, models_of, classes)
    predictions = scoring.predictions({sample.name: _set_of(sample) for sample in cohort})
    judged = predictions[predictions["label"] != ""]
    splits = [split for split in splits if len(split[1])]
    metrics = metrics_of(prepared, classes, judged, locked.threshold)
    metrics |= side_analyses(job, training, splits) | bootstrap(job, training, locked)
    if training.validation.paper_protocol and isinstance(modality, FollowsPaper):
        paper = _paper_protocol(job, modality, training, extracted, samples, splits)
        metrics["paper_protocol"] = paper
    if training.validation.permutations:
        metrics["permutations"] = permutation_test(job, training, metrics["cv"]["auc"]["estimate"])
    section = scoring.describe(
        predictions, judged, metrics, locked, list(filter(None, fold_models))
    )

    names = {sample.name for sample in samples}
    return section, LockedModel(
        settings=settings_to_lock(modality, part.settings),
        arrays=to_arrays(locked.model),
        threshold=locked.threshold,
        trained_on=sorted(
            fingerprint
            for source, fingerprint in fingerprints(
                extracted, locked.model, prepared.cohort
            ).items()
            if source.sample in names
        ),
    )


def _set_of(sample: Sample) -> str:
    if not sample.label:
        return "new"
    return "cv" if sample.split == "train" else "validation"


def _models_by_sample(
    prepared: Prepared, plan: np.ndarray, fold_models: Sequence[Fitted | None], locked: Fitted
) -> dict[str, list[Fitted]]:
    """No sample, labelled or not, is scored by a model that has seen its patient."""
    blind_to: dict[str, list[Fitted]] = defaultdict(list)
    planned = prepared.training
    for (_, held), model in zip(splits_of(plan), fold_models, strict=True):
        for patient in {planned[row].patient for row in held}:
            blind_to[patient] += [model] if model else []
    return {own.name: blind_to.get(own.patient, [locked]) for own in prepared.cohort.samples}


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
