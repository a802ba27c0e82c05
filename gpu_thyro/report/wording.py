"""Results in words and in a table, shared by the page and the terminal."""

import math
from typing import Any

import pandas as pd

from gpu_thyro.errors import counted
from gpu_thyro.stats.intervals import Estimate

SET_TITLES = {"cv": "Cross-validation", "validation": "Validation split", "new": "This cohort"}
_MEASURES = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "accuracy": "Accuracy",
}


def interval(value: Estimate) -> str:
    if math.isnan(value["estimate"]):
        return "undefined"
    return f"{value['estimate']:.2f} ({value['lower']:.2f} to {value['upper']:.2f})"


def headlines(metrics: dict[str, Any]) -> list[str]:
    lines = []
    for name, title in SET_TITLES.items():
        if own := metrics.get(name):
            right = own["true_positives"] + own["true_negatives"]
            line = f"{title}: AUC {interval(own['auc'])}; {right} of {own['n']} called right"
            line += f"; {counted(own['no_calls'], 'no-call')}." if own["no_calls"] else "."
            lines.append(
                line + " The interval does not rule out chance." * (own["auc"]["lower"] <= 0.5)
            )
    if paper := metrics.get("paper_protocol"):
        lines.append(
            f"The paper's protocol would claim AUC {paper['auc']['estimate']:.2f} and accuracy "
            f"{paper['accuracy']['estimate']:.2f}. It lets held-out patients help to build the "
            "model, so it is optimistic."
        )
    if shuffled := metrics.get("permutations"):
        lines.append(
            f"Over {counted(shuffled['n'], 'shuffling')} of the labels the mean AUC is "
            f"{shuffled['mean_auc']:.2f}; p = {shuffled['p_value']:.3g}."
        )
    return lines


def accuracy_table(metrics: dict[str, Any]) -> pd.DataFrame:
    columns = {
        title: [
            *(interval(own[measure]) for measure in _MEASURES),
            f"{own['true_positives']} / {own['false_negatives']}",
            f"{own['true_negatives']} / {own['false_positives']}",
            str(own["no_calls"]),
        ]
        for name, title in SET_TITLES.items()
        if (own := metrics.get(name))
    }
    counts = [f"{metrics[side]}: called right / wrong" for side in ("positive", "negative")]
    return pd.DataFrame({"Measure": [*_MEASURES.values(), *counts, "No-calls"], **columns})
