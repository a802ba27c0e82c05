"""Normalised expression and fold changes, by Livak and Schmittgen's 2^-ddCt. No model uses them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.mirna.replicates import Quality
from gpu_thyro.stats.intervals import TAIL
from gpu_thyro.stats.p_values import q_values
from gpu_thyro.study.diagnoses import verdict_of
from gpu_thyro.study.labels import class_key, spellings_of

_MOST_GROUPS = 30


def normalised(data: Dataset[Rows], is_normaliser: np.ndarray) -> pd.DataFrame:
    """Each marker's log2 expression: the normalisers' mean Ct less its own, as samples by markers.

    With a calibrator it is relative to that, and so is the log2 of qBase's CNRQ. It is NaN where
    the marker or any normaliser has no usable Ct.
    """
    rows = data.extracts
    cts = np.where(rows["quality"] < Quality.DISCORDANT, rows["ct"], np.nan)
    if "calibrator_ct" in rows.columns:
        cts = cts - rows["calibrator_ct"]
    values = cts[:, is_normaliser].mean(axis=1, keepdims=True) - cts[:, ~is_normaliser]
    names = pd.Index(data.names, name="sample")
    return pd.DataFrame(values, names, rows.common["targets"][~is_normaliser])


def groups_by_diagnosis(diagnoses: pd.Series) -> tuple[pd.Series, str]:
    """Where no classes are known: each sample's diagnosis, and the one to set the others against.

    That is the commonest benign one, or else the commonest.
    """
    spellings = spellings_of(diagnoses[diagnoses != ""])
    names = list(spellings.values())[:_MOST_GROUPS]
    groups = diagnoses.map(lambda label: spellings.get(class_key(label), ""))
    benign = [name for name in names if verdict_of(name) == "benign" or class_key(name) == "0"]
    return groups.where(groups.isin(names), ""), next(iter(benign + names), "")


def sample_fold_changes(values: pd.DataFrame, among: pd.Series | None, title: str) -> pd.DataFrame:
    """Each sample against the geometric mean of the samples `among`, or else the calibrator."""
    table = 2 ** (values if among is None else values - values[among].mean())
    table.insert(0, "relative_to", title, allow_duplicates=True)
    return table


def fold_changes(
    values: pd.DataFrame, patients: pd.Series, groups: pd.Series, reference: str
) -> pd.DataFrame:
    """Set each group against the `reference`, by Welch's test on its patients' mean values."""
    by_patient = values[groups != ""].groupby([groups, patients]).mean()
    members: Mapping[str, pd.DataFrame] = dict(iter(by_patient.groupby(level=0)))
    tables = [
        _welch(rows, members[reference]).assign(group=group, reference=reference)
        for group, rows in members.items()
        if group != reference and reference in members
    ]
    if not tables:
        return pd.DataFrame()
    table = pd.concat(tables).rename_axis("target").reset_index()
    return table.set_index(["target", "group", "reference"]).reset_index()


def _welch(group: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """SciPy's test gives an interval too, but takes targets one by one where some have NaN."""
    change = group.mean() - reference.mean()
    one, other = (side.var() / side.count() for side in (group, reference))
    variance = (one + other).where(one + other > 1e-18)
    freedom = variance**2 / (one**2 / (group.count() - 1) + other**2 / (reference.count() - 1))
    margin = np.sqrt(variance) * stdtrit(freedom, 1 - TAIL)
    p_values = 2 * stdtr(freedom, -change.abs() / np.sqrt(variance))
    tested = p_values.dropna()
    table = {
        "patients": group.count(),
        "reference_patients": reference.count(),
        "unmeasured": group.isna().sum(),
        "reference_unmeasured": reference.isna().sum(),
        "log2_fold_change": change,
        "fold_change": 2**change,
        "lower": 2 ** (change - margin),
        "upper": 2 ** (change + margin),
        "p_value": p_values,
        "q_value": pd.Series(q_values(tested.to_numpy()), tested.index),
    }
    return pd.DataFrame(table).rename_axis("target").sort_values(["p_value", "target"])
