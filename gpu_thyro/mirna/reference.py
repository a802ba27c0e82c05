"""The self-test: gains against SciPy's entropy, and CUDA against the CPU."""

import numpy as np
from scipy.stats import entropy

from gpu_thyro.compute.device import Device
from gpu_thyro.mirna.deltas import delta_cts
from gpu_thyro.mirna.ranking import best_variants


def plain_gain(values: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the best split's information gain in bits, found by trying every cut."""

    def impurity(rows: np.ndarray) -> float:
        return rows.sum() * entropy(np.bincount(outcomes[rows]), base=2) if rows.any() else 0.0

    known = ~np.isnan(values)
    splits = [impurity(values <= cut) + impurity(values > cut) for cut in values[known]]
    return (impurity(known) - min(splits, default=0.0)) / len(values)


def self_test(device: Device) -> float:
    rng = np.random.default_rng(0)
    outcomes = np.arange(24) % 2
    cts, references = rng.normal(25 + outcomes, 1, (3, 24)).round(1), rng.normal(20, 1, (2, 24))
    found = best_variants(cts, references, outcomes[None], device.kind)[1][0]
    if device.kind == "cuda":
        expected = best_variants(cts, references, outcomes[None], "cpu")[1][0]
    else:
        gains = [[plain_gain(delta, outcomes) for delta in delta_cts(references, ct)] for ct in cts]
        expected = np.max(gains, axis=1)
    return float(np.abs(found - expected).max() / expected.max())
