"""The validate stage: a model for each fold, and its out-of-fold scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.engine.computations import Batch, Computation, Computed, compute_all
from gpu_thyro.engine.runner import Runner
from gpu_thyro.engine.workers import Result
from gpu_thyro.errors import InputError
from gpu_thyro.learn.dataset import Arrays, Dataset
from gpu_thyro.learn.fold_plan import LOCKED, FoldPlan, with_tests
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.plain_arrays import from_arrays, to_arrays
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.modality.analyses import Metrics
from gpu_thyro.modality.contract import Fit
from gpu_thyro.stats.drift import Features
from gpu_thyro.workflow.fold_scores import Fitted, Learner, modality_scores
from gpu_thyro.workflow.review import too_few_for_target
from gpu_thyro.workflow.stages.extract import Extracted
from gpu_thyro.workflow.stages.plan import Part, Plan

_INNER_RISKS = "__inner_risks__"


@dataclass(frozen=True)
class Validated:
    extracted: Extracted
    fits: Mapping[str, Fitted]
    """By fold, leaving out any that had too little to train on."""
    scores: pd.DataFrame
    """As in `fold_scores`."""
    analyses: Mapping[str, Mapping[str, Arrays]] = field(default_factory=dict)
    metrics: Metrics = field(default_factory=dict)
    """What the side analyses add to `metrics.json`."""

    @property
    def name(self) -> str:
        return self.extracted.part.modality.name

    @cached_property
    def features(self) -> Sequence[Features]:
        """What the locked model reads of each sample that has data, in the order of the data."""
        return self.extracted.part.modality.features(self.fits[LOCKED].model, self.extracted.data)


def deal_folds(runner: Runner, plan: Plan) -> FoldPlan:
    """The folds depend on the sheet alone, and so are the same whichever files fail."""
    if plan.is_untrained:
        return FoldPlan.all_new(plan.samples)
    settings, tested = plan.study.validation, [part.inputs.sample_names() for part in plan.parts]
    folds = FoldPlan.deal(
        with_tests(plan.samples, tested), Folds(settings.folds, settings.repeats, settings.seed)
    )
    if folds.count < settings.folds:
        runner.listener.note(
            f"Using {folds.count} folds: the smaller class has only that many patients."
        )
    return folds.leaving_out_sites()


def learner_for(runner: Runner, plan: Plan, part: Part) -> Learner:
    needs, backend = part.modality.fit_needs(part.settings), Backend()
    if runner.placement.flags.trainer == "cuml" and needs.can_use_cuml:
        backend = Backend("cuml", "cuda")
    elif needs.has_kernels:
        backend = Backend(
            "sklearn", runner.device_for(part.modality.title, part.modality.cuda_libraries)
        )
    return Learner(part.modality, part.settings, plan.study.validation, backend)


def validate_all(
    runner: Runner, plan: Plan, folds: FoldPlan, extracts: Sequence[Extracted]
) -> list[Validated]:
    learners = [learner_for(runner, plan, extracted.part) for extracted in extracts]
    if plan.is_untrained:
        return list(map(partial(_untrained, folds), learners, extracts))
    batches = []
    for learner, extracted in zip(learners, extracts, strict=True):
        if shortage := plan.shortage(learner.modality.title, extracted.data.samples):
            raise InputError(*(exclusion.reason for exclusion in extracted.failed), shortage)
        batches.append(_fits(learner, extracted.data, folds))
    computed = compute_all(runner, "Fitting models", batches)
    return list(map(partial(_validated, runner, plan, folds), learners, extracts, computed))


def apply_locked(extracted: Extracted, folds: FoldPlan, locked: Fitted) -> Validated:
    """Score every sample with a model that was not trained on this cohort."""
    fits = {LOCKED: locked}
    return Validated(
        extracted, fits, modality_scores(extracted.part.modality, extracted.data, folds, fits)
    )


def _untrained(folds: FoldPlan, learner: Learner, extracted: Extracted) -> Validated:
    model = learner.modality.untrained_model(learner.settings, extracted.data)
    nobody = np.empty(0, int)
    fitted = learner.with_threshold(Fit(model, np.empty(0)), extracted.data.take(nobody))
    return apply_locked(extracted, folds, fitted)


def _fits(learner: Learner, data: Dataset[Any], folds: FoldPlan) -> Batch:
    computations = {}
    for name, fold in folds.among(data.names).items():
        training = data.take(fold.training)
        computations[name] = Computation(learner.key(training), partial(_fit, learner, training))
    return Batch(
        f"{learner.modality.name} fit", computations, learner.backend.device, learner.library
    )


def _fit(learner: Learner, training: Dataset[Any]) -> Arrays:
    fit = learner.fit(training)
    return to_arrays(fit.model) | {_INNER_RISKS: fit.inner_risks}


def _validated(
    runner: Runner,
    plan: Plan,
    folds: FoldPlan,
    learner: Learner,
    extracted: Extracted,
    computed: Computed,
) -> Validated:
    modality, data = learner.modality, extracted.data
    if reason := computed.unfittable.get(LOCKED):
        problem = f"{modality.title}: no model can be made: {reason}."
        if len(plan.parts) > 1:
            problem += f" To go on without it, take [{modality.name}] out of the study."
        raise InputError(problem)

    fits, among = {}, folds.among(data.names)
    for name, arrays in computed.results.items():
        fit = Fit(from_arrays(modality.model_type, arrays), arrays[_INNER_RISKS])
        fits[name] = learner.with_threshold(fit, data.take(among[name].training))
    if target := plan.study.validation.target_sensitivity:
        training = data.take(among[LOCKED].training)
        for doubt in _doubts_of_target(target, fits[LOCKED], training):
            runner.warn(f"{modality.title} {doubt}")
    if not extracted.files:
        return Validated(extracted, fits, modality_scores(modality, data, folds, fits))

    def call_all(functions: Sequence[Callable[[], Result]]) -> list[Result]:
        """Scoring files reads their extracts, which takes long enough to be worth sharing."""
        jobs = [lambda progress, function=function: function() for function in functions]
        return runner.call(f"{modality.title}: scoring", jobs, is_portable=False)

    return Validated(extracted, fits, modality_scores(modality, data, folds, fits, call_all))


def _doubts_of_target(target: float, locked: Fitted, training: Dataset[Any]) -> list[str]:
    is_called_cancer = (training.outcomes == 1) & ~np.isnan(locked.inner_risks)
    doubts = too_few_for_target(target, len(set(training.patients[is_called_cancer])))
    if not any(locked.inner_risks < locked.threshold):
        doubts.append(f"reaches {100 * target:g}% sensitivity only by flagging everyone.")
    return doubts
