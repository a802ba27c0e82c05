"""The modalities against each other, and against cytology's grey zone.

Every table here is indexed by sample. `cohort` has the `set`, `patient` and `outcome` of those that
may be judged, and `risks` has a column for each modality and for fusion.
"""

from collections.abc import Mapping
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.modality.grey_zone import GREY, risk_groups
from gpu_thyro.stats.roc import auc_interval, paired_row
from gpu_thyro.study.levels import INDETERMINATE
from gpu_thyro.study.settings import RiskBands


def _paired(cohort: pd.DataFrame, first: pd.Series, second: pd.Series) -> dict[str, Any]:
    both = cohort.assign(first=first, second=second).dropna(subset=["first", "second"])
    outcomes, one, other = (both[own].to_numpy() for own in ("outcome", "first", "second"))
    return paired_row(outcomes, one, other, both["patient"].to_numpy(str))


def head_to_head(cohort: pd.DataFrame, risks: pd.DataFrame) -> pd.DataFrame:
    """Each pair, on the nodules that both called."""
    return pd.DataFrame(
        {"set": name, "first": first, "second": second} | _paired(own, risks[first], risks[second])
        for name, own in cohort.groupby("set")
        for first, second in combinations(risks, 2)
    )


def added_value(cohort: pd.DataFrame, risks: pd.DataFrame, without: pd.DataFrame) -> pd.DataFrame:
    """Fusion against its refit without a modality, on the nodules that have it and another."""
    table = pd.DataFrame(
        {"set": name, "modality": modality}
        | _paired(own, risks["fusion"].where(risks[modality].notna()), without[modality])
        for name, own in cohort.groupby("set")
        for modality in without
    )
    return table.rename(columns={"first_auc": "auc_with", "second_auc": "auc_without"})


def on_common_nodules(cohort: pd.DataFrame, risks: pd.DataFrame) -> tuple[int, pd.DataFrame]:
    """How many nodules have every test, and each AUC on those."""
    common = cohort.join(risks).dropna()
    judged = common["outcome"].to_numpy(), common["patient"].to_numpy(str)
    areas = {own: auc_interval(judged[0], common[own].to_numpy(), judged[1]) for own in risks}
    return len(common), pd.DataFrame(areas).T


def decisions(
    cohort: pd.DataFrame,
    risks: pd.DataFrame,
    thresholds: pd.DataFrame,
    bethesda: Mapping[str, str],
    bands: RiskBands,
) -> pd.DataFrame:
    """Against operating on every indeterminate nodule; on every nodule, if cytology is unknown."""
    if bethesda:
        cohort = cohort[cohort.index.map(bethesda).isin(INDETERMINATE)]
    rows = []
    for (which_set, members), name in product(cohort.groupby("set"), risks):
        own = members.assign(risk=risks[name], threshold=thresholds[name]).dropna()
        is_spared, is_cancer = own["risk"] < own["threshold"], own["outcome"] == 1
        counts = {
            "nodules": np.ones(len(own), bool),
            "leave_grey_zone": risk_groups(own["risk"].to_numpy(), bands) != GREY,
            "benign": ~is_cancer,
            "surgeries_avoided": is_spared & ~is_cancer,
            "cancers": is_cancer,
            "cancers_missed": is_spared & is_cancer,
        }
        totals = {key: int(which.sum()) for key, which in counts.items()}
        rows.append({"set": which_set, "modality": name} | totals)
    return pd.DataFrame(rows)
