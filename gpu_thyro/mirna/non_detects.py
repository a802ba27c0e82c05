"""Numbers that stand in for "not detected". Read as Cts, they look like perfect normalisers."""

import numpy as np
import pandas as pd

from gpu_thyro.errors import counted
from gpu_thyro.mirna.settings import MOST_CYCLES, MirnaSettings
from gpu_thyro.mirna.wells import (
    BLANK,
    LAST_CYCLE,
    MEASURED,
    NOT_DETECTED,
    NOT_RUN,
    OUTSIDER,
    SAMPLE,
)

USUAL_LIMIT = 40.0

_USUAL_STAND_INS = (35.0, 40.0, 45.0, 50.0)
# Rounded Cts repeat by chance, so a stand-in must be far more frequent than nearby values.
_TIMES_TALLER, _NEIGHBOURHOOD_CYCLES, _NEIGHBOURS_BELOW = 3, 3, 5
# A pile at any other number needs this many wells, and more assays than one set of replicates.
_LEAST_PILE, _LEAST_PILED_ASSAYS = 5, 3
_MANY_BLANKS = 10


def settle(
    wells: pd.DataFrame,
    settings: MirnaSettings,
    warnings: list[str],
    locked_limit: float | None = None,
) -> tuple[pd.DataFrame, dict[str, object]]:
    """Return the wells with their non-detects marked, and the settings that the files decided.

    Outsiders' wells still show how their file writes a non-detect. A locked model passes its cycle
    limit, and the new files are then searched too.
    """
    stated = settings.non_detects or ()
    is_stand_in = wells["ct"].isin(stated) | (wells["verdict"] == LAST_CYCLE)
    if settings.non_detects is None or locked_limit:
        is_stand_in |= find_stand_ins(wells, locked_limit or settings.cycle_limit)
    stand_ins = {
        *stated,
        *wells.loc[is_stand_in & (wells["role"] != OUTSIDER), "ct"].unique().tolist(),
    }
    marked = mark_non_detects(wells, is_stand_in, settings.cycle_limit)
    is_used = wells["role"] == SAMPLE
    is_code = is_stand_in | ~wells["ct"].between(1, MOST_CYCLES)
    numbers = wells.loc[is_used & is_code & marked["ct"].isna(), "ct"]
    warnings += [
        f"[mirna] {counted(count, 'value')} of exactly {value:g}: read as not detected."
        for value, count in numbers.value_counts().items()
    ]
    blank = meaning_of_blanks(marked) if settings.blank == "auto" else settings.blank
    if blanks := int((is_used & (marked["state"] == BLANK)).sum()):
        warnings.append(
            f"[mirna] {counted(blanks, 'blank cell')}: read as {blank}. `blank` can say otherwise."
        )
    marked["state"] = marked["state"].mask(marked["state"] == BLANK, blank)
    return marked, {"non_detects": tuple(sorted(stand_ins)), "blank": blank}


def find_stand_ins(wells: pd.DataFrame, cycle_limit: float | None) -> pd.Series:
    """Return a mask of the wells whose number stands for "not detected".

    Piles are sought in all the wells together, in each `file` and on each plate.
    """
    cts, is_measured = wells["ct"].to_numpy(), (wells["state"] == MEASURED).to_numpy()
    is_sample, plates = (wells["role"] == SAMPLE).to_numpy(), wells["plate"].array.codes
    pools = _pools(np.flatnonzero(is_measured), wells["file"].to_numpy(), plates)
    usual = [value for pool in pools for value in _usual_piles(cts[pool], cycle_limit)]
    is_stand_in = is_measured & (np.isin(cts, usual) | (wells["verdict"] == LAST_CYCLE).to_numpy())

    tops, samples, targets = set(), wells["sample"].array.codes, wells["target"].array.codes
    pairs = samples.astype(int) * len(wells["target"].cat.categories) + targets
    for pool in pools:
        rest = pool[~is_stand_in[pool]]
        # An odd value in an unused well must not hide the pile below it.
        tops |= {_pile_at_top(cts[some], pairs[some]) for some in (rest, rest[is_sample[rest]])}
    # Such a number is a true Ct on a plate whose samples go beyond it.
    is_counted = is_measured & ~is_stand_in & is_sample
    highest = np.zeros(len(wells["plate"].cat.categories))
    np.maximum.at(highest, plates[is_counted], cts[is_counted])
    is_top = is_measured & np.isin(cts, list(filter(None, tops))) & (cts >= highest[plates])
    return pd.Series(is_stand_in | is_top, wells.index)


def _pools(rows: np.ndarray, *groupings: np.ndarray) -> list[np.ndarray]:
    """Return the rows together, and those of each group of each grouping, without repeats."""
    pools = [rows] if len(rows) else []
    for groups in groupings:
        ordered = rows[np.argsort(groups[rows], kind="stable")]
        pools += np.split(ordered, 1 + np.flatnonzero(np.diff(groups[ordered]))) if pools else []
    return list({pool.tobytes(): pool for pool in pools}.values())


def _usual_piles(cts: np.ndarray, cycle_limit: float | None) -> set[float]:
    values, counts = np.unique(cts, return_counts=True)

    def is_pile(value: float) -> bool:
        around = counts[(np.abs(values - value) <= _NEIGHBOURHOOD_CYCLES) & (values != value)]
        return counts[values == value].sum() >= _TIMES_TALLER * around.max(initial=1)

    found, highest = set(filter(is_pile, _USUAL_STAND_INS)), float(values[-1])
    if highest in _USUAL_STAND_INS and highest >= (cycle_limit or USUAL_LIMIT):
        found.add(highest)
    return found


def _pile_at_top(cts: np.ndarray, pairs: np.ndarray) -> float | None:
    """Return the largest Ct if far more wells have it than have the Cts just below it.

    `pairs` numbers each well's sample and target, which its replicates share.
    """
    values, counts = np.unique(cts, return_counts=True)
    below = counts[-1 - _NEIGHBOURS_BELOW : -1]
    if not len(below) or counts[-1] < max(_LEAST_PILE, _TIMES_TALLER * below.max()):
        return None
    is_widespread = len(np.unique(pairs[cts == values[-1]])) >= _LEAST_PILED_ASSAYS
    return float(values[-1]) if is_widespread else None


def mark_non_detects(
    wells: pd.DataFrame, is_stand_in: pd.Series, cycle_limit: float | None
) -> pd.DataFrame:
    is_beyond = is_stand_in | (wells["ct"] >= (cycle_limit or np.inf))
    state = wells["state"].mask(is_beyond & (wells["state"] == MEASURED), NOT_DETECTED)
    return wells.assign(state=state, ct=wells["ct"].where(state == MEASURED))


def meaning_of_blanks(wells: pd.DataFrame) -> str:
    """Decide whether the blank cells of matrices mean "not detected" or "not run".

    They are non-detects only if there are many, and non-detects are written in no other way.
    """
    states = wells.loc[wells["well"] == "", "state"]
    are_many = (states == BLANK).sum() >= max(_MANY_BLANKS, 0.01 * len(states))
    return NOT_DETECTED if are_many and not (states == NOT_DETECTED).any() else NOT_RUN
