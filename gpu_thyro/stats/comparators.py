"""A model against what a clinic already has, such as cytology or TI-RADS, on the same nodules."""

from typing import Any

import pandas as pd

from gpu_thyro.stats.curves import best_net_benefit, decision_curve
from gpu_thyro.stats.roc import paired_row


def against_comparator(held_out: pd.DataFrame, grades: pd.Series) -> dict[str, Any] | None:
    """Compare AUCs and net benefit. Return None where the comparator tells no two nodules apart.

    `grades` are by sample, and rise with the risk. They are no probabilities, so at each threshold
    the comparator is given its best cut-off, which can only flatter it.
    """
    both = held_out.assign(grade=held_out["sample"].map(grades).astype(float))
    both = both.dropna(subset=["probability", "grade"])
    if both["grade"].nunique() < 2 or both["outcome"].nunique() < 2:
        return None
    outcomes, given = both["outcome"].to_numpy(int), both["grade"].to_numpy()
    row = paired_row(both, "probability", "grade")
    return {
        "nodules": row["nodules"],
        "model_auc": row["first_auc"],
        "comparator_auc": row["second_auc"],
        "difference": {"estimate": row["difference"], "lower": row["lower"], "upper": row["upper"]},
        "p_value": row["p_value"],
        "decision_curve": decision_curve(both)
        | {"comparator": best_net_benefit(outcomes, given).tolist()},
    }
