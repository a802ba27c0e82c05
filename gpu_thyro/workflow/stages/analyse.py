"""The analyse stage: the modalities' side analyses, and the papers' protocols."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_thyro.engine.computations import Batch, Computation, compute_all
from gpu_thyro.engine.runner import Runner
from gpu_thyro.files import digest_of
from gpu_thyro.learn.fold_plan import LOCKED
from gpu_thyro.modality.analyses import Analysis, Training
from gpu_thyro.workflow.stages.judge import Judge
from gpu_thyro.workflow.stages.validate import Validated, learner_for


def analyse_all(runner: Runner, judge: Judge, validated: Sequence[Validated]) -> list[Validated]:
    """The same modalities, with their analyses' results and metrics added."""
    if judge.plan.is_untrained:
        return list(validated)
    planned = [
        (place, analysis, batch)
        for place, modality in enumerate(validated)
        for analysis, batch in _analyses(runner, judge, modality)
        if analysis.tasks
    ]
    computed = compute_all(runner, "Further analyses", [batch for _, _, batch in planned])
    analysed = list(validated)
    for (place, analysis, _), done in zip(planned, computed, strict=True):
        before = analysed[place]
        if not done.results:
            name, reason = before.extracted.part.modality.name, next(iter(done.unfittable.values()))
            runner.warn(f"[{name}] {analysis.title} could not be done: {reason}.")
        analysed[place] = replace(
            before,
            analyses={**before.analyses, analysis.name: done.results},
            metrics=before.metrics | analysis.summarise(done.results),
        )
    return analysed


def _analyses(
    runner: Runner, judge: Judge, validated: Validated
) -> Iterator[tuple[Analysis, Batch]]:
    plan, folds = judge.plan, judge.folds
    part, everyone = validated.extracted.part, validated.extracted.data
    modality, settings = part.modality, plan.study.validation
    among = folds.among(everyone.names)
    rows = among[LOCKED].training
    outer = [among[fold.name].within(rows) for fold in folds.folds[1:]]
    outer = [fold for fold in outer if len(fold.held_out)]
    data, locked = everyone.take(rows), validated.fits[LOCKED].model
    batches = judge.confounding(data.samples, judge.groupings([part])).batches[data.names]
    training = Training(data, outer, locked, settings.seed, batches.to_numpy())
    learner = learner_for(runner, plan, part)
    common = learner.key(training.data), [(fold.name, fold.held_out.tolist()) for fold in outer]

    def batch(analysis: Analysis, *depends_on: Any) -> Batch:
        key = digest_of(analysis.name, common, *depends_on)
        tasks = {
            name: Computation(digest_of(key, name), task) for name, task in analysis.tasks.items()
        }
        library = modality.fit_needs(part.settings).library
        return Batch(f"{modality.name} {analysis.name}", tasks, library=library)

    for analysis in modality.analyses(part.settings, training):
        yield analysis, batch(analysis)
    if settings.paper_protocol:
        by_name = np.argsort(everyone.samples.index.to_numpy(object))
        others = everyone.take(by_name[~np.isin(by_name, rows)]).blinded()
        if protocol := modality.paper_protocol(part.settings, training, others):
            analysis = Analysis.of_metrics("paper_protocol", "The paper's protocol", protocol)
            yield analysis, batch(analysis, others.samples["key"].tolist())
