"""From a DataFrame of samples by assays to each sample's Cts. It has no plates or replicates."""

import numpy as np
import pandas as pd

from gpu_thyro.errors import Absence, InputError, listing
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.mirna.non_detects import settle
from gpu_thyro.mirna.replicates import Quality
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.mirna.targets import Targets
from gpu_thyro.mirna.well_table import unreadable_cells, well_table
from gpu_thyro.mirna.wells import BLANK, NOT_RUN, Run, matrix_wells, read_cell
from gpu_thyro.modality.inputs import TableInputs
from gpu_thyro.study.frames import FRAME, frame_table


def read_frame(frame: pd.DataFrame, settings: MirnaSettings, warnings: list[str]) -> TableInputs:
    """Read each row that has a Ct, and name it by its position.

    When `settings` holds what the training data decided, no row's reading depends on another's.
    """
    targets = Targets(settings, None)
    used = [name for name in frame.columns if targets.is_used(name)]
    heading_of = dict(sorted((targets.naming.assay(name).name, name) for name in used))
    problems = targets.unfound(list(frame.columns))
    if twins := [name for name in used if name not in heading_of.values()]:
        problems.append(
            f"{FRAME}: another column is the same assay as {listing(map(repr, twins))}."
        )
    if problems or not used:
        raise InputError(*problems or [f"{FRAME}: every column is a spike-in."])
    headings = list(heading_of.values())
    cells_of = {row.number: list(row.cells.values()) for row in frame_table(frame[headings]).rows}
    places = [
        place
        for place, cells in cells_of.items()
        if any(read_cell(cell)[1] != BLANK for cell in cells)
    ]
    if not places:
        raise InputError(Absence(f"{FRAME}: it has no Cts."))
    rows = [place for place in places for _ in headings]
    cells = [cell for place in places for cell in cells_of[place]]
    samples, targets_read = list(map(str, rows)), headings * len(places)
    run = Run(matrix_wells([FRAME] * len(rows), rows, samples, targets_read, cells))
    wells = well_table([run])
    if problems := unreadable_cells(wells):
        raise InputError(*problems)
    wells, settled = settle(wells, settings, warnings)
    cts = wells["ct"].to_numpy(float).reshape(len(places), -1)
    columns = {
        "ct": cts,
        "was_run": (wells["state"] != NOT_RUN).to_numpy().reshape(cts.shape),
        "quality": np.full(cts.shape, Quality.GOOD, np.int8),
        "method": np.full(len(cts), ""),
    }
    common = {"assays": np.array(list(heading_of)), "targets": np.array(headings)}
    return TableInputs(list(map(str, places)), Rows.of(columns, common), settled=settled)
