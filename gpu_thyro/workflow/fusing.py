"""Fusion in a run and in `predict`, from what each modality's models have said."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gpu_thyro.errors import listing
from gpu_thyro.files import write_csv, write_json
from gpu_thyro.fusion.describe import Fused, describe
from gpu_thyro.fusion.model import FusionModel, fit_fusion
from gpu_thyro.learn.folds import splits_of
from gpu_thyro.learn.model_folder import LockedModel
from gpu_thyro.learn.plain_arrays import to_arrays
from gpu_thyro.modality.protocol import Risk
from gpu_thyro.report.section import Section
from gpu_thyro.study.columns import bethesda_by_sample
from gpu_thyro.study.labels import Classes
from gpu_thyro.study.settings import RiskBands
from gpu_thyro.workflow.fitting import choose_threshold
from gpu_thyro.workflow.job import Job
from gpu_thyro.workflow.judging import Scored, metrics_of, outcomes_of, prediction_table
from gpu_thyro.workflow.modalities import FUSION, MODALITIES
from gpu_thyro.workflow.scoring import Assessed, Roles

TITLE = "All tests fused"


@dataclass(frozen=True)
class Stack:
    """One fit's fusion, and the same refitted without each modality."""

    model: FusionModel
    threshold: float
    without: Sequence[FusionModel | None] = ()


def fit_stacks(job: Job, assessed: Sequence[Assessed], plan: np.ndarray) -> list[Stack | None]:
    """For the locked models and then each split's, from that fit's training patients alone."""
    planned, names = job.prepared.training, [own.section.name for own in assessed]
    all_outcomes, _ = job.prepared.outcomes_and_patients(planned)
    stacks: list[Stack | None] = []
    for fit, rows in enumerate([np.arange(len(planned)), *(own for own, _ in splits_of(plan))]):
        inner = _table([planned[row].name for row in rows], [own.inner[fit] for own in assessed])
        outcomes = all_outcomes[rows]
        if (model := fit_fusion(names, inner, outcomes)) is None:
            stacks.append(None)
            continue
        threshold = choose_threshold(job.prepared.study.validation, outcomes, model.risks(inner))
        without = [fit_fusion(names, _blanked(inner, own), outcomes) for own in range(len(names))]
        stacks.append(Stack(model, threshold, without))
    return stacks


def locked_stack(stack: Stack, bands: RiskBands) -> LockedModel:
    settings = bands.model_dump(include=set(RiskBands.model_fields))
    return LockedModel(settings, to_arrays(stack.model), stack.threshold)


def fuse(
    job: Job,
    assessed: Sequence[Assessed],
    stacks: Sequence[Stack | None],
    roles: Roles,
    classes: Classes,
    bands: RiskBands,
) -> Section:
    """Each sample is fused by the stack of the same fit whose models scored it."""
    job.listener.stage(TITLE, 1)
    locked, by_name = stacks[0], {own.section.name: own for own in assessed}
    assert locked is not None
    names = locked.model.modalities.tolist()
    rows_of: dict[str, list[np.ndarray]] = defaultdict(list)
    thresholds_of = defaultdict(list)
    for fit, stack in enumerate(stacks):
        given = [by_name[name].risks[fit] if name in by_name else {} for name in names]
        if stack and (samples := sorted({sample for own in given for sample in own})):
            for sample, row in zip(samples, _apply(stack, _table(samples, given)), strict=True):
                rows_of[sample].append(row)
                thresholds_of[sample].append(stack.threshold)
    columns = [FUSION, "baseline", *names, *(f"without {own}" for own in names)]
    rows = [row for own in rows_of.values() for row in own]
    index = [sample for sample, own in rows_of.items() for _ in own]
    means = _mean_over_repeats(pd.DataFrame(rows, index, columns, float), names)

    scored = {}
    for sample in {sample for own in assessed for sample in own.section.predictions["sample"]}:
        if sample in rows_of:
            lacking = [name for name in names if np.isnan(means.at[sample, name])]
            risk = Risk(means.at[sample, FUSION], f"without {listing(lacking)}" * bool(lacking))
            scored[sample] = Scored(risk, mean(thresholds_of[sample]))
        else:
            scored[sample] = Scored(Risk.no_call("no modality made a call"), np.nan)
    predictions = prediction_table(job.prepared, classes, scored, roles.sets)
    judged = roles.judged(predictions)
    metrics = metrics_of(job.prepared, classes, judged, locked.threshold)
    folder = job.output.draft / FUSION
    write_csv(folder / "predictions.csv", predictions)
    write_json(folder / "metrics.json", metrics)

    tables = {FUSION: predictions} | {
        name: own.section.predictions for name, own in by_name.items()
    }
    samples_index = pd.Index(predictions["sample"])

    def gathered(column: str) -> pd.DataFrame:
        each = {name: own.set_index("sample")[column] for name, own in tables.items()}
        return pd.DataFrame(each).reindex(samples_index)

    means = means.reindex(samples_index)
    fused = Fused(
        locked.model,
        {FUSION: TITLE} | {name: MODALITIES[name].title for name in names},
        judged.assign(outcome=outcomes_of(judged, classes)).set_index("sample")[
            ["set", "patient", "outcome"]
        ],
        gathered("probability"),
        gathered("threshold"),
        means[["baseline", *names]],
        pd.DataFrame({name: means[f"without {name}"] for name in names if locked.without}),
        bethesda_by_sample(job.prepared.cohort),
    )
    panels = describe(fused, bands, classes, folder)
    job.listener.progress(1)
    return Section(FUSION, TITLE, metrics, predictions, judged, panels)


def _mean_over_repeats(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """In log-odds, so that the contributions still add up to the risk."""
    risks = rows.columns.drop(["baseline", *names])
    by_sample = rows.assign(**{own: logit(rows[own]) for own in risks}).groupby(level=0)
    means = by_sample.mean()
    # A test that only some repeats called added nothing in the others.
    means[names] = by_sample[names].sum(min_count=1).div(by_sample.size(), axis=0)
    return means.assign(**{own: expit(means[own]) for own in risks})


def _apply(stack: Stack, risks: np.ndarray) -> np.ndarray:
    """By sample: the fused risk, the baseline, the contributions, and the risks without each."""
    without = np.full(risks.shape, np.nan)
    for place, model in enumerate(stack.without):
        without[:, place] = model.risks(_blanked(risks, place)) if model else np.nan
    baseline = np.full(len(risks), stack.model.intercept)
    return np.c_[stack.model.risks(risks), baseline, stack.model.contributions(risks), without]


def _table(samples: Sequence[str], risks: Sequence[Mapping[str, float]]) -> np.ndarray:
    return np.array([[own.get(sample, np.nan) for own in risks] for sample in samples], float)


def _blanked(risks: np.ndarray, modality: int) -> np.ndarray:
    return np.where(np.arange(risks.shape[1]) == modality, np.nan, risks)
