"""Backward selection by AIC, as rms's fastbw does it, for many fits at once.

Nothing is refitted. Deleting a term conditions the other estimates on its being zero, and the
terms' Wald statistics then add up to the joint one of everything deleted.
"""

from typing import NamedTuple

import numpy as np


class Deletions(NamedTuple):
    is_kept: np.ndarray
    """Whether each column survives the selection, as an array of fits by columns."""
    terms: np.ndarray
    """The predictor deleted at each step (fits by steps), or -1 once the search has stopped."""
    chi_squares: np.ndarray
    estimates: np.ndarray
    """The coefficients, given that the deleted ones are zero. They are close to a refit's."""


def eliminate(coefficients: np.ndarray, covariances: np.ndarray, owners: np.ndarray) -> Deletions:
    """Run backward selection on each fit. `owners` is each column's term; the intercept's is -1."""
    estimates, covariances = coefficients.copy(), covariances.copy()
    names, sizes = np.unique(owners[owners >= 0], return_counts=True)
    columns = [np.flatnonzero(owners == name) for name in names]
    blocks_by_size = {
        size: np.array([block for block in columns if len(block) == size]) for size in set(sizes)
    }
    fits, shape = np.arange(len(estimates)), (len(estimates), len(names))
    is_left, is_going = np.ones(shape, bool), np.ones(len(fits), bool)
    deleted, chi_squares, residual = np.full(shape, -1), np.zeros(shape), np.zeros(len(fits))
    for step in range(len(names)):
        walds = np.empty(shape)
        for size, blocks in blocks_by_size.items():
            walds[:, sizes == size] = _walds(estimates, covariances, blocks)
        weakest = np.where(is_left, walds - 2 * sizes, np.inf).argmin(axis=1)
        residual += walds[fits, weakest] - 2 * sizes[weakest]
        is_going &= residual <= 0
        if not is_going.any():
            break
        going, terms = fits[is_going], weakest[is_going]
        is_left[going, terms] = False
        deleted[going, step], chi_squares[going, step] = names[terms], walds[going, terms]
        for offset in range(sizes[terms].max()):
            some = sizes[terms] > offset
            column = np.searchsorted(owners, names[terms[some]]) + offset
            _condition_on_zero(estimates, covariances, going[some], column)
    is_kept = np.ones(coefficients.shape, bool)
    is_kept[:, owners >= 0] = np.repeat(is_left, sizes, axis=1)
    return Deletions(is_kept, deleted, chi_squares, np.where(is_kept, estimates, 0))


def _walds(estimates: np.ndarray, covariances: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Return each fit's Wald statistic for each block of columns. The blocks are of one size."""
    tested, spread = estimates[:, blocks], covariances[:, blocks[:, :, None], blocks[:, None, :]]
    if blocks.shape[1] == 1:
        return tested[..., 0] ** 2 / spread[..., 0, 0]
    return np.vecdot(tested, np.linalg.solve(spread, tested[..., None])[..., 0])


def _condition_on_zero(
    estimates: np.ndarray, covariances: np.ndarray, fits: np.ndarray, columns: np.ndarray
) -> None:
    rows = covariances[fits, columns]
    gains = rows / covariances[fits, columns, columns][:, None]
    estimates[fits] -= gains * estimates[fits, columns][:, None]
    covariances[fits] -= gains[:, :, None] * rows[:, None, :]
    # The deleted term's block must stay solvable.
    covariances[fits, columns, columns] = 1
