"""Mutual information between each delta-Ct and the diagnosis, as the gain of its best split.

Every step after the subtraction is in whole numbers, so the devices agree exactly and equal gains
tie exactly. Sorting needs no labels, so it is done once for any number of labellings.
scikit-learn's `mutual_info_classif` is another estimator, with random jitter, and far slower.
"""

import numpy as np
from scipy.special import xlogy

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.mirna.ranking import cuda

LEFT_OUT = -1
"""A labelling's mark, beside 0 and 1, for a sample that takes no part."""

UNITS_PER_BIT = 2**30
_CELLS_AT_ONCE = {"cpu": 1 << 20, "cuda": 1 << 24}
# Outside these limits, it is quicker to sort every feature than to draw up a shortlist.
_FEWEST_SAMPLES_TO_SCREEN, _MOST_LABELLINGS_TO_SCREEN = 50, 21


def best_variants(
    discriminators: np.ndarray,
    references: np.ndarray,
    labellings: np.ndarray,
    device: DeviceKind,
    top: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each discriminator's first reference with the best gain, and that gain in bits.

    All three arrays have a column for each sample, and both results are labellings by
    discriminators. A feature is a reference less a discriminator. A sample whose value is NaN adds
    nothing to a gain, which so counts against the feature. If only each labelling's `top`
    discriminators are wanted, the gains of the others may be understated.
    """
    # These import Numba, which `predict` has no use for.
    from gpu_thyro.mirna.ranking import cpu
    from gpu_thyro.mirna.ranking.shortlist import shortlist

    counts = np.arange(labellings.shape[1] + 1)
    entropies = np.rint(xlogy(counts, counts) / np.log(2) * UNITS_PER_BIT).astype(np.int64)
    discriminators = np.ascontiguousarray(discriminators, np.float64)
    references = np.ascontiguousarray(references, np.float64)
    labellings = np.ascontiguousarray(labellings, np.int32)
    is_listed = np.ones((len(discriminators), len(references)), bool)
    is_large = labellings.shape[1] >= _FEWEST_SAMPLES_TO_SCREEN
    if top and device == "cpu" and is_large and len(labellings) <= _MOST_LABELLINGS_TO_SCREEN:
        is_listed = shortlist(discriminators, references, labellings, entropies, top)
    step = max(1, _CELLS_AT_ONCE[device] // (len(references) * max(labellings.shape)))
    chosen, best = [], []
    for first in range(0, len(discriminators), step):
        some = discriminators[first : first + step]
        arguments = some, references, labellings, entropies
        if device == "cuda":
            with current_gpu().lane():
                gains = cuda.gains(*arguments, current_gpu())
        else:
            gains = cpu.gains(*arguments, is_listed[first : first + step])
        gains = gains.reshape(len(labellings), len(some), len(references))
        chosen.append(gains.argmax(axis=2))
        best.append(gains.max(axis=2))
    members = (labellings != LEFT_OUT).sum(axis=1, keepdims=True)
    return np.hstack(chosen), np.hstack(best) / (UNITS_PER_BIT * members)
