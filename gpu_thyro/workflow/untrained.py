"""`run` with too few labels to learn from, for a modality that can do without."""

from typing import cast

from gpu_thyro.learn.model_folder import LockedModel
from gpu_thyro.learn.plain_arrays import to_arrays
from gpu_thyro.modality.protocol import SkipsTraining
from gpu_thyro.report.page import Section
from gpu_thyro.study.labels import Classes
from gpu_thyro.workflow.extraction import extract_part
from gpu_thyro.workflow.file_tasks import Fitted
from gpu_thyro.workflow.job import Job
from gpu_thyro.workflow.locked_settings import settings_to_lock
from gpu_thyro.workflow.prepare import Part
from gpu_thyro.workflow.scoring import score_as_new


def run_untrained(job: Job, part: Part, classes: Classes) -> tuple[Section, LockedModel]:
    extracted, threshold = extract_part(job, part), job.prepared.study.validation.threshold
    record = next(iter(extracted.records.values()))
    model = cast(SkipsTraining, part.modality).untrained_model(part.settings, record)
    section = score_as_new(job, part, extracted, Fitted(model, threshold), classes, set())
    settings = settings_to_lock(part.modality, part.settings)
    return section, LockedModel(settings, to_arrays(model), threshold, trained_on=[])
