"""From wells to one value for each sample and target, with what is wrong with it."""

from enum import IntEnum

import numpy as np
import pandas as pd

from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.mirna.wells import FAILED, MEASURED, NOT_RUN, NTC, SAMPLE


class Quality(IntEnum):
    """How far a sample's Ct can be trusted. A Ct of quality `DISCORDANT` or worse is never used."""

    GOOD = 0
    SPREAD = 1
    DISCORDANT = 2
    CONTAMINATED = 3
    UNCALIBRATED = 4


QUALITY_WORDS = {
    Quality.GOOD: "",
    Quality.SPREAD: "replicates are spread",
    Quality.DISCORDANT: "replicates disagree",
    Quality.CONTAMINATED: "its no-template control amplified",
    Quality.UNCALIBRATED: "its plate's calibrator has no usable Ct",
}


def collapse(
    wells: pd.DataFrame, settings: MirnaSettings, *, by_plate: bool = False
) -> pd.DataFrame:
    """Return a row for each sample and assay that was run. `ct` is the detected wells' median.

    Wells that have a `calibrator_ct` are compared once corrected by it, since replicates may lie on
    several plates. The row's `ct` less its `calibrator_ct` is then their corrected median.
    """
    keys = ["plate", "sample", "assay"] if by_plate else ["sample", "assay"]
    controls = wells[(wells["role"] == NTC) & (wells["state"] == MEASURED)]
    earliest = controls.groupby(["plate", "assay"])["ct"].min()
    is_used = (wells["role"] == SAMPLE) & ~wells["state"].isin([NOT_RUN, FAILED])
    used = wells.filter(["plate", "sample", "assay", "ct", "calibrator_ct"])[is_used]
    used = used.assign(level=used["ct"], is_uncalibrated=False)
    if has_calibrator := "calibrator_ct" in used:
        used = _corrected(used, keys)
    # A group's number is its keys' codes as the digits of one integer, so groups sort by name.
    codes = [used[key].array.codes for key in keys]
    numbers = np.ravel_multi_index(codes, [len(used[key].cat.categories) for key in keys])
    _, firsts, group_of = np.unique(numbers, return_index=True, return_inverse=True)
    cts, levels = used["ct"].to_numpy(), used["level"].to_numpy()
    lowest, level, highest = _lowest_median_highest(levels, group_of)
    ntcs, margin = by_plate_and_assay(earliest, used), settings.ntc_margin_cycles

    def count(is_so: np.ndarray) -> np.ndarray:
        return np.bincount(group_of[is_so], minlength=len(firsts))

    ct = _lowest_median_highest(cts, group_of)[1] if has_calibrator else level
    size, detected = np.bincount(group_of), count(~np.isnan(cts))
    spread = (highest - lowest).round(6)
    near = count(np.abs(levels - level[group_of]).round(6) <= 2 * settings.replicate_spread_cycles)
    # One stray well in three leaves the median sound, but only if most wells agree.
    is_discordant = (detected < size) | (2 * near <= size)
    quality = np.select(
        [
            count(used["is_uncalibrated"].to_numpy(bool)) > 0,
            count(ntcs - cts < margin if margin else ~np.isnan(ntcs)) > 0,
            is_discordant & (detected > 0),
            spread > settings.replicate_spread_cycles,
        ],
        [Quality.UNCALIBRATED, Quality.CONTAMINATED, Quality.DISCORDANT, Quality.SPREAD],
        Quality.GOOD,
    )
    table = {key: used[key].array[firsts] for key in keys}
    table |= {"ct": ct, "wells": size, "detected": detected, "spread": spread, "quality": quality}
    return pd.DataFrame(table | ({"calibrator_ct": ct - level} if has_calibrator else {}))


def by_plate_and_assay(values: pd.Series, wells: pd.DataFrame) -> np.ndarray:
    """Look up each well in values that are indexed by plate and assay. NaN means none."""
    if values.empty:
        return np.full(len(wells), np.nan)
    return values.reindex(pd.MultiIndex.from_frame(wells[["plate", "assay"]])).to_numpy(float)


def _lowest_median_highest(values: np.ndarray, group_of: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return these for each numbered group, passing over NaN."""
    sizes = np.bincount(group_of)
    if len(sizes) == len(values):
        ordered = values[np.argsort(group_of)]
        return ordered, ordered, ordered
    ordered, starts = values[np.lexsort((values, group_of))], sizes.cumsum() - sizes
    last = np.maximum(np.bincount(group_of[~np.isnan(values)], minlength=len(sizes)) - 1, 0)
    median = (ordered[starts + last // 2] + ordered[starts + (last + 1) // 2]) / 2
    return ordered[starts], median, ordered[starts + last]


def _corrected(used: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Wells that cannot be corrected give way to the sample's repeat on a plate where they can."""
    is_uncalibrated = used["calibrator_ct"].isna()
    used = used.assign(level=used["ct"] - used["calibrator_ct"], is_uncalibrated=is_uncalibrated)
    return used[~is_uncalibrated | used.groupby(keys)["is_uncalibrated"].transform("all")]
