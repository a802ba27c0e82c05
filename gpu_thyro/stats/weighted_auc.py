"""The AUCs of many models under many weightings of the samples, as a bootstrap needs them."""

from collections.abc import Callable

import numpy as np


def weighted_aucs(outcomes: np.ndarray, scores: np.ndarray, *copies: np.ndarray) -> np.ndarray:
    """Return the AUC of each row of `scores` (models by samples), with samples weighted.

    Each array in `copies` has the shape of `scores`, says how often each sample counts, and gives
    one row of the result. An AUC is NaN where a class has no copies.
    """
    aucs_for = _weighted_auc_of(outcomes, scores)
    return np.array([aucs_for(counts.ravel()) for counts in copies])


def _weighted_auc_of(
    outcomes: np.ndarray, scores: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Sort each row of `scores` once, and return a function from copies to each row's AUC.

    The copies say how often each score counts, row after row. Pairs are counted exactly and divided
    once, so no order of summing can change a bit.
    """
    models, samples = scores.shape
    order = np.argsort(scores, axis=1)
    is_positive = (outcomes == 1)[order].ravel()
    order = (order + samples * np.arange(models)[:, None]).ravel()
    ordered = scores.take(order)
    starts_tie = np.r_[True, ordered[1:] != ordered[:-1], True]
    starts_tie[::samples] = True
    positive_places = np.flatnonzero(is_positive)
    positive_cells, negative_cells = order.take(positive_places), order.compress(~is_positive)
    # For each positive: how many negatives come before its tied scores, and how many up to their
    # end. Both counts run on from row to row.
    below = not_above = positive_places - np.arange(len(positive_places))
    if not starts_tie.all():
        tie_borders = np.flatnonzero(starts_tie)
        positives_before = np.r_[0, is_positive.cumsum()][tie_borders]
        negatives_before, tied_positives = tie_borders - positives_before, np.diff(positives_before)
        below = negatives_before[:-1].repeat(tied_positives)
        not_above = negatives_before[1:].repeat(tied_positives)
    row_borders = np.arange(models + 1) * (len(negative_cells) // models)

    def aucs_for(copies: np.ndarray) -> np.ndarray:
        running = np.zeros(len(negative_cells) + 1, np.result_type(copies, int))
        np.cumsum(copies.take(negative_cells), out=running[1:])
        positives = copies.take(positive_cells).reshape(models, -1)
        beaten = running.take(below) + running.take(not_above)
        # Doubled, so that a tie counts 1. np.dot would start BLAS threads that ignore --workers.
        twice_wins = np.einsum("mn,mn->m", positives, beaten.reshape(positives.shape))
        positive_count, borders = positives.sum(axis=1), running[row_borders]
        twice_wins -= 2 * positive_count * borders[:-1]
        with np.errstate(invalid="ignore"):
            return twice_wins / (2 * positive_count * np.diff(borders))

    return aucs_for
