"""Everything that the default method learns from other samples, to be fitted inside each fold."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.learn.calibration import fit_sigmoids
from gpu_thyro.learn.classifier import RiskModel
from gpu_thyro.learn.dataset import Dataset, Records
from gpu_thyro.learn.folds import CannotFitError, Fold, Folds, class_balanced, patient_weights
from gpu_thyro.learn.trainers import Trainer
from gpu_thyro.maldi.auto.frame import Frame
from gpu_thyro.maldi.auto.matrix import CubeMatrix
from gpu_thyro.maldi.auto.model import AutoModel, Pooled, as_shares
from gpu_thyro.maldi.auto.panel import Reading
from gpu_thyro.maldi.auto.pixel_model import (
    POOLINGS,
    ROUNDS,
    TOP_QUARTER,
    Composition,
    PixelScorer,
    centre_and_spread,
    fit_rounds,
)
from gpu_thyro.maldi.classifier import tuned_classifier
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.modality.contract import Fit

_MOST_VALUES, _MOST_PIXELS, _PIXELS_PER_SAMPLE = 4_000_000, 24_000, (30, 200)
# These are log likelihoods. The SVM's is flattered, since it is already the best of its own grid.
_SVM_HANDICAP = 3.0
# Chance alone gains up to about 6, and colloid taken for cells gives calls to empty smears.
_DECISIVE = 9.0


class _Sample(NamedTuple):
    """A training sample's cell pixels, or as many as a fit takes, and sums over all that it saw."""

    number: int
    strengths: np.ndarray
    summed: np.ndarray
    elsewhere: np.ndarray
    """Each peak's strengths summed over the pixels without cells, followed by their number."""


@dataclass(frozen=True)
class _Candidate:
    round: int
    verdict: Pooled | RiskModel
    risks: np.ndarray
    """Each sample's out-of-fold risk."""
    handicap: float = 0.0


class _Attempt(NamedTuple):
    fit: Fit[AutoModel]
    gain: float
    """How much higher the inner risks' log likelihood is than that of the prevalence alone."""
    room: float
    """The gain of perfect risks."""


def fit_model(
    settings: MaldiSettings, training: Dataset[Records], inner: Folds, trainer: Trainer
) -> Fit[AutoModel]:
    """Learn the frame, train pixel models, and let the inner folds choose how to call a sample.

    The likeliest cells are kept, unless another choice of pixels tells the classes apart decisively
    better. That guards against taking colloid for cells, or one region of a tissue for a smear's.
    """
    cubes = [CubeMatrix(arrays) for record in training.extracts for arrays in record]
    frames, readings = Frame.learn(settings, cubes)
    starts = starts_of([len(record) for record in training.extracts])
    of_sample = [readings[first:last] for first, last in pairwise(starts)]
    best: _Attempt | None = None
    failures = []
    for frame in frames:
        if best and best.gain > best.room / 2:
            break
        try:
            samples = _training_samples(frame, of_sample)
            if frame.finder and not frames[-1].finder and _is_one_sided(samples, training):
                continue
            attempt = _attempt(settings, frame, samples, training, inner, trainer)
        except CannotFitError as error:
            failures.append(error)
            continue
        if not best or attempt.gain > max(best.gain, 0) + max(_DECISIVE, best.room / 4):
            best = attempt
    if not best:
        raise failures[0]
    return best.fit


def _training_samples(frame: Frame, of_sample: Sequence[Sequence[Reading | None]]) -> list[_Sample]:
    """The samples with a cube that could be called. Memory is bounded until each has few pixels."""
    peaks = len(frame.panel.mz)
    in_all = min(_MOST_PIXELS, _MOST_VALUES // peaks)
    most = int(np.clip(in_all // len(of_sample), *_PIXELS_PER_SAMPLE))
    samples = []
    for number, readings in enumerate(of_sample):
        cells, summed, elsewhere = [], np.zeros(peaks), np.zeros(peaks + 1)
        for reading in filter(None, readings):
            cube = reading.cube
            pixels = reading.read_sample()
            is_cell, levels = frame.find_cells(cube, pixels)
            if frame.shortage(levels, len(is_cell) / cube.usable_pixels):
                continue
            strengths = pixels.strengths
            cells.append(
                strengths[np.flatnonzero(is_cell)[cube.shuffled(pixels.numbers[is_cell])[:most]]]
            )
            summed += pixels.shares[is_cell].sum(axis=0, dtype=float)
            if frame.finder:
                elsewhere += np.r_[strengths[~is_cell].sum(axis=0, dtype=float), np.sum(~is_cell)]
        if cells:
            kept = np.concatenate([of_cube[: -(-most // len(cells))] for of_cube in cells])
            samples.append(_Sample(number, kept, summed, elsewhere))
    return samples


def _is_one_sided(samples: Sequence[_Sample], training: Dataset[Records]) -> bool:
    """Whether one class mostly lacks the supposed cells, which are then the other's own tissue."""
    is_kept = np.isin(np.arange(len(training)), [sample.number for sample in samples])
    fewer, more = sorted(is_kept[training.outcomes == outcome].mean() for outcome in (0, 1))
    return bool(fewer < more / 2)


def _attempt(
    settings: MaldiSettings,
    frame: Frame,
    samples: Sequence[_Sample],
    training: Dataset[Records],
    inner: Folds,
    trainer: Trainer,
) -> _Attempt:
    numbers = np.array([sample.number for sample in samples], int)
    outcomes, patients = training.outcomes[numbers], training.patients[numbers]
    if len(set(outcomes)) < 2:
        advice = '; to score every pixel, set cells = "all" in [maldi]' if frame.finder else ""
        lacking = "enough cells" if frame.finder else "usable signal"
        raise CannotFitError(f"only one class has cubes with {lacking}{advice}")
    folds = inner.deal(outcomes, patients)
    weights = patient_weights(patients) * len(set(patients)) / len(patients)

    elsewhere = np.sum([sample.elsewhere for sample in samples], axis=0)
    composition = Composition.learn(
        np.mean([sample.strengths.mean(axis=0, dtype=float) for sample in samples], axis=0),
        elsewhere[:-1] / max(elsewhere[-1], 1),
    )
    if not len(composition.columns):
        raise CannotFitError("no peak stands above the noise in any pixel")
    x = np.concatenate([composition.of(sample.strengths) for sample in samples])
    centre, spread = centre_and_spread(x)
    x = (x - centre) / spread
    counts = [len(sample.strengths) for sample in samples]
    rounds = list(fit_rounds(x, counts, outcomes, _shares(folds, outcomes, weights), trainer))

    candidates = _pooled_candidates(x, counts, rounds, folds, outcomes, weights)
    of_pixels = candidates[_choice(candidates, outcomes, weights)]
    # No loss is below zero, so the SVM cannot win against a loss that is within its handicap.
    if _loss(of_pixels.risks, outcomes, weights) > _SVM_HANDICAP:
        rows = as_shares(np.array([sample.summed[composition.columns] for sample in samples]))
        with suppress(CannotFitError):
            svm = tuned_classifier(settings, inner, trainer).fit(rows, outcomes, patients)
            risks = svm.sample_risks_
            candidates.append(_Candidate(of_pixels.round, svm.model_, risks, _SVM_HANDICAP))
    chosen = candidates[_choice(candidates, outcomes, weights)]

    for_map = candidates[chosen.round * len(POOLINGS) + POOLINGS.index(TOP_QUARTER)].verdict
    assert isinstance(for_map, Pooled)
    slopes = rounds[chosen.round][:, -1].copy()
    scorer = PixelScorer(composition, centre, spread, slopes, ROUNDS[chosen.round].words)
    # The winner's own risks are flattered by its having won, so the other folds choose for each.
    risks = np.empty(len(samples))
    for fold in folds:
        without = weights * np.isin(np.arange(len(samples)), fold.training)
        risks[fold.held_out] = candidates[_choice(candidates, outcomes, without)].risks[
            fold.held_out
        ]
    inner_risks = np.full(len(training), np.nan)
    inner_risks[numbers] = risks
    room = _loss(np.full(len(risks), np.average(outcomes, weights=weights)), outcomes, weights)
    fit = Fit(AutoModel(frame, scorer, for_map.calibration, chosen.verdict), inner_risks)
    return _Attempt(fit, room - _loss(risks, outcomes, weights), room)


def _shares(folds: Sequence[Fold], outcomes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each sample's weight in each inner fit and then in the final one, with classes balanced."""
    shares = np.zeros((len(outcomes), len(folds) + 1))
    for column, rows in enumerate([*(fold.training for fold in folds), np.arange(len(outcomes))]):
        shares[rows, column] = class_balanced(weights[rows], outcomes[rows]) / len(rows)
    return shares


def _pooled_candidates(
    x: np.ndarray,
    counts: Sequence[int],
    rounds: Sequence[np.ndarray],
    folds: Sequence[Fold],
    outcomes: np.ndarray,
    weights: np.ndarray,
) -> list[_Candidate]:
    """Each round under each pooling, calibrated on the scores of held-out samples."""
    of_sample, slopes = np.split(x, starts_of(counts)[1:-1]), np.stack(rounds, axis=-1)
    pooled = np.empty((len(counts), len(POOLINGS), len(rounds)))
    for column, fold in enumerate(folds):
        for sample in fold.held_out:
            ascending = np.sort(of_sample[sample] @ slopes[:, column], axis=0)
            pooled[sample] = [pooling.of(ascending) for pooling in POOLINGS]
    by_candidate = np.ascontiguousarray(pooled.T).reshape(-1, len(counts))
    kinds, fitted = (
        product(range(len(rounds)), POOLINGS),
        fit_sigmoids(by_candidate, outcomes, weights),
    )
    return [
        _Candidate(turn, Pooled(pooling, sigmoid), sigmoid.probability(scores))
        for (turn, pooling), (sigmoid, _), scores in zip(kinds, fitted, by_candidate, strict=True)
    ]


def _choice(candidates: Sequence[_Candidate], outcomes: np.ndarray, weights: np.ndarray) -> int:
    """The candidate of least loss. Rounding lets the first and simplest win among equals."""
    losses = [_loss(each.risks, outcomes, weights) + each.handicap for each in candidates]
    return int(np.argmin(np.round(losses, 4)))


def _loss(risks: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> float:
    return float(-weights @ np.log(np.where(outcomes, risks, 1 - risks).clip(min=1e-12)))
