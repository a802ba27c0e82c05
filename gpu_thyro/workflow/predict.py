"""`predict`: score a new cohort with locked models."""

from os import PathLike
from pathlib import Path

from gpu_thyro.errors import InputError, counted
from gpu_thyro.learn.model_folder import ModelFolder, load_models
from gpu_thyro.learn.plain_arrays import from_arrays
from gpu_thyro.report.page import Section
from gpu_thyro.workflow.extraction import extract_part, fingerprints
from gpu_thyro.workflow.file_tasks import Fitted
from gpu_thyro.workflow.job import Job, Outcome, start_job
from gpu_thyro.workflow.listener import Listener
from gpu_thyro.workflow.modalities import MODALITIES
from gpu_thyro.workflow.prepare import Part, prepare
from gpu_thyro.workflow.scoring import finish_with_report, score_as_new


def predict(
    model: str | PathLike[str],
    study: str | PathLike[str],
    out: str | PathLike[str],
    *,
    device: str = "auto",
    ray: str = "auto",
    workers: int | None = None,
    listener: Listener | None = None,
) -> Outcome:
    """Score every sample of `study` with a run's `model` folder, each sample on its own.

    Every setting comes from the model. Where the sheet has labels, accuracy is reported too.
    """
    locked = load_models(Path(model), MODALITIES)
    fitted = {}
    for name, stored in locked.models.items():
        try:
            kind = MODALITIES[name].model_type
            fitted[name] = Fitted(from_arrays(kind, stored.arrays), stored.threshold)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{model}: {name}.npz is not a whole model ({error!r}).") from None
    prepared = prepare(Path(study), "predict", locked)
    with start_job("predict", prepared, Path(out), device, ray, workers, listener) as job:
        sections = [
            _predict(job, part, locked, fitted[part.modality.name]) for part in prepared.parts
        ]
        return finish_with_report(job, sections)


def _predict(job: Job, part: Part, locked: ModelFolder, model: Fitted) -> Section:
    cohort = job.prepared.cohort.samples
    extracted = extract_part(job, part)
    training_hashes = set(locked.models[part.modality.name].trained_on)
    trained_on = {
        source.sample
        for source, fingerprint in fingerprints(extracted, model.model, job.prepared.cohort).items()
        if fingerprint in training_hashes
    }
    known_patients = {sample.patient for sample in cohort if sample.name in trained_on}
    if known_patients:
        job.warn(
            f"The model was trained on {counted(len(known_patients), 'patient')} of this cohort. "
            "Their risks are optimistic, and they are left out of the accuracy figures."
        )
    return score_as_new(job, part, extracted, model, locked.classes, known_patients)
