"""Nested validation: a model per outer fold, the locked model, and the side analyses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gpu_thyro.compute.device import Device, DeviceKind
from gpu_thyro.engine.placement import Placement
from gpu_thyro.engine.rows import Keyed
from gpu_thyro.engine.store import ResultStore, Stored
from gpu_thyro.engine.workers import Failure
from gpu_thyro.errors import InputError, RunError, require_choice
from gpu_thyro.files import arrays_digest, digest_of
from gpu_thyro.learn.folds import CannotFitError, Split
from gpu_thyro.learn.plain_arrays import from_arrays, to_arrays
from gpu_thyro.learn.trainers import CUML_MIN_ROWS, Trainer
from gpu_thyro.modality.protocol import (
    Arrays,
    Compares,
    Estimator,
    FitsOnGpu,
    Labelled,
    Modality,
    Progress,
    Resamples,
    UsesTrainer,
)
from gpu_thyro.stats.curves import threshold_for_sensitivity
from gpu_thyro.study.settings import Settings, ValidationSettings
from gpu_thyro.workflow.file_tasks import step_key
from gpu_thyro.workflow.job import Job
from gpu_thyro.workflow.prepare import Part

_INNER_RISKS = "__inner_risks__"


@dataclass(frozen=True)
class Fitted:
    model: Any
    threshold: float
    inner_risks: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Its training samples' risks, each from an inner fold that held the sample out."""

    @cached_property
    def key(self) -> str:
        return arrays_digest(to_arrays(self.model))


def check_trainer(requested: str, placement: Placement) -> None:
    device = placement.device
    require_choice("trainer", requested, ("auto", "cuml", "sklearn"))
    if requested == "cuml" and device.kind != "cuda":
        raise InputError(
            f"--trainer cuml needs a GPU, but the device is the CPU ({device.reason})."
        )
    if requested == "cuml" and not placement.has_library("cuml"):
        raise InputError("--trainer cuml needs cuML, which the cuda12 or cuda13 extra brings.")


def place_fits(
    job: Job, part: Part, records: Sequence[Sequence[Keyed]], requested: str
) -> tuple[Trainer, DeviceKind]:
    """The library and the device. A GPU takes one fit at a time, so small ones stay on the CPU."""
    modality, choice = part.modality, job.placement.device
    rows = (
        modality.training_rows(records, part.settings) if isinstance(modality, UsesTrainer) else 0
    )
    is_worth_it = (
        choice.kind == "cuda" and rows >= CUML_MIN_ROWS and job.placement.has_library("cuml")
    )
    if (requested == "cuml" and rows) or (requested == "auto" and is_worth_it):
        return "cuml", "cuda"
    if isinstance(modality, FitsOnGpu) and (
        not choice.is_automatic or modality.gains_from_gpu(records, part.settings)
    ):
        return "sklearn", choice.kind
    return "sklearn", "cpu"


@dataclass(frozen=True)
class TrainingSet:
    """All that a fit can see. A fold's holds nothing of its held-out patients."""

    modality: Modality[Any]
    settings: Settings
    validation: ValidationSettings
    trainer: Trainer
    device: DeviceKind
    records: Sequence[Sequence[Keyed]]
    outcomes: np.ndarray
    patients: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        records = [self.records[row] for row in rows]
        return replace(
            self, records=records, outcomes=self.outcomes[rows], patients=self.patients[rows]
        )

    @property
    def labelled(self) -> Labelled:
        return Labelled(self.records, self.outcomes, self.patients)

    def estimator(self) -> Estimator:
        plan = self.validation
        return self.modality.estimator_type(
            self.settings, plan.inner_folds, plan.seed, self.trainer, self.device
        )

    def fit(self) -> Estimator:
        return self.estimator().fit(self.records, self.outcomes, self.patients)

    def key(self, step: str, *more: Any) -> str:
        return step_key(
            step,
            self.modality,
            self.settings.model_dump(mode="json", exclude=set(self.modality.location_keys)),
            (self.validation.inner_folds, self.validation.seed, self.trainer),
            [[extract.key for extract in record] for record in self.records],
            (self.outcomes.tolist(), self.patients.tolist()),
            *more,
        )


@dataclass(frozen=True)
class Learn:
    compute: Callable[[TrainingSet], Arrays]
    training: TrainingSet
    key: str
    store: ResultStore

    def __call__(self, device: Device, progress: Progress) -> Stored:
        library = (
            self.training.trainer if isinstance(self.training.modality, UsesTrainer) else "numpy"
        )
        used = {"device": device.kind, "library": library}
        try:
            return self.store.save(self.key, self.compute(self.training), **used)
        except CannotFitError as error:
            return self.store.save(self.key, {}, cannot_fit=str(error), **used)


def run_learning(job: Job, name: str, title: str, tasks: list[Learn]) -> list[Stored]:
    training = tasks[0].training
    known = [job.store.load(task.key) for task in tasks]
    results = job.stage(
        f"{training.modality.name} {name}",
        f"{training.modality.title}: {title}",
        [task if stored is None else stored for task, stored in zip(tasks, known, strict=True)],
        training.device,
    )
    for result in results:
        if isinstance(result, Failure):
            raise RunError(f"A model could not be fitted. {result.reason} Memory may have run out.")
    return [result for result in results if isinstance(result, Stored)]


def _model_arrays(training: TrainingSet) -> Arrays:
    estimator = training.fit()
    return to_arrays(estimator.model_) | {_INNER_RISKS: estimator.inner_risks_}


def choose_threshold(plan: ValidationSettings, outcomes: np.ndarray, inner: np.ndarray) -> float:
    """From the training samples' inner held-out risks, if a sensitivity is asked for."""
    if plan.target_sensitivity is None:
        return plan.threshold
    return threshold_for_sensitivity(outcomes, inner, plan.target_sensitivity)


def fit_models(
    job: Job, training: TrainingSet, splits: Sequence[Split]
) -> tuple[Fitted, list[Fitted | None]]:
    """The locked model, and each split's; None where a split has too little to train on."""
    sets = [training, *(training.take(train) for train, _ in splits)]
    tasks = [Learn(_model_arrays, own, own.key("fit"), job.store) for own in sets]
    results = run_learning(job, "fit", "fitting folds", tasks)
    locked, *folds = (
        Fitted(
            from_arrays(own.modality.model_type.target, result),
            choose_threshold(own.validation, own.outcomes, result[_INNER_RISKS]),
            result[_INNER_RISKS],
        )
        if result
        else None
        for own, result in zip(sets, results, strict=True)
    )
    if locked is None:
        reason = results[0].notes["cannot_fit"]
        name, is_alone = training.modality.name, len(job.prepared.parts) == 1
        advice = f" To go on without it, take [{name}] out of the study." * (not is_alone)
        raise InputError(f"{training.modality.title}: no model can be made: {reason}.{advice}")
    return locked, folds


@dataclass(frozen=True)
class _SideAnalysis:
    modality: Compares
    held: Sequence[Sequence[Keyed]]

    def __call__(self, training: TrainingSet) -> Arrays:
        seed = training.validation.seed
        return self.modality.compare_in_fold(training.settings, training.labelled, self.held, seed)


def side_analyses(job: Job, training: TrainingSet, splits: Sequence[Split]) -> dict[str, Any]:
    """A modality's further entries for its metrics, if it has any."""
    if not isinstance(modality := training.modality, Compares):
        return {}
    tasks = []
    for train, held in splits:
        own = replace(training.take(train), trainer="sklearn", device="cpu")
        records = training.take(held).records
        key = own.key("compare", [[extract.key for extract in record] for record in records])
        tasks.append(Learn(_SideAnalysis(modality, records), own, key, job.store))
    folds = run_learning(job, "compare", "comparing models", tasks)
    return modality.summarise_folds(folds, splits, training.labelled)


@dataclass(frozen=True)
class _Resampling:
    modality: Resamples
    locked: Any
    number: int

    def __call__(self, training: TrainingSet) -> Arrays:
        own = training.settings, training.labelled, self.locked
        return self.modality.resample(*own, self.number, training.validation.seed)


def bootstrap(job: Job, training: TrainingSet, locked: Fitted) -> dict[str, Any]:
    """A modality's further entries for its metrics, if it has any."""
    if not isinstance(modality := training.modality, Resamples):
        return {}
    key = training.key("bootstrap")
    tasks = [
        Learn(_Resampling(modality, locked.model, own), training, digest_of(key, own), job.store)
        for own in range(modality.resampling_tasks(training.settings))
    ]
    parts = run_learning(job, "bootstrap", "resampling", tasks) if tasks else []
    return modality.summarise_resamples(training.labelled, locked.model, parts) if parts else {}
