"""The score stage: one risk and one call for each sample, and the passes that need its models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cache
from itertools import chain
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.engine.cache import Cached
from gpu_thyro.engine.passes import PassInput, run_pass
from gpu_thyro.engine.runner import Runner
from gpu_thyro.learn.cross_fit import mean_by_row
from gpu_thyro.learn.fold_plan import LOCKED, FoldPlan
from gpu_thyro.modality.panels import Output
from gpu_thyro.modality.passes import ScoredFile, Source
from gpu_thyro.modality.results import Result, Scoring
from gpu_thyro.report.drift import drift_panel
from gpu_thyro.study.cohort import Exclusion
from gpu_thyro.workflow.fold_scores import HELD_OUT, Fitted
from gpu_thyro.workflow.stages.extract import Extracted
from gpu_thyro.workflow.stages.judge import Judge, Judged
from gpu_thyro.workflow.stages.plan import Plan
from gpu_thyro.workflow.stages.validate import Validated


@dataclass(frozen=True)
class Scored:
    """What there is to write for a modality or for fusion. `extract` leaves it unjudged."""

    name: str
    title: str
    outputs: Iterable[Output]
    """They are made one by one as they are written, so memory stays flat."""
    judged: Judged | None = None
    failed: Sequence[Exclusion] = field(default_factory=list)
    """The files that failed in a pass after fitting."""
    result: Result[Any, Any] | None = None
    """What a modality was told. Fusion has none."""

    def require_judged(self) -> Judged:
        assert self.judged is not None, "only `extract` leaves a test unjudged"
        return self.judged


def unscored(extracted: Extracted, scoring: Scoring[Any] | None = None) -> Scored:
    """A modality's outputs, which without `scoring` are its features and quality control."""
    modality, settings = extracted.part.modality, extracted.part.settings
    result = Result(extracted.data, extracted.files, extracted.detail, scoring)
    outputs = modality.outputs(settings, result) if len(extracted.data) else ()
    return Scored(modality.name, modality.title, outputs, result=result)


def score(runner: Runner, judge: Judge, validated: Validated) -> Scored:
    plan, folds = judge.plan, judge.folds
    extracted, locked = validated.extracted, validated.fits[LOCKED]
    fits_of = _fits_by_sample(folds, validated.fits)
    risks, groupings = _pooled_risks(validated, folds, fits_of), judge.groupings([extracted.part])
    judged = judge.judge(validated.scores, risks, locked.threshold, groupings)
    judged.metrics.update(validated.metrics)
    passes, failed = _later_passes(runner, plan, extracted, fits_of)

    predictions = judged.predictions.set_index("sample")
    called = predictions.dropna(subset="probability").rename(columns={"probability": "risk"})
    outcomes = judged.held_out.groupby("sample")["outcome"].first().astype(float)
    outer = [fold.name for fold in folds.folds if fold.name != LOCKED]
    scoring = Scoring(
        classes=plan.require_classes(),
        locked=locked.model,
        fold_models=[validated.fits[name].model for name in outer if name in validated.fits],
        models_of={name: [fit.model for fit in fits_of[name]] for name in extracted.data.names},
        predictions=predictions,
        risks=called[["risk", "patient", "set"]].join(outcomes),
        held_out=judged.held_out,
        metrics=judged.metrics,
        analyses=validated.analyses,
        passes=passes,
    )
    plain = unscored(extracted, scoring)
    outputs = chain(drift_panel(judged.metrics.get("unlike_training", [])), plain.outputs)
    return Scored(plain.name, plain.title, outputs, judged, failed, plain.result)


def _fits_by_sample(folds: FoldPlan, fits: Mapping[str, Fitted]) -> dict[str, list[Fitted]]:
    """For each sample of the cohort, the fits of the folds that held it out."""
    by_row: list[list[Fitted]] = [[] for _ in range(len(folds.samples))]
    for fold in folds.folds:
        for row in fold.held_out.tolist() if fold.name in fits else ():
            by_row[row].append(fits[fold.name])
    return dict(zip(folds.samples.index.tolist(), by_row, strict=True))


def _pooled_risks(
    validated: Validated, folds: FoldPlan, fits_of: Mapping[str, Sequence[Fitted]]
) -> pd.DataFrame:
    """Each sample's mean over the folds that called it, with the first of those folds' reason."""
    scores, samples = validated.scores[validated.scores["role"] == HELD_OUT], folds.samples.index
    calls_first = scores.iloc[np.argsort(scores["probability"].isna().to_numpy(), kind="stable")]
    first = calls_first.drop_duplicates("row")
    reasons = np.full(len(samples), "its fold had too few usable samples to train on", object)
    reasons[first["row"]] = first["reason"]

    has_data = samples.isin(validated.extracted.data.samples.index)
    failures = {exclusion.sample: exclusion.reason for exclusion in validated.extracted.failed}
    for row, failure in zip(folds.rows_of(list(failures)), failures.values(), strict=True):
        notes = [reasons[row], "a file failed, and is listed in excluded.csv"]
        reasons[row] = "; ".join(filter(None, notes)) if has_data[row] else failure

    # This mean is exact, so that the mean of equal thresholds is that very threshold.
    mean_of = cache(lambda *thresholds: mean(thresholds) if thresholds else np.nan)
    table = {
        "probability": mean_by_row(scores, "probability", len(samples)),
        "reason": reasons,
        "threshold": [mean_of(*[fit.threshold for fit in fits]) for fits in fits_of.values()],
    }
    return pd.DataFrame(table, samples)[has_data | samples.isin(list(failures))]


def _later_passes(
    runner: Runner, plan: Plan, extracted: Extracted, fits_of: Mapping[str, Sequence[Fitted]]
) -> tuple[dict[str, dict[Source, Cached]], list[Exclusion]]:
    modality, classes = extracted.part.modality, plan.require_classes()
    passes, failed = dict[str, dict[Source, Cached]](), []
    for file_pass in modality.passes(extracted.part.settings):
        inputs = {}
        for source, extract in extracted.files.items():
            fits = fits_of[source.sample]
            subject = ScoredFile(source, extract, [fit.model for fit in fits], classes)
            key = extract.key, [fit.key for fit in fits], astuple(classes)
            if file_pass.applies_to(subject):
                inputs[source] = PassInput(subject, key, extract.notes["hashes"])
        passes[file_pass.name] = {}
        for source, result in run_pass(runner, modality, file_pass, inputs).items():
            if isinstance(result, Cached):
                passes[file_pass.name][source] = result
            else:
                failed.append(Exclusion(source.sample, modality.name, source.file, result.reason))
    return passes, failed
