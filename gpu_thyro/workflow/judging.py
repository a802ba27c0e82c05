"""From samples' risks to `predictions.csv` and `metrics.json`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpu_thyro.modality.protocol import Risk
from gpu_thyro.stats.curves import DECISION_THRESHOLDS, net_benefit
from gpu_thyro.stats.diagnostics import diagnostic_accuracy
from gpu_thyro.study.labels import Classes
from gpu_thyro.workflow.prepare import Prepared


class Scored(NamedTuple):
    risk: Risk
    threshold: float


def prediction_table(
    prepared: Prepared, classes: Classes, scored: Mapping[str, Scored], sets: Mapping[str, str]
) -> pd.DataFrame:
    samples = [sample for sample in prepared.cohort.samples if sample.name in scored]
    risks = [scored[sample.name].risk for sample in samples]
    probabilities = np.array([risk.probability for risk in risks], float)
    thresholds = np.array([scored[sample.name].threshold for sample in samples], float)
    return pd.DataFrame(
        {
            "sample": [sample.name for sample in samples],
            "patient": [sample.patient for sample in samples],
            "set": [sets[sample.name] for sample in samples],
            "label": [classes.label(classes.outcome(sample.label)) for sample in samples],
            "probability": probabilities,
            "call": classes.calls(probabilities, thresholds),
            "reason": [risk.reason for risk in risks],
            "threshold": thresholds,
        }
    )


def outcomes_of(judged: pd.DataFrame, classes: Classes) -> np.ndarray:
    return (judged["label"] == classes.positive).to_numpy(int)


def called_risks(predictions: pd.DataFrame, judged: pd.DataFrame, classes: Classes) -> pd.DataFrame:
    """As `Results.risks`."""
    outcomes = pd.Series(outcomes_of(judged, classes), judged.index, float)
    table = predictions.assign(risk=predictions["probability"], outcome=outcomes)
    return table.dropna(subset="risk").set_index("sample")[["risk", "patient", "outcome"]]


def metrics_of(
    prepared: Prepared, classes: Classes, judged: pd.DataFrame, threshold: float
) -> dict[str, Any]:
    """`judged` are the predictions that count, and `threshold` is the locked model's."""

    def accuracy(rows: pd.DataFrame) -> dict[str, Any]:
        return diagnostic_accuracy(
            outcomes_of(rows, classes),
            rows["probability"].to_numpy(),
            rows["patient"].to_numpy(str),
            rows["threshold"].to_numpy(),
            prepared.study.validation.prevalence,
        )

    def by_subgroup(rows: pd.DataFrame) -> dict[str, Any]:
        return {
            column: {
                level: accuracy(own)
                for level, members in levels.items()
                if len(own := rows[rows["sample"].isin(members)])
            }
            for column, levels in prepared.subgroups.items()
        }

    metrics = {"positive": classes.positive, "negative": classes.negative, "threshold": threshold}
    return metrics | {
        name: accuracy(rows)
        | {"subgroups": by_subgroup(rows), "decision_curve": _decision_curve(rows, classes)}
        for name, rows in judged.groupby("set")
    }


def _decision_curve(rows: pd.DataFrame, classes: Classes) -> dict[str, list[float]] | None:
    called = rows.dropna(subset="probability")
    if called.empty:
        return None
    outcomes = outcomes_of(called, classes)
    return {
        "threshold": DECISION_THRESHOLDS.tolist(),
        "net_benefit": net_benefit(outcomes, called["probability"].to_numpy()).tolist(),
        "treat_all": net_benefit(outcomes, np.ones(len(called))).tolist(),
    }
