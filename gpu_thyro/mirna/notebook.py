"""Reading one file of Cts outside a study."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from gpu_thyro.errors import InputError
from gpu_thyro.mirna.assays import Naming, is_assay_name
from gpu_thyro.mirna.non_detects import find_stand_ins, mark_non_detects, meaning_of_blanks
from gpu_thyro.mirna.readers import read_run
from gpu_thyro.mirna.readers.matrices import MatrixHints
from gpu_thyro.mirna.readers.plate_maps import PlateMap
from gpu_thyro.mirna.well_table import as_text, unreadable_cells, well_table
from gpu_thyro.mirna.wells import BLANK


def read_ct(
    path: str | PathLike[str],
    *,
    plate_map: str | PathLike[str] | None = None,
    targets: Sequence[str] = (),
    ignore: Sequence[str] = (),
    cycle_limit: float | None = None,
) -> pd.DataFrame:
    """Read every well of a qPCR export, or every cell of a Ct matrix, in the file's order.

    Parameters
    ----------
    path : str or path-like
        An instrument's export or a matrix of Cts, as text, a workbook, RDML or `.eds`.
    plate_map : str or path-like, optional
        A table of `well`, `target` and optionally `sample` and `file`, for exports without names.
    targets : sequence of str, optional
        The rows or columns of a matrix that hold Cts. By default, those named like assays do.
        An export's wells are not filtered by it.
    ignore : sequence of str, optional
        Assays, or other columns of a matrix, to leave out.
    cycle_limit : float, optional
        In cycles: a Ct at or above this is not detected. By default the file decides.

    Returns
    -------
    pandas.DataFrame
        The columns are `well`, `sample`, `target`, `ct`, `state`, `role`, `written`, `plate` and
        `verdict`. `ct` is in cycles, and is NaN unless `state` is "measured". `written` is the
        file's text, and `verdict` what the instrument or the operator made of the well.
        `role` is "sample", "ntc", "control", "omitted" or "empty"; a study measures only "sample".
        `attrs` holds the `method`, the `instrument`, and the `stand_ins` read as non-detects.

    Raises
    ------
    InputError
        If the file or the plate map cannot be read, or a well in use holds what is not a Ct.
    """
    file, naming = Path(path), Naming({})
    hints = MatrixHints(
        lambda name: naming.is_among(name, targets) if targets else is_assay_name(name),
        lambda name: bool(targets) or naming.is_among(name, ignore),
    )
    run = read_run(file, file.name, hints, None if plate_map is None else PlateMap(Path(plate_map)))
    wells = well_table([run])
    ignored = [name for name in wells["target"].unique() if naming.is_among(name, ignore)]
    wells = wells[~wells["target"].isin(ignored)].reset_index(drop=True)
    if problems := unreadable_cells(wells):
        raise InputError(*problems)
    is_stand_in = find_stand_ins(wells, cycle_limit)
    stand_ins = set(wells.loc[is_stand_in, "ct"])
    wells = mark_non_detects(wells, is_stand_in, cycle_limit)
    wells["state"] = wells["state"].mask(wells["state"] == BLANK, meaning_of_blanks(wells))
    columns = ["well", "sample", "target", "ct", "state", "role", "written", "plate", "verdict"]
    wells = as_text(wells[columns])
    wells.attrs = {
        "method": run.method,
        "instrument": run.instrument,
        "stand_ins": sorted(stand_ins),
    }
    return wells
