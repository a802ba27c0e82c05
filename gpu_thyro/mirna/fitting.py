"""Everything that the miRNA method learns from other samples, to be fitted inside each fold."""

from dataclasses import replace

import numpy as np

from gpu_thyro.learn.calibration import fit_sigmoid
from gpu_thyro.learn.cross_fit import Scores, cross_fit, mean_by_row
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import (
    CannotFitError,
    Fold,
    Folds,
    class_balanced,
    patient_shares,
    patient_weights,
)
from gpu_thyro.learn.scorers import LEAF, Trees
from gpu_thyro.learn.trainers import Backend, ForestCandidate, Trainer, grow_tree
from gpu_thyro.mirna.candidates import Candidates
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.mirna.ranking import LEFT_OUT
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.modality.contract import Fit


def train_trees(
    x: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray,
    settings: MirnaSettings,
    seed: int,
    trainer: Trainer = "sklearn",
) -> Trees:
    """Train on the samples that have every feature, since no normaliser is ever imputed."""
    rows = ~np.isnan(x).any(axis=1)
    if len(np.unique(outcomes[rows])) < 2:
        raise CannotFitError("a class has no sample whose chosen targets are all usable")
    arguments = x[rows], outcomes[rows], class_balanced(weights[rows], outcomes[rows])
    if settings.classifier == "forest":
        return ForestCandidate(settings.trees, seed).train(*arguments, trainer)
    return grow_tree(*arguments, settings.tree_depth, settings.min_leaf_samples)


def score_or_nan(trees: Trees, x: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(x[:, _used(trees)]).any(axis=1), np.nan, trees.score(x))


def _used(trees: Trees) -> np.ndarray:
    """Return the features that the trees test, but at least one, so no empty sample is called."""
    used = np.unique(trees.feature[trees.left != LEAF])
    return used if len(used) else np.zeros(1, int)


def _whole_cycles(cts: np.ndarray) -> np.ndarray:
    """Return each row's range, rounded outward because an exact extreme is one patient's value."""
    return np.c_[np.floor(np.nanmin(cts, axis=1)), np.ceil(np.nanmax(cts, axis=1))]


def fit_model(
    settings: MirnaSettings, training: Dataset[Rows], inner: Folds, backend: Backend
) -> Fit[MirnaModel]:
    """Filter the targets, choose normalisers, rank the features, and grow and calibrate trees."""
    rows, outcomes, patients = training.extracts, training.outcomes, training.patients
    candidates, weights = Candidates.of(rows, settings), patient_weights(patients)
    folds = inner.deal(outcomes, patients)
    # Each inner fold ranks the features anew, or selection bias would reach the calibration.
    labellings = np.tile(outcomes, (1 + len(folds), 1))
    for labelling, fold in zip(labellings[1:], folds, strict=True):
        labelling[fold.held_out] = LEFT_OUT
    selection, *by_fold = candidates.select(labellings, settings.features, backend.device)
    selection_in = {fold.name: chosen for fold, chosen in zip(folds, by_fold, strict=True)}

    def train(x: np.ndarray, among: np.ndarray) -> Trees:
        labelled = x[among], outcomes[among], weights[among]
        return train_trees(*labelled, settings, inner.seed, backend.trainer)

    def fit_and_score(fold: Fold) -> Scores:
        x = candidates.values(selection_in[fold.name])
        return {"score": score_or_nan(train(x, fold.training), x[fold.held_out])}

    trees = train(candidates.values(selection), np.arange(len(training)))
    scores = mean_by_row(cross_fit(folds, fit_and_score), "score", len(training))
    called, per_patient = ~np.isnan(scores), patient_shares(patients)
    if len(np.unique(outcomes[called])) < 2:
        raise CannotFitError("too few samples have usable Cts")
    calibration, _ = fit_sigmoid(scores[called], outcomes[called], per_patient[called])

    used = _used(trees)
    discriminators, sets = selection.discriminators[used], candidates.sets[selection.sets[used]]
    needed = sets.any(axis=0)
    places = np.r_[candidates.discriminators[discriminators], candidates.normalisers[needed]]
    normaliser_ranges = _whole_cycles(candidates.normaliser_cts[needed])
    usual = candidates.usual_calibrator_cts
    model = MirnaModel(
        # Going through lists keeps the string dtype's width independent of unused targets' names.
        assays=np.array(rows.common["assays"][places].tolist()),
        targets=np.array(rows.common["targets"][places].tolist()),
        discriminators=np.arange(len(used)),
        normalisers=np.c_[np.zeros((len(used),) * 2, bool), sets[:, needed]],
        gains=selection.gains[used],
        ct_ranges=np.r_[np.full((len(used), 2), np.nan), normaliser_ranges],
        normaliser_margin=settings.normaliser_margin_cycles,
        cycle_limit=candidates.cycle_limit,
        method=max(rows["method"].tolist()),
        trees=replace(
            trees, feature=np.searchsorted(used, trees.feature), importance=trees.importance[used]
        ),
        calibration=calibration,
        delta_ranges=_whole_cycles(candidates.values(selection).T[used]),
        calibrator_cts=None if usual is None else usual[places],
    )
    return Fit(model, calibration.probability(scores))
