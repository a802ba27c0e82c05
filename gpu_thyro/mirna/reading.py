"""From a study's files to each sample's Cts."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd

from gpu_thyro.errors import InputError, counted, listing
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.mirna import non_detects
from gpu_thyro.mirna.calibrators import calibrator_cts, doubts_of_calibration, mark_calibrators
from gpu_thyro.mirna.joining import join_to_cohort
from gpu_thyro.mirna.plates import read_plates, without_repeats
from gpu_thyro.mirna.replicates import Quality, by_plate_and_assay, collapse
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.mirna.targets import Targets
from gpu_thyro.mirna.well_table import distinct, renamed, unreadable_cells, well_table
from gpu_thyro.mirna.wells import (
    CALIBRATOR,
    FAILED,
    INCONCLUSIVE,
    NOT_DETECTED,
    NOT_RUN,
    NTC,
    OUTSIDER,
    SAMPLE,
    UNUSED,
    Run,
)
from gpu_thyro.modality.inputs import Problems, StudyContext, TableInputs
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.origins import batch_of
from gpu_thyro.study.table import path_from

# Two samples never agree by chance on this many measured Cts.
_TELLING_TARGETS = 6


@dataclass(frozen=True)
class Detail:
    """What the reader found, for the tables and figures of quality control."""

    runs: dict[str, Run]
    """What each plate's file says of the run, without the wells."""
    wells: pd.DataFrame
    groups: pd.DataFrame
    """The table from `replicates.collapse`, with each assay's `target` name added."""


def read_cts(settings: MirnaSettings, context: StudyContext, problems: Problems) -> TableInputs:
    cohort, model = context.cohort, context.model
    targets = Targets(settings, model)
    runs = read_plates(settings, context, targets, problems.warnings)
    unrepeated = without_repeats(runs)
    problems.warnings += [f"[mirna] {note}" for run in unrepeated for note in run.notes]
    wells = well_table(unrepeated, {sample.name for sample in cohort.samples if sample.label})
    spellings = list(filter(None, distinct(wells["target"])))
    wells["assay"] = renamed(wells["target"], targets.assay_of)
    if settings.calibrator:
        wells = mark_calibrators(wells, settings.calibrator, context)
    wells, left_out = join_to_cohort(wells, context, problems)
    wells.loc[wells["role"].isin([SAMPLE, NTC, CALIBRATOR]) & wells["assay"].isna(), "role"] = (
        UNUSED
    )

    used = wells[wells["role"] == SAMPLE]
    if errors := unreadable_cells(wells) + targets.problems(used, spellings):
        raise InputError(*errors)
    if used.empty:
        wanted = f"the model's targets ({listing(model.targets, most=20)})" if model else "a target"
        raise InputError(f"[mirna] no sample has {wanted}. The files have {listing(spellings)}.")
    if len(set(distinct(used["method"])) - {""}) > 1:
        problems.conflicts.append(
            "[mirna] some files hold Ct and others Crt, which another algorithm gives. "
            "Export all plates the same way."
        )

    wells, settled = non_detects.settle(
        wells, settings, problems.warnings, model.cycle_limit if model else None
    )
    wells = wells[wells["role"] != OUTSIDER]
    problems.warnings += _verdict_warnings(wells)
    if settings.calibrator:
        wells = _with_calibrator_cts(wells, settings, context, problems)
    groups = collapse(wells, settings)
    if groups.empty:
        raise InputError("[mirna] every well of the cohort's samples failed or was not run.")
    name_of = used.groupby("assay")["target"].min().astype(object).to_dict()
    groups["target"] = renamed(groups["assay"], name_of.get)
    samples, assays = distinct(groups["sample"]), list(name_of)
    cells = _places(groups["sample"], samples), _places(groups["assay"], assays)

    def matrix(values: pd.Series, absent: float, dtype: type) -> np.ndarray:
        wide: np.ndarray = np.full((len(samples), len(assays)), absent, dtype)
        wide[cells] = values.to_numpy(dtype)
        return wide

    methods = used.groupby("sample")["method"].max()
    columns = {
        "ct": matrix(groups["ct"], np.nan, float),
        "was_run": matrix(groups["wells"], False, bool),
        "quality": matrix(groups["quality"], Quality.GOOD, np.int8),
        "method": methods[methods.index.isin(samples)].to_numpy("U3"),
    }
    if settings.calibrator:
        columns["calibrator_ct"] = matrix(groups["calibrator_ct"], np.nan, float)
    problems.warnings += _likely_synonyms(name_of, columns["was_run"])
    problems.conflicts += _copied_samples(samples, columns["ct"], cohort)
    map_file = [path_from(context.folder, settings.plate_map)] if settings.plate_map else []
    common = {"assays": np.array(assays), "targets": np.array(list(name_of.values()))}
    return TableInputs(
        samples,
        Rows.of(columns, common),
        files=(*runs, *map_file),
        settled=settled,
        left_out=left_out,
        detail=Detail(_runs_by_plate(runs), wells, groups),
        batches={"plate": _plates_by_sample(used, samples)},
    )


def _places(column: pd.Series, names: list[str]) -> np.ndarray:
    """Return the index in `names` of each of a column's texts."""
    return pd.Index(names, object).get_indexer(column.cat.categories)[column.array.codes]


def _runs_by_plate(runs: dict[Path, Run]) -> dict[str, Run]:
    return {
        plate: replace(run, wells=[])
        for run in runs.values()
        for plate in set(map(attrgetter("plate"), run.wells))
    }


def _plates_by_sample(used: pd.DataFrame, samples: list[str]) -> dict[str, str]:
    pairs, plates = used[["sample", "plate"]].drop_duplicates(), defaultdict(list)
    for sample, plate in zip(pairs["sample"].tolist(), pairs["plate"].tolist(), strict=True):
        plates[sample].append(plate)
    return {sample: batch_of(plates[sample]) for sample in samples}


def _with_calibrator_cts(
    wells: pd.DataFrame, settings: MirnaSettings, context: StudyContext, problems: Problems
) -> pd.DataFrame:
    cts = calibrator_cts(wells, settings)
    wells = wells.assign(calibrator_ct=by_plate_and_assay(cts, wells))
    used = wells[(wells["role"] == SAMPLE) & (wells["state"] != NOT_RUN)]
    problems.warnings += doubts_of_calibration(used, is_training=not context.model)
    return wells


def _verdict_warnings(wells: pd.DataFrame) -> list[str]:
    """Count the samples' wells that are read by the instrument's verdict, not by their values."""
    used = wells[wells["role"] == SAMPLE]
    verdict = used["verdict"]
    outcomes = {
        "with a Ct, but no amplification by the instrument's call: read as not detected": (
            used["is_overruled"] & (verdict == NOT_DETECTED)
        ),
        "that the instrument calls failed: not used": verdict == FAILED,
        "that the instrument calls inconclusive: the Ct is used": (
            (verdict == INCONCLUSIVE) & used["ct"].notna()
        ),
        "on a plate with no Cq at all: read as not run": verdict == NOT_RUN,
    }
    return [
        f"[mirna] {counted(int(which.sum()), 'well')} {outcome}. See wells.csv."
        for outcome, which in outcomes.items()
        if which.any()
    ]


def _likely_synonyms(name_of: dict[str, str], was_run: np.ndarray) -> list[str]:
    """Warn of assays that may be one target, which would fail the filter under either name."""
    with_stem = defaultdict(list)
    for place, assay in enumerate(name_of):
        if was_run[:, place].any():
            with_stem[re.sub(r"a?(-[35]p)?$", "", assay)].append(place)
    names = list(name_of.values())
    return [
        f"[mirna] no sample has both of {listing(repr(names[place]) for place in places)}. "
        "If they are one assay, join them with `aliases`."
        for _, places in sorted(with_stem.items())
        if len(places) > 1 and was_run[:, places].sum(axis=1).max() == 1
    ]


def _copied_samples(names: list[str], cts: np.ndarray, cohort: Cohort) -> list[str]:
    """Report patients with identical Cts, which could be both trained on and held out."""
    patient_of = {sample.name: sample.patient for sample in cohort.samples}
    alike, cts = defaultdict(list), np.nan_to_num(cts)
    for row in np.flatnonzero(np.count_nonzero(cts, axis=1) >= _TELLING_TARGETS).tolist():
        alike[cts[row].tobytes()].append(names[row])
    return [
        f"[mirna] the samples {listing(map(repr, samples))} have exactly the same Cts, but "
        "different patients. Remove the copy."
        for samples in alike.values()
        if len({patient_of[sample] for sample in samples}) > 1
    ]
