"""The paper's eight models and its feature importances. They explain, and are never locked."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.cytology.cases import Case, stacked
from gpu_thyro.cytology.features import FEATURES, GROUPS
from gpu_thyro.cytology.model import is_adequate
from gpu_thyro.cytology.settings import CytologySettings
from gpu_thyro.learn.dataset import Arrays, Dataset, Records
from gpu_thyro.learn.folds import CannotFitError, class_balanced, patient_weights
from gpu_thyro.learn.imputation import MedianImputation
from gpu_thyro.learn.trainers import ENSEMBLES
from gpu_thyro.modality.analyses import Analysis, Metrics, Training
from gpu_thyro.stats.intervals import Estimate
from gpu_thyro.stats.means import mean_of_defined
from gpu_thyro.stats.roc import Ranking, auc, auc_interval

PAPERS_CLASSIFIERS = ("extra_trees", "boosting")
_PAPER_REPEATS = 3


def held_out_auc(training: Training[Records, Any], scores: pd.DataFrame, model: str) -> Estimate:
    """The AUC of one column of out-of-fold scores, computed as the main model's is."""
    return auc_interval(*Ranking.of(training.held_out(scores, model)))


def eight_models(settings: CytologySettings, training: Training[Records, Any]) -> Analysis:
    """Plan the cross-validation of each model's AUC by case, and of the feature importances."""

    def summarise(results: Mapping[str, Arrays]) -> Metrics:
        scores = training.scores_of(results, but="importance")
        importance = mean_of_defined(np.array([fold["importance"] for fold in results.values()]))
        return {
            "models": {
                group: {
                    name: {"auc": held_out_auc(training, scores, f"{group} {name}")}
                    for name in PAPERS_CLASSIFIERS
                }
                for group in GROUPS
            },
            "importance": dict(zip(FEATURES, importance.tolist(), strict=True)),
        }

    tasks = training.in_each_fold(partial(_score_eight_models, settings, training.seed))
    return Analysis("compare", "The paper's eight models", tasks, summarise)


def _score_eight_models(
    settings: CytologySettings, seed: int, training: Dataset[Records], held_out: Dataset[Records]
) -> Arrays:
    """Return the held-out cases' mean scores by group and classifier, and the `importance`."""
    cases = [Case.of(record) for record in training.extracts]
    held_out_cases = [Case.of(record) for record in held_out.extracts]
    scores = {
        f"{group} {name}": np.full(len(held_out), np.nan)
        for group in GROUPS
        for name in PAPERS_CLASSIFIERS
    }
    importance = np.full(len(FEATURES), np.nan)
    for group in GROUPS:
        x, owner = _rows(cases, group, settings)
        outcomes = training.outcomes[owner]
        if len(set(outcomes)) < 2:
            continue
        weights = class_balanced(patient_weights(training.patients[owner]), outcomes)
        imputation = MedianImputation.of(x)
        new, new_owner = _rows(held_out_cases, group, settings)
        scored, firsts = np.unique(new_owner, return_index=True)
        for name in PAPERS_CLASSIFIERS:
            trees = ENSEMBLES[name](settings.trees, seed).train(
                imputation.apply(x), outcomes, weights, "sklearn"
            )
            field_scores = trees.score(imputation.apply(new))
            by_case = np.split(field_scores, firsts)[1:]
            scores[f"{group} {name}"][scored] = [fields.mean() for fields in by_case]
            if name == "extra_trees" and group.endswith("_power"):
                importance[GROUPS[group]] = trees.importance
    return scores | {"importance": importance}


def papers_protocol(settings: CytologySettings, training: Dataset[Records], seed: int) -> Metrics:
    cases = [Case.of(record) for record in training.extracts]
    return halve_the_fields(settings, cases, training.outcomes, seed)


def halve_the_fields(
    settings: CytologySettings, cases: Sequence[Case], diagnoses: np.ndarray, seed: int
) -> Metrics:
    """Run the paper's protocol: halve the fields at random, so most cases are in both halves."""
    rng, results = np.random.default_rng(seed), {}
    for group in ("mid_power", "high_power"):
        x, owner = _rows(cases, group, settings)
        outcomes, areas, accuracies = diagnoses[owner], [], []
        for _ in range(_PAPER_REPEATS):
            train, held = np.array_split(rng.permutation(len(x)), 2)
            if len(set(outcomes[train])) == len(set(outcomes[held])) == 2:
                imputation = MedianImputation.of(x[train])
                trees = ENSEMBLES["extra_trees"](settings.trees, seed).train(
                    imputation.apply(x[train]), outcomes[train], np.ones(len(train)), "sklearn"
                )
                scores = trees.score(imputation.apply(x[held]))
                areas.append(auc(outcomes[held], scores))
                accuracies.append(np.mean((scores > 0) == outcomes[held]))
        if areas:
            means = {"auc": areas, "accuracy": accuracies}
            results[group] = {"n": len(x)} | {
                name: {"estimate": float(np.mean(values))} for name, values in means.items()
            }
    if not results:
        raise CannotFitError("there are too few fields to halve")
    return results.get("high_power", results.get("mid_power", {})) | {"models": results}


def _rows(
    cases: Sequence[Case], group: str, settings: CytologySettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the adequate cases' fields, with one group's features, and each field's case."""
    blocks = [case.rows_for(group) for case in cases]
    adequate = (is_adequate(case, settings.min_nuclei) for case in cases)
    return stacked(
        [block if is_kept else block[:0] for block, is_kept in zip(blocks, adequate, strict=True)]
    )
