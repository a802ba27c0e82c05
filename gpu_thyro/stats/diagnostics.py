"""How well a set of risks matches the diagnoses."""

from typing import Any

import numpy as np

from gpu_thyro.stats.intervals import clopper_pearson
from gpu_thyro.stats.roc import auc_interval


def diagnostic_accuracy(
    outcomes: np.ndarray, risks: np.ndarray, patients: np.ndarray, threshold: float
) -> dict[str, Any]:
    """AUC and the 2x2 table's ratios. A NaN risk is a no-call: counted, and left out of both."""
    called = ~np.isnan(risks)
    outcomes, risks, patients = outcomes[called], risks[called], patients[called]
    diseased, flagged = outcomes == 1, risks >= threshold
    true_positives, false_positives = int(sum(flagged & diseased)), int(sum(flagged & ~diseased))
    false_negatives, true_negatives = int(sum(~flagged & diseased)), int(sum(~flagged & ~diseased))
    return {
        "n": len(risks),
        "no_calls": int(sum(~called)),
        "patients": len(set(patients)),
        "auc": auc_interval(outcomes, risks, patients),
        "sensitivity": clopper_pearson(true_positives, true_positives + false_negatives),
        "specificity": clopper_pearson(true_negatives, true_negatives + false_positives),
        "ppv": clopper_pearson(true_positives, true_positives + false_positives),
        "npv": clopper_pearson(true_negatives, true_negatives + false_negatives),
        "accuracy": clopper_pearson(true_positives + true_negatives, len(risks)),
        "true_positives": true_positives,
        "false_positives": false_positives,
        "false_negatives": false_negatives,
        "true_negatives": true_negatives,
    }


def split_accuracy(
    outcomes: np.ndarray, scores: np.ndarray, patients: np.ndarray
) -> dict[str, Any]:
    """Accuracy as caret reports it, the mean over splits; and the AUC of each sample's mean score.

    `scores` is splits by samples: above zero for a positive call, and NaN where not held out.
    """
    is_held = ~np.isnan(scores)
    is_right = ((scores > 0) == outcomes) & is_held
    splits, samples = is_held.any(axis=1), is_held.any(axis=0)
    mean_scores = np.nanmean(scores[:, samples], axis=0)
    return {
        "n": int(samples.sum()),
        "auc": auc_interval(outcomes[samples], mean_scores, patients[samples]),
        "accuracy": {"estimate": float(np.mean(is_right[splits].sum(1) / is_held[splits].sum(1)))},
    }
