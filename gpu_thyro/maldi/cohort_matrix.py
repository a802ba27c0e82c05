"""The peak matrix of a whole cohort, as the paper made it. It never feeds the nested validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.learn.elimination import eliminate
from gpu_thyro.learn.folds import CannotFitError, Split
from gpu_thyro.learn.paper_protocol import tune_on_selected
from gpu_thyro.maldi.binning import Bins, peak_matrices
from gpu_thyro.maldi.estimator import bin_with, candidates_of
from gpu_thyro.maldi.extract import CubeExtract
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.modality.protocol import Labelled, Record
from gpu_thyro.stats.diagnostics import split_accuracy


def cohort_matrix(records: Sequence[Record], settings: MaldiSettings) -> tuple[Bins, np.ndarray]:
    """The bins, and for each sample the mean of its rows; NaN where no pixel is usable."""
    cubes = [CubeExtract(arrays) for record in records for arrays in record]
    peak_lists = [cube.row_peaks for cube in cubes]
    bins = bin_with(settings, peak_lists)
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
    settings: MaldiSettings,
    training: Labelled,
    others: Sequence[Record],
    splits: Sequence[Split],
    seed: int,
) -> dict[str, Any]:
    """Bin with the test patients included, select on all training patients, then cross-validate."""
    outcomes = training.outcomes
    x = cohort_matrix([*training.records, *others], settings)[1][: len(outcomes)]
    is_usable = ~np.isnan(x).any(axis=1)
    trimmed = [(train[is_usable[train]], held[is_usable[held]]) for train, held in splits]
    places = [
        place
        for place, (train, held) in enumerate(trimmed)
        if len(held) and len(set(outcomes[train])) == 2
    ]
    if not places or not x.shape[1]:
        raise CannotFitError("there are no peaks, or too few usable samples")
    kept = [trimmed[place] for place in places]
    elimination = eliminate(
        x,
        outcomes,
        np.ones(len(x)),
        kept,
        sizes=settings.subset_sizes,
        keep=settings.keep_features,
        components=settings.pls_components,
    )
    result = tune_on_selected(x, outcomes, kept, elimination, candidates_of(settings, seed))
    scores = np.full((len(splits), len(x)), np.nan)
    for place, (_, held), held_out in zip(places, kept, result.held_out_scores, strict=True):
        scores[place, held] = held_out
    return split_accuracy(outcomes, scores, training.patients)
