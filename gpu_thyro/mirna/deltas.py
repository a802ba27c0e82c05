"""Delta-Cts, worked out in the same way for training and for prediction."""

import numpy as np


def set_means(sets: np.ndarray, cts: np.ndarray) -> np.ndarray:
    """Return each normaliser set's mean Ct, as sets by samples.

    The sum has a fixed order, so that training and prediction round alike.
    """
    totals, cts = np.zeros((len(sets), cts.shape[1])), np.ascontiguousarray(cts)
    for row, normaliser in np.argwhere(sets).tolist():
        totals[row] += cts[normaliser]
    totals /= sets.sum(axis=1, keepdims=True)
    return totals


def delta_cts(references: np.ndarray, cts: np.ndarray) -> np.ndarray:
    """Return delta-Cts, the log2 of the paper's 2^dCt.

    They are rounded, because shifting all of a sample's Cts would change the last bits.
    """
    return np.rint((references - cts) * 1e6) / 1e6
