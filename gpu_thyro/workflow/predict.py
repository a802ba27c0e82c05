"""`predict`: score a new cohort with locked models."""

from os import PathLike
from pathlib import Path
from typing import Any

from gpu_thyro.errors import InputError, counted, listing
from gpu_thyro.fusion.model import FusionModel
from gpu_thyro.learn.model_folder import ModelFolder, load_models
from gpu_thyro.learn.plain_arrays import from_arrays
from gpu_thyro.report.drift import drift_panel
from gpu_thyro.stats.drift import differences
from gpu_thyro.study.settings import RiskBands
from gpu_thyro.workflow.extraction import extract_part, fingerprints
from gpu_thyro.workflow.file_passes import Extracted
from gpu_thyro.workflow.fitting import Fitted
from gpu_thyro.workflow.fusing import Stack, fuse
from gpu_thyro.workflow.job import Job, Outcome, start_job
from gpu_thyro.workflow.listener import Listener
from gpu_thyro.workflow.modalities import FUSION, MODALITIES
from gpu_thyro.workflow.prepare import prepare
from gpu_thyro.workflow.scoring import Assessed, Roles, Scoring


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
    locked = load_models(Path(model), [*MODALITIES, FUSION])
    models, bands = _opened(Path(model), locked)
    prepared = prepare(Path(study), "predict", locked)
    with start_job("predict", prepared, Path(out), device, ray, workers, listener) as job:
        extracts = {part.modality.name: extract_part(job, part) for part in prepared.parts}
        roles = Roles.all_new(prepared, _training_patients(job, locked, models, extracts))
        assessed = []
        for part in prepared.parts:
            name = part.modality.name
            stored = locked.models[name]
            fitted = Fitted(models[name], stored.threshold)
            features = [fitted.model.features(own) for own in extracts[name].records.values()]
            scoring = Scoring(job, part, extracts[name], [fitted], roles, locked.classes)
            found = scoring.metrics["unlike_training"] = differences(stored.profile, features)
            if found:
                job.warn(
                    f"[{name}] This cohort is unlike the training one in "
                    f"{listing(own['feature'] for own in found)}, so its risks may not hold."
                )
            assessed.append(Assessed(scoring.describe(), scoring.risks))
            assessed[-1].section.panels[:0] = drift_panel(found)
        sections = [own.section for own in assessed]
        if FUSION in models and prepared.study.fusion.enabled:
            stack = Stack(models[FUSION], locked.models[FUSION].threshold)
            sections.insert(0, fuse(job, assessed, [stack], roles, locked.classes, bands))
        unused = [name for name in MODALITIES if name in models and name not in extracts]
        return job.finish(sections, [MODALITIES[name].title for name in unused])


def _opened(folder: Path, locked: ModelFolder) -> tuple[dict[str, Any], RiskBands]:
    models, bands = {}, RiskBands()
    for name, stored in locked.models.items():
        try:
            kind = FusionModel if name == FUSION else MODALITIES[name].model_type.target
            models[name] = from_arrays(kind, stored.arrays)
            if name == FUSION:
                bands = RiskBands.model_validate(stored.settings)
                if set(models[name].modalities.tolist()) != locked.models.keys() - {FUSION}:
                    raise ValueError("it was made for other modalities")
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{folder}: the {name} model is not whole ({error!r}).") from None
    return models, bands


def _training_patients(
    job: Job, locked: ModelFolder, models: dict[str, Any], extracts: dict[str, Extracted]
) -> set[str]:
    """Known by any one modality, a patient has very likely trained the others too."""
    cohort, samples = job.prepared.cohort, set()
    for name, extracted in extracts.items():
        known = set(locked.models[name].trained_on)
        found = fingerprints(extracted, models[name], cohort)
        samples |= {source.sample for source in found if found[source] in known}
    patients = {sample.patient for sample in cohort.samples if sample.name in samples}
    if patients:
        job.warn(
            f"The model was trained on {counted(len(patients), 'patient')} of this cohort. "
            "Their risks are optimistic, and they are left out of the accuracy figures."
        )
    return patients
