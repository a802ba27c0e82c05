"""Nested validation: a model per outer fold, the locked model, and the permutation test."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from gpu_thyro.compute.device import Device, DeviceChoice, DeviceKind
from gpu_thyro.engine.store import ResultStore, Stored
from gpu_thyro.engine.workers import Failure
from gpu_thyro.errors import InputError, RunError, require_choice
from gpu_thyro.learn.folds import (
    CannotFitError,
    Split,
    plan_folds,
    shuffle_between_patients,
    splits_of,
)
from gpu_thyro.learn.plain_arrays import from_arrays, to_arrays
from gpu_thyro.learn.trainers import CUML_MIN_ROWS, Trainer
from gpu_thyro.modality.protocol import (
    Arrays,
    Compares,
    Labelled,
    Modality,
    Model,
    Progress,
    pooled_risk,
)
from gpu_thyro.stats.roc import auc
from gpu_thyro.study.settings import Settings, ValidationSettings
from gpu_thyro.workflow.file_passes import Fitted, step_key
from gpu_thyro.workflow.job import Job

_DEVICE_OF: dict[Trainer, DeviceKind] = {"sklearn": "cpu", "cuml": "cuda"}


def check_trainer(requested: str, device: DeviceChoice) -> None:
    require_choice("trainer", requested, ("auto", "cuml", "sklearn"))
    if requested == "cuml" and device.kind != "cuda":
        raise InputError(
            f"--trainer cuml needs a GPU, but the device is the CPU ({device.reason})."
        )
    if requested == "cuml" and find_spec("cuml") is None:
        raise InputError("--trainer cuml needs cuML, which the cuda12 or cuda13 extra brings.")


def choose_trainer(requested: str, device: DeviceKind, rows: int) -> Trainer:
    is_worth_it = device == "cuda" and rows >= CUML_MIN_ROWS and find_spec("cuml") is not None
    return "cuml" if requested == "cuml" or (requested == "auto" and is_worth_it) else "sklearn"


@dataclass(frozen=True)
class TrainingSet:
    """All that a fit can see. A fold's holds nothing of its held-out patients."""

    modality: Modality[Any]
    settings: Settings
    validation: ValidationSettings
    trainer: Trainer
    records: Sequence[Sequence[Stored]]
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

    def fit(self) -> Model:
        estimator = self.modality.estimator(self.settings, self.validation, self.trainer)
        return estimator.fit(self.records, self.outcomes, self.patients).model_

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
class _Learn:
    compute: Callable[[TrainingSet], Arrays]
    training: TrainingSet
    key: str
    store: ResultStore

    def __call__(self, device: Device, progress: Progress) -> Stored:
        used = {"device": device.kind, "library": self.training.trainer}
        try:
            return self.store.save(self.key, self.compute(self.training), **used)
        except CannotFitError as error:
            return self.store.save(self.key, {}, cannot_fit=str(error), **used)


def _run(job: Job, name: str, title: str, tasks: list[_Learn]) -> list[Stored]:
    training = tasks[0].training
    known = [job.store.load(task.key) for task in tasks]
    results = job.stage(
        f"{training.modality.name} {name}",
        f"{training.modality.title}: {title}",
        [task if stored is None else stored for task, stored in zip(tasks, known, strict=True)],
        _DEVICE_OF[training.trainer],
    )
    for result in results:
        if isinstance(result, Failure):
            raise RunError(f"A model could not be fitted. {result.reason} Memory may have run out.")
    return [result for result in results if isinstance(result, Stored)]


def _model_arrays(training: TrainingSet) -> Arrays:
    return to_arrays(training.fit())


def fit_models(
    job: Job, training: TrainingSet, splits: Sequence[Split]
) -> tuple[Fitted, list[Fitted | None]]:
    """The locked model, and each split's; None where a split has too little to train on."""
    sets = [training, *(training.take(train) for train, _ in splits)]
    tasks = [_Learn(_model_arrays, own, own.key("fit"), job.store) for own in sets]
    results = _run(job, "fit", "fitting folds", tasks)
    locked, *folds = (
        Fitted.of(from_arrays(training.modality.model_type, result)) if result else None
        for result in results
    )
    if locked is None:
        reason = results[0].notes["cannot_fit"]
        raise InputError(f"{training.modality.title}: no model can be made: {reason}.")
    return locked, folds


@dataclass(frozen=True)
class _SideAnalysis:
    modality: Compares
    held: Sequence[Sequence[Stored]]

    def __call__(self, training: TrainingSet) -> Arrays:
        seed = training.validation.seed
        return self.modality.compare_in_fold(training.settings, training.labelled, self.held, seed)


def side_analyses(job: Job, training: TrainingSet, splits: Sequence[Split]) -> dict[str, Any]:
    """A modality's further entries for its metrics, if it has any."""
    if not isinstance(modality := training.modality, Compares):
        return {}
    tasks = []
    for train, held in splits:
        own, records = replace(training.take(train), trainer="sklearn"), training.take(held).records
        key = own.key("compare", [[extract.key for extract in record] for record in records])
        tasks.append(_Learn(_SideAnalysis(modality, records), own, key, job.store))
    folds = _run(job, "compare", "comparing feature groups", tasks)
    return modality.summarise_folds(folds, splits, training.labelled)


@dataclass(frozen=True)
class _ShuffledAuc:
    """The whole nested validation, folds included, on labels that mean nothing."""

    number: int

    def __call__(self, training: TrainingSet) -> Arrays:
        plan, patients = training.validation, training.patients
        outcomes = shuffle_between_patients(training.outcomes, patients, (plan.seed, self.number))
        shuffled = replace(training, outcomes=outcomes)
        folds = plan_folds(
            outcomes, patients, folds=plan.folds, repeats=plan.repeats, seed=plan.seed
        )
        models_of = defaultdict(list)
        for train, held in splits_of(folds):
            model = shuffled.take(train).fit()
            for row in held:
                models_of[row].append(model)
        risks = np.array(
            [
                pooled_risk(models_of[row], own).probability
                for row, own in enumerate(training.records)
            ]
        )
        called = ~np.isnan(risks)
        return {"auc": np.array(auc(outcomes[called], risks[called]))}


def permutation_test(job: Job, training: TrainingSet, observed_auc: float) -> dict[str, Any]:
    plan = training.validation
    tasks = [
        _Learn(
            _ShuffledAuc(number),
            training,
            training.key("permutation", plan.folds, plan.repeats, number),
            job.store,
        )
        for number in range(plan.permutations)
    ]
    results = _run(job, "permutations", "shuffling labels", tasks)
    null = np.array([float(result["auc"]) for result in results if result])
    null = null[~np.isnan(null)]
    is_defined = len(null) and not np.isnan(observed_auc)
    return {
        "n": len(null),
        "p_value": float((1 + (null >= observed_auc).sum()) / (1 + len(null)))
        if is_defined
        else np.nan,
        "mean_auc": float(null.mean()) if len(null) else np.nan,
        "aucs": null.tolist(),
    }
