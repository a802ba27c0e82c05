"""The tables in `mirna/`."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpu_thyro.errors import listing
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.mirna.candidates import Candidates
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.mirna.reading import Detail
from gpu_thyro.mirna.replicates import QUALITY_WORDS, Quality
from gpu_thyro.mirna.well_table import as_text
from gpu_thyro.mirna.wells import MEASURED, NOT_DETECTED, NTC, OMITTED, SAMPLE, Run


def features(data: Dataset[Rows]) -> pd.DataFrame:
    names, rows = pd.Index(data.names, name="sample"), data.extracts
    table = pd.DataFrame(rows["ct"], names, rows.common["targets"]).round(6)
    return table.reset_index(allow_duplicates=True)


def cts(detail: Detail) -> pd.DataFrame:
    groups, words = detail.groups, np.array([QUALITY_WORDS[grade] for grade in Quality], object)
    return as_text(groups[["sample", "target", "ct", "wells", "detected", "spread"]]).assign(
        ct=groups["ct"].round(6),
        state=np.array([NOT_DETECTED, MEASURED], object)[np.sign(groups["detected"])],
        flag=words[groups["quality"]],
        **groups.filter(["calibrator_ct"]).round(6),
    )


def wells(detail: Detail) -> pd.DataFrame:
    """The wells of instruments' files. A matrix's cells are no wells, and are all in `cts`."""
    columns = ["plate", "well", "sample", "target", "written", "state", "role", "verdict"]
    return as_text(detail.wells.loc[detail.wells["well"] != "", columns])


def quality_by_sample(detail: Detail) -> pd.DataFrame:
    groups = detail.groups
    flags = {
        "targets_detected": groups["detected"] > 0,
        "spread_replicates": groups["quality"] == Quality.SPREAD,
        "disagreeing_replicates": groups["quality"] == Quality.DISCORDANT,
        "amplified_ntcs": groups["quality"] == Quality.CONTAMINATED,
    }
    by_sample = groups[["sample", "ct"]].assign(**flags).groupby("sample")
    table = by_sample[list(flags)].sum()
    table.insert(0, "targets_run", by_sample.size())
    table.insert(2, "median_ct", by_sample["ct"].median().round(3))
    return as_text(table.reset_index())


def plates(detail: Detail) -> pd.DataFrame:
    every = detail.wells
    is_used, is_control = every["role"] == SAMPLE, every["role"] == NTC
    flags = {
        "values_used": is_used,
        "not_detected": is_used & (every["state"] == NOT_DETECTED),
        "omitted": every["role"] == OMITTED,
        "control_wells": is_control,
    }
    by_plate = every[["plate"]].assign(sample=every["sample"].where(is_used), **flags)
    grouped = by_plate.groupby("plate", sort=False)
    counts = grouped[list(flags)].sum()
    counts.insert(0, "samples", grouped["sample"].nunique())
    amplified = defaultdict[str, dict[str, None]](dict)
    for well in every[is_control & every["ct"].notna()].itertuples():
        amplified[well.plate][well.target] = None
    names = counts.index.tolist()
    runs = pd.DataFrame([{"plate": name, **_run_in_words(detail.runs[name])} for name in names])
    table = runs.join(counts.reset_index(drop=True))
    return table.assign(controls_amplified=[listing(amplified[name]) for name in names])


def _run_in_words(run: Run) -> dict[str, str]:
    ends = dict.fromkeys(f"{value:.3g}" for value in run.thresholds[:1] + run.thresholds[-1:])
    return {
        "instrument": " ".join(filter(None, [run.instrument, run.software])),
        "method": run.method,
        "threshold": " to ".join(ends),
    }


def assays(detail: Detail) -> pd.DataFrame:
    """Every spelling in the files, and the target that it was read as."""
    spelled, read = (
        as_text(table[["target", "assay"]].drop_duplicates("target"))
        for table in (detail.wells[detail.wells["target"] != ""], detail.groups)
    )
    name_of = dict(zip(read["assay"], read["target"], strict=True))
    table = {"spelling": spelled["target"], "read_as": spelled["assay"].map(name_of).fillna("")}
    return pd.DataFrame(table).sort_values(["read_as", "spelling"])


def normalisers(
    candidates: Candidates, targets: np.ndarray, outcomes: np.ndarray, model: MirnaModel
) -> pd.DataFrame:
    """Tabulate each normaliser's stability, and its shift between the classes.

    geNorm's M is the mean standard deviation of its difference from each other normaliser.
    """
    normaliser_cts = pd.DataFrame(
        candidates.normaliser_cts.T, columns=targets[candidates.normalisers]
    )
    means = normaliser_cts.groupby(outcomes).mean()
    table = {
        "mean_ct": normaliser_cts.mean(),
        "sd": normaliser_cts.std(),
        "genorm_m": {
            name: normaliser_cts.drop(columns=name).sub(normaliser_cts[name], axis=0).std().mean()
            for name in normaliser_cts
        },
        "shift": means.loc[1] - means.loc[0],
        "in_model": normaliser_cts.columns.to_series().isin(model.targets),
    }
    return pd.DataFrame(table).sort_values("sd").round(4).rename_axis("target").reset_index()


def markers(locked: MirnaModel, fold_models: Sequence[MirnaModel]) -> pd.DataFrame:
    """Tabulate the share of folds that used each target, as discriminator or as normaliser."""

    def uses(model: MirnaModel) -> list[tuple[str, str]]:
        roles = np.where(model.is_normaliser, "normaliser", "discriminator")
        return list(zip(model.targets.tolist(), roles.tolist(), strict=True))

    counts = Counter(use for model in fold_models for use in uses(model))
    rows = [
        (*use, counts[use] / max(len(fold_models), 1), use in uses(locked))
        for use in sorted({*counts, *uses(locked)}, key=lambda use: (use[1], -counts[use], use))
    ]
    return pd.DataFrame(rows, columns=["target", "role", "share_of_folds", "in_model"])
