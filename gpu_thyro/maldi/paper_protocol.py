"""The peak matrix of a whole cohort, as the paper made it. It never feeds the nested validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.learn.dataset import Dataset, Record, Records
from gpu_thyro.learn.elimination import eliminate
from gpu_thyro.learn.folds import CannotFitError, Fold
from gpu_thyro.learn.paper_protocol import claimed_accuracy, tune_on_selected
from gpu_thyro.maldi.auto.tables import cohort_shares
from gpu_thyro.maldi.binning import Bins, peak_matrices
from gpu_thyro.maldi.classifier import candidates_of
from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.maldi.paper.fitting import bin_cubes
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.modality.analyses import Metrics, Training


def cohort_matrix(records: Sequence[Record], settings: MaldiSettings) -> tuple[Bins, np.ndarray]:
    """Return the bins and each sample's mean row, which is NaN if no pixel is usable."""
    cubes = [CubeExtract(arrays) for record in records for arrays in record]
    peak_lists = [cube.row_peaks for cube in cubes]
    bins = bin_cubes(settings, cubes, peak_lists)
    interpolate = not any(cube.is_centroid for cube in cubes)
    matrices = peak_matrices(
        bins, peak_lists, (cube.rows for cube in cubes), interpolate=interpolate
    )
    sums = np.zeros((len(cubes), len(bins.mz)))
    rows = np.zeros((len(cubes), 1))
    for place, (cube, matrix) in enumerate(zip(cubes, matrices, strict=True)):
        if cube.usable_pixels:
            sums[place], rows[place] = matrix.sum(axis=0), len(matrix)
    first_cubes = starts_of([len(record) for record in records])[:-1]
    with np.errstate(invalid="ignore"):
        return bins, np.add.reduceat(sums, first_cubes) / np.add.reduceat(rows, first_cubes)


def select_then_validate(
    settings: MaldiSettings, training: Training[Records, Any], others: Dataset[Records]
) -> Metrics:
    """Bin with the test patients included, select on all training patients, then cross-validate."""
    data, outcomes = training.data, training.data.outcomes
    records = [*data.extracts, *others.extracts]
    is_paper = settings.method == "paper"
    x = cohort_matrix(records, settings)[1] if is_paper else cohort_shares(records, settings)
    x = x[: len(data)]
    is_usable = ~np.isnan(x).any(axis=1)
    trimmed = (
        Fold(
            fold.name,
            fold.training[is_usable[fold.training]],
            fold.held_out[is_usable[fold.held_out]],
        )
        for fold in training.folds
    )
    folds = [
        fold for fold in trimmed if len(fold.held_out) and len(set(outcomes[fold.training])) == 2
    ]
    if not folds or not x.shape[1]:
        raise CannotFitError("there are no peaks, or too few usable samples")
    elimination = eliminate(
        x,
        outcomes,
        np.ones(len(x)),
        folds,
        sizes=settings.subset_sizes,
        keep=settings.keep_features,
        components=settings.pls_components,
    )
    candidates = candidates_of(settings, training.seed)
    tuned = tune_on_selected(x, outcomes, folds, elimination, candidates)
    return claimed_accuracy(tuned.scores, outcomes, data.patients)
