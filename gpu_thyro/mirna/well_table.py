"""The table of all wells, in which the rest of the reading is done.

A large cohort has half a million wells and few different texts, so every column of text is an
ordered categorical. Comparing, grouping and sorting then work on whole numbers.
"""

from collections.abc import Callable, Collection, Sequence
from operator import itemgetter

import numpy as np
import pandas as pd

from gpu_thyro.mirna.settings import MOST_CYCLES
from gpu_thyro.mirna.wells import (
    BLANK,
    CALIBRATOR,
    EMPTY,
    FAILED,
    MEASURED,
    NOT_DETECTED,
    NOT_RUN,
    NTC,
    OMITTED,
    ROLES,
    SAMPLE,
    STATES,
    UNREADABLE,
    Run,
    Well,
    read_cell,
    role_of_task,
)


def well_table(runs: Sequence[Run], known_samples: Collection[str] = ()) -> pd.DataFrame:
    """Tabulate the wells, each with its `ct`, `state`, `method` and the number of its `file`.

    A sample named like a no-template control is one, unless it is in `known_samples`.
    """
    wells = [well for run in runs for well in run.wells]

    def field(name: str) -> np.ndarray:
        return np.fromiter(map(itemgetter(Well._fields.index(name)), wells), object, len(wells))

    texts = ("plate", "well", "sample", "target", "written", "verdict", "role")
    plate, well, sample, target, written, verdict, role = (
        categorical(field(name)) for name in texts
    )
    cells = [read_cell(cell) for cell in written.categories.tolist()]
    cts = np.array([ct for ct, _ in cells], float)[written.codes]
    state = pd.Categorical([state for _, state in cells], STATES)[written.codes]
    # An export lists only wells that were run, so a blank there is a non-detect.
    state[(state == BLANK) & (well != "")] = NOT_DETECTED
    is_measured, prevails = state == MEASURED, verdict.isin([NOT_DETECTED, FAILED, NOT_RUN])
    state[prevails], cts[prevails] = np.asarray(verdict[prevails]), np.nan

    role = role.set_categories(ROLES)
    role[verdict == OMITTED] = OMITTED
    controls = [
        name
        for name in sample.categories.tolist()
        if role_of_task(name) == NTC and name not in known_samples
    ]
    role[(role == SAMPLE) & sample.isin(controls)] = NTC
    role[(role == SAMPLE) & ((sample == "") | (target == ""))] = EMPTY
    files = np.repeat(np.arange(len(runs)), [len(run.wells) for run in runs])
    return pd.DataFrame(
        {
            "file": files,
            "method": categorical(np.array([run.method for run in runs], object))[files],
            "plate": plate,
            "row": field("row").astype(int),
            "well": well,
            "sample": sample,
            "target": target,
            "written": written,
            "verdict": verdict,
            "role": role,
            "ct": cts,
            "state": state,
            "is_overruled": prevails & is_measured,
        }
    )


def categorical(texts: np.ndarray) -> pd.Categorical:
    """Return the texts as categories in sorted order. None becomes NaN."""
    codes, names = pd.factorize(texts, sort=True)
    return pd.Categorical.from_codes(codes, pd.Index(names, object), ordered=True, validate=False)


def renamed(column: pd.Series, rename: Callable[[str], str | None]) -> pd.Series:
    """Apply a function to each different text. Several may get one name, and None gives NaN."""
    names = categorical(np.array([*map(rename, column.cat.categories.tolist()), None], object))
    return pd.Series(names[column.array.codes], column.index)


def distinct(column: pd.Series) -> list[str]:
    """Return the texts that a column has, in sorted order."""
    codes = column.array.codes
    return column.cat.categories[np.flatnonzero(np.bincount(codes[codes >= 0]))].tolist()


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with plain text for its categories, as users and files should have it."""
    return table.astype(dict.fromkeys(table.select_dtypes("category"), str))


def unreadable_cells(table: pd.DataFrame, most: int = 3) -> list[str]:
    """Describe the first cells that are no Cts. Wells that nothing depends on may hold anything."""
    is_unreadable = (table["state"] == UNREADABLE) & table["role"].isin([SAMPLE, NTC, CALIBRATOR])
    return [
        f"{well.plate}, row {well.row}: {well.written!r} is not a Ct (sample {well.sample!r}, "
        f"target {well.target!r}). Give raw Cts, up to {MOST_CYCLES}, or 'Undetermined'."
        for well in (table[is_unreadable].head(most).itertuples() if is_unreadable.any() else ())
    ]
