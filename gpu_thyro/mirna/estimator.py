"""Everything that the miRNA method learns from other samples, to fit inside a fold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpu_thyro.learn.calibration import fit_sigmoid
from gpu_thyro.learn.folds import (
    CannotFitError,
    Split,
    class_balanced,
    patient_weights,
    plan_folds,
    splits_of,
)
from gpu_thyro.learn.scorers import LEAF, Trees
from gpu_thyro.learn.trainers import ForestCandidate, Trainer, grow_tree
from gpu_thyro.mirna.candidates import Candidates
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.mirna.ranking import LEFT_OUT
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.modality.estimator import RecordClassifier
from gpu_thyro.modality.protocol import Labelled, Record
from gpu_thyro.stats.diagnostics import split_accuracy

# Samples times targets: about a second's ranking on one core. Not measured on a GPU.
_GPU_MIN_CTS = 250_000


def train_trees(
    x: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray,
    settings: MirnaSettings,
    seed: int,
    trainer: Trainer = "sklearn",
) -> Trees:
    """On the samples that have every feature. Nothing is ever filled in for a normaliser."""
    rows = ~np.isnan(x).any(axis=1)
    if len(set(outcomes[rows].tolist())) < 2:
        raise CannotFitError("a class has no sample whose chosen targets are all usable")
    arguments = x[rows], outcomes[rows], class_balanced(weights[rows], outcomes[rows])
    if settings.classifier == "forest":
        return ForestCandidate(settings.trees, seed).train(*arguments, trainer)
    return grow_tree(*arguments, settings.tree_depth, settings.min_leaf_samples)


def score_or_nan(trees: Trees, x: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(x[:, _used(trees)]).any(axis=1), np.nan, trees.score(x))


def _used(trees: Trees) -> np.ndarray:
    """A tree that never splits still needs a feature, or it would call an empty sample."""
    used = np.unique(trees.feature[trees.left != LEAF])
    return used if len(used) else np.zeros(1, int)


class MirnaClassifier(RecordClassifier[MirnaSettings]):
    """The filter, the normalisers, the ranking, the trees and their calibration."""

    def fit(self, records: Sequence[Record], outcomes: np.ndarray, patients: np.ndarray) -> Self:
        settings, weights = self.settings, patient_weights(patients)
        candidates = Candidates.of(records, settings)
        splits = splits_of(
            plan_folds(outcomes, patients, folds=self.inner_folds, repeats=1, seed=self.seed)
        )
        # Each inner fold ranks for itself, or calibration would trust what selection flattered.
        labellings = np.tile(outcomes, (1 + len(splits), 1))
        for labelling, (_, held) in zip(labellings[1:], splits, strict=True):
            labelling[held] = LEFT_OUT
        selection, *inner = candidates.select(labellings, settings.features, self.device)

        def train(x: np.ndarray, rows: np.ndarray) -> Trees:
            own = x[rows], outcomes[rows], weights[rows]
            return train_trees(*own, settings, self.seed, self.trainer)

        scores = np.empty(len(records))
        for (training, held), own in zip(splits, inner, strict=True):
            x = candidates.values(own)
            scores[held] = score_or_nan(train(x, training), x[held])
        called, per_patient = ~np.isnan(scores), weights * len(set(patients)) / len(patients)
        if not called.any():
            raise CannotFitError("too few samples have usable Cts")
        calibration, _ = fit_sigmoid(scores[called], outcomes[called], per_patient[called])
        self.inner_risks_ = calibration.probability(scores)

        trees = train(candidates.values(selection), np.arange(len(records)))
        used = _used(trees)
        discriminators, sets = selection.discriminators[used], candidates.sets[selection.sets[used]]
        needed = sets.any(axis=0)
        places = np.r_[candidates.discriminators[discriminators], candidates.normalisers[needed]]
        cts = np.r_[candidates.discriminator_cts[discriminators], candidates.normaliser_cts[needed]]
        self.model_ = MirnaModel(
            # Through lists, so that the arrays' widths owe nothing to other targets' names.
            assays=np.array(records[0][0]["assays"][places].tolist()),
            targets=np.array(records[0][0]["targets"][places].tolist()),
            discriminators=np.arange(len(used)),
            normalisers=np.c_[np.zeros((len(used),) * 2, bool), sets[:, needed]],
            gains=selection.gains[used],
            ct_ranges=np.c_[np.nanmin(cts, axis=1), np.nanmax(cts, axis=1)],
            normaliser_margin=settings.normaliser_margin_cycles,
            cycle_limit=candidates.cycle_limit,
            method=max(str(record[0]["method"]) for record in records),
            trees=replace(
                trees,
                feature=np.searchsorted(used, trees.feature),
                importance=trees.importance[used],
            ),
            calibration=calibration,
        )
        return self


def select_then_validate(
    settings: MirnaSettings,
    training: Labelled,
    others: Sequence[Record],
    splits: Sequence[Split],
    seed: int,
) -> dict[str, Any]:
    """The order in which the paper tells it: features from all samples, then cross-validation."""
    candidates, outcomes = Candidates.of(training.records, settings), training.outcomes
    (selection,) = candidates.select(outcomes[None], settings.features, "cpu")
    x, scores = candidates.values(selection), np.full((len(splits), len(outcomes)), np.nan)
    for own, (train, held) in zip(scores, splits, strict=True):
        trees = train_trees(x[train], outcomes[train], np.ones(len(train)), settings, seed)
        own[held] = score_or_nan(trees, x[held])
    return split_accuracy(outcomes, scores, training.patients)


def training_rows(records: Sequence[Record], settings: MirnaSettings) -> int:
    return len(records) if settings.classifier == "forest" else 0


def gains_from_gpu(records: Sequence[Record], settings: MirnaSettings) -> bool:
    return len(records) * len(records[0][0]["assays"]) >= _GPU_MIN_CTS
