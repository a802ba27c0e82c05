"""The fuse stage: one risk from all of a sample's tests, read from their tables of scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from gpu_thyro.fusion import FUSION
from gpu_thyro.fusion.outputs import Fused, outputs
from gpu_thyro.fusion.terms import fused_reasons, mean_terms
from gpu_thyro.learn.fold_plan import LOCKED, FoldPlan
from gpu_thyro.stats.confounding import Grouping
from gpu_thyro.stats.curves import log_odds_of
from gpu_thyro.stats.logistic import fit_logistic
from gpu_thyro.study.settings import RiskBands
from gpu_thyro.workflow.fold_scores import HELD_OUT, Fitted, fit_stacks, fused_scores
from gpu_thyro.workflow.modalities import MODALITIES
from gpu_thyro.workflow.stages.judge import Judge
from gpu_thyro.workflow.stages.plan import Plan
from gpu_thyro.workflow.stages.score import Scored
from gpu_thyro.workflow.stages.validate import Validated

TITLE = "All tests fused"
_ROUTINE_SHARE = 0.9


def stacks_of(plan: Plan, folds: FoldPlan, validated: Sequence[Validated]) -> dict[str, Fitted]:
    """Each fold's fusion, if the study has any."""
    if len(validated) < 2 or not plan.study.fusion.enabled:
        return {}
    stacks = fit_stacks(_tables(validated), folds, plan.study.validation, with_summary=True)
    return stacks if LOCKED in stacks else {}


def fuse(
    judge: Judge,
    validated: Sequence[Validated],
    scored: Sequence[Scored],
    stacks: Mapping[str, Fitted],
    bands: RiskBands,
    known: Mapping[str, Any] | None = None,
) -> Scored:
    """`known` is what a locked model adds to the metrics."""
    plan, locked = judge.plan, stacks[LOCKED]
    names = locked.model.modalities.tolist()
    scores = fused_scores(_tables(validated), judge.folds, stacks)
    tests = {test.name: test.require_judged() for test in scored}
    tables = {name: test.predictions.set_index("sample") for name, test in tests.items()}
    tested = pd.concat([table["probability"] for table in tables.values()]).index.unique()
    means = mean_terms(scores[scores["role"] == HELD_OUT], names)
    means = means.set_axis(judge.folds.samples.index[means.index]).reindex(tested)
    risks = means[["probability", "threshold"]].assign(
        reason=_reasons(tables, names, tested.tolist())
    )

    groupings = [*judge.groupings(plan.parts), _choice_of_tests(plan, tables, tested)]
    judged = judge.judge(scores, risks, locked.threshold, groupings, tests.values())
    judged.metrics.update(known or {})
    predictions = judged.predictions.set_index("sample")
    fused = Fused(
        locked=locked.model,
        stacks={name: stack.model for name, stack in stacks.items()},
        titles={FUSION: TITLE} | {name: MODALITIES[name].title for name in names},
        predictions={FUSION: predictions} | tables,
        metrics={FUSION: judged.metrics} | {name: test.metrics for name, test in tests.items()},
        held_out=judged.held_out,
        contributions=means[["baseline", *names]].reindex(predictions.index),
        cytology=plan.cytology,
        own_bands={
            part.modality.name: part.settings
            for part in plan.parts
            if isinstance(part.settings, RiskBands)
        },
    )
    return Scored(FUSION, TITLE, outputs(fused, bands, plan.require_classes()), judged)


def _tables(validated: Sequence[Validated]) -> dict[str, pd.DataFrame]:
    return {modality.name: modality.scores for modality in validated}


def _reasons(tables: Mapping[str, pd.DataFrame], names: list[str], samples: list[str]) -> list[str]:
    def results_of(table: pd.DataFrame) -> list[tuple[bool, str] | None]:
        results = zip(table["probability"].notna().tolist(), table["reason"].tolist(), strict=True)
        return list(map(dict(zip(table.index.tolist(), results, strict=True)).get, samples))

    results = [
        results_of(tables[name]) if name in tables else [None] * len(samples) for name in names
    ]
    return fused_reasons(names, zip(*results, strict=True))


def _choice_of_tests(plan: Plan, tables: Mapping[str, pd.DataFrame], samples: pd.Index) -> Grouping:
    """Which tests each sample had, and its risk from the routine ones, which may rightly decide it.

    Nodules that had a test are fused at their own prevalence. If whoever chose them knew more than
    the routine tests do, that knowledge must not be credited to the model.
    """
    had = pd.DataFrame({name: samples.isin(table.index) for name, table in tables.items()}, samples)
    levels = (had @ (1 << np.arange(len(tables)))).astype(str)
    routine = [name for name in tables if had[name].mean() >= _ROUTINE_SHARE]
    risks = pd.DataFrame({name: tables[name]["probability"] for name in routine}, samples)
    x = np.c_[np.ones(len(samples)), log_odds_of(risks.fillna(risks.mean()).fillna(0.5).to_numpy())]
    outcomes = plan.samples.loc[samples, "outcome"].to_numpy()
    is_known = ~np.isnan(outcomes)
    if levels.nunique() < 2 or not is_known.any():
        return Grouping("choice of tests", levels)
    fit = fit_logistic(x[is_known], outcomes[is_known], 0.01 * np.eye(x.shape[1]))
    expected = pd.Series(expit(x @ fit.coefficients), samples) if fit else None
    return Grouping("choice of tests", levels, expected)
