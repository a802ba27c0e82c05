"""The paper's eight models and its feature importances. They explain, and are never locked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_thyro.cytology.cases import Case, stacked
from gpu_thyro.cytology.estimator import is_adequate
from gpu_thyro.cytology.features import FEATURES, GROUPS
from gpu_thyro.cytology.settings import CytologySettings
from gpu_thyro.learn.folds import CannotFitError, Split, class_balanced, patient_weights
from gpu_thyro.learn.imputation import MedianImputation
from gpu_thyro.learn.trainers import ENSEMBLES
from gpu_thyro.modality.protocol import Arrays, Labelled, Record
from gpu_thyro.stats.means import mean_of_defined
from gpu_thyro.stats.roc import auc, auc_interval

PAPERS_CLASSIFIERS = ("extra_trees", "boosting")
_PAPER_REPEATS = 3


def compare_in_fold(
    settings: CytologySettings, training: Labelled, held: Sequence[Record], seed: int
) -> Arrays:
    """Groups by classifiers by held-out cases: each case's mean score. And the importances."""
    cases, held_cases = ([Case.of(record) for record in own] for own in (training.records, held))
    scores = np.full((len(GROUPS), len(PAPERS_CLASSIFIERS), len(held)), np.nan)
    importance = np.full(len(FEATURES), np.nan)
    for place, group in enumerate(GROUPS):
        x, owner = _rows(cases, group, settings)
        outcomes = training.outcomes[owner]
        if len(set(outcomes)) < 2:
            continue
        weights = class_balanced(patient_weights(training.patients[owner]), outcomes)
        imputation, (new, new_owner) = MedianImputation.of(x), _rows(held_cases, group, settings)
        for number, name in enumerate(PAPERS_CLASSIFIERS):
            trees = ENSEMBLES[name](settings.trees, seed).train(
                imputation.apply(x), outcomes, weights, "sklearn"
            )
            field_scores = trees.score(imputation.apply(new))
            for case in np.unique(new_owner):
                scores[place, number, case] = field_scores[new_owner == case].mean()
            if name == "extra_trees" and group.endswith("_power"):
                importance[GROUPS[group]] = trees.importance
    return {"scores": scores, "importance": importance}


def summarise_folds(
    folds: Sequence[Arrays], splits: Sequence[Split], training: Labelled
) -> dict[str, Any]:
    """Each model's cross-validated AUC over cases, and each feature's mean importance."""
    scores = np.full(
        (len(splits), len(GROUPS), len(PAPERS_CLASSIFIERS), len(training.outcomes)), np.nan
    )
    for place, (fold, (_, held)) in enumerate(zip(folds, splits, strict=True)):
        scores[place][..., held] = fold["scores"]

    def area(own: np.ndarray) -> Any:
        scored = ~np.isnan(own)
        return auc_interval(training.outcomes[scored], own[scored], training.patients[scored])

    importance = mean_of_defined(np.array([fold["importance"] for fold in folds]))
    return {
        "models": {
            group: {
                name: {"auc": area(own)}
                for name, own in zip(PAPERS_CLASSIFIERS, by_name, strict=True)
            }
            for group, by_name in zip(GROUPS, mean_of_defined(scores), strict=True)
        },
        "importance": dict(zip(FEATURES, importance.tolist(), strict=True)),
    }


def split_by_image(
    settings: CytologySettings,
    training: Labelled,
    others: Sequence[Record],
    splits: Sequence[Split],
    seed: int,
) -> dict[str, Any]:
    """The paper's protocol: halve the fields at random, so that most cases are on both sides."""
    cases, rng = [Case.of(record) for record in training.records], np.random.default_rng(seed)
    results = {}
    for group in ("mid_power", "high_power"):
        x, owner = _rows(cases, group, settings)
        outcomes, areas, accuracies = training.outcomes[owner], [], []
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
                name: {"estimate": float(np.mean(own))} for name, own in means.items()
            }
    if not results:
        raise CannotFitError("there are too few fields to halve")
    return results.get("high_power", results.get("mid_power", {})) | {"models": results}


def _rows(
    cases: Sequence[Case], group: str, settings: CytologySettings
) -> tuple[np.ndarray, np.ndarray]:
    blocks = [case.rows_for(group) for case in cases]
    adequate = (is_adequate(case, settings.min_nuclei) for case in cases)
    return stacked(
        [block if is_kept else block[:0] for block, is_kept in zip(blocks, adequate, strict=True)]
    )
