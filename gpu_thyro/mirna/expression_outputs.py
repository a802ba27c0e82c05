"""The tables of expression and of the correction between plates, which `extract` writes too."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gpu_thyro.errors import listing
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.mirna import expression
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.mirna.reading import Detail
from gpu_thyro.mirna.well_table import as_text
from gpu_thyro.mirna.wells import SAMPLE
from gpu_thyro.modality.panels import SET_TITLES, Listing, Output, Quality, p_value
from gpu_thyro.modality.results import CsvFile, Result

_MARKERS_SHOWN = 10


def expression_outputs(
    result: Result[Rows, MirnaModel], is_normaliser: np.ndarray
) -> Iterator[Output]:
    if is_normaliser.all() or not is_normaliser.any():
        return
    samples, scoring = result.data.samples, result.scoring
    values = expression.normalised(result.data, is_normaliser)
    yield CsvFile("normalised.csv", values.round(6).reset_index(allow_duplicates=True))
    if scoring:
        labels = {0: scoring.classes.negative, 1: scoring.classes.positive}
        groups, reference = samples["outcome"].map(labels).fillna(""), labels[0]
    else:
        groups, reference = expression.groups_by_diagnosis(samples["diagnosis"])
    if (
        by_sample := _by_sample(result, values, groups == (reference or None), reference)
    ) is not None:
        yield CsvFile("sample_fold_changes.csv", by_sample.reset_index(allow_duplicates=True))

    tables = []
    for name in SET_TITLES:
        rows = samples["set"] == name
        table = expression.fold_changes(
            values[rows], samples["patient"][rows], groups[rows], reference
        )
        if len(table):
            # `extract` reads no split, so it has no sets.
            tables.append(table.assign(set=name) if scoring else table)
    if tables:
        yield CsvFile("fold_changes.csv", pd.concat(tables))
    if tables and scoring:
        yield from _shown(tables, result.data.extracts.common["targets"][is_normaliser])


def _by_sample(
    result: Result[Rows, MirnaModel], values: pd.DataFrame, is_reference: pd.Series, reference: str
) -> pd.DataFrame | None:
    if (is_trained := result.data.samples["set"] == "cv").any():
        return expression.sample_fold_changes(
            values, is_reference & is_trained, f"{reference} training samples"
        )
    if "calibrator_ct" in result.data.extracts.columns and not is_reference.any():
        return expression.sample_fold_changes(values, None, "calibrator")
    if len(values) == 1:
        return None
    if is_reference.any():
        return expression.sample_fold_changes(values, is_reference, f"{reference} samples")
    return expression.sample_fold_changes(values, ~is_reference, "all samples")


def _shown(tables: list[pd.DataFrame], normalisers: np.ndarray) -> Iterator[Listing]:
    """Every set shows the first set's markers, so that validation confirms or refutes them."""
    first = tables[0].dropna(subset="p_value").head(_MARKERS_SHOWN)
    if first.empty:
        return
    rows = pd.concat([first[["target"]].merge(table) for table in tables]).dropna(subset="p_value")
    shown = {
        "Set": rows["set"].map(SET_TITLES | {"cv": "Training"}),
        "Marker": rows["target"],
        "Patients": [f"{row.patients} and {row.reference_patients}" for row in rows.itertuples()],
        "Fold change (95% CI)": [
            f"{_ratio(row.fold_change)} ({_ratio(row.lower)} to {_ratio(row.upper)})"
            for row in rows.itertuples()
        ],
        "p": rows["p_value"].map(p_value),
        "q": rows["q_value"].map(p_value),
    }
    caption = (
        f"Expression in {first['group'].iloc[0]} over that in {first['reference'].iloc[0]}, "
        f"normalised to {listing(normalisers, most=20)}, where it was detected. The CIs and "
        "p-values are Welch's, on patients' means, and q is Benjamini and Hochberg's. These are "
        "the markers with the least p in the first set; mirna/fold_changes.csv has all."
    )
    yield Listing("Fold changes", caption, pd.DataFrame(shown).reset_index(drop=True))


def _ratio(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def calibration_outputs(detail: Detail) -> Iterator[Output]:
    used = detail.wells[detail.wells["role"] == SAMPLE]
    wells = as_text(used.drop_duplicates(["plate", "assay"]))
    cts = wells["calibrator_ct"]
    table = wells[["plate", "target", "calibrator_ct"]].assign(
        shift=cts - cts.groupby(wells["assay"]).transform("mean")
    )
    yield CsvFile("calibration.csv", table.round(4))
    by_plate = table.groupby("plate", sort=False)["shift"]
    shown = {
        "Targets corrected": by_plate.count(),
        "Not corrected, so not used": by_plate.size() - by_plate.count(),
        "Least shift": by_plate.min().round(2),
        "Median shift": by_plate.median().round(2),
        "Greatest shift": by_plate.max().round(2),
    }
    caption = (
        "A shift is the calibrator's Ct for a target less its mean over the plates, in cycles. "
        "Normalising removes what all targets share, so only their differences change a result."
    )
    plates = pd.DataFrame(shown).rename_axis("Plate").reset_index()
    yield Quality(Listing("Correction between plates", caption, plates))
