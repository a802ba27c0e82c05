"""A DataFrame as a sheet. Its cells become the text that a workbook's would."""

from itertools import starmap
from pathlib import Path

import numpy as np
import pandas as pd

from gpu_thyro.study.headers import empty_table
from gpu_thyro.study.limits import check_size
from gpu_thyro.study.row import row_maker
from gpu_thyro.study.table import Table
from gpu_thyro.study.workbook.cells import cell_text

FRAME = "the DataFrame"
"""What messages call it. It has no folder, so the paths in its cells start at the working one."""


def frame_table(frame: pd.DataFrame) -> Table:
    """Rows are numbered from 0, as `iloc` counts them. One that is wholly blank is passed over."""
    frame, path = with_index_as_columns(frame), Path(FRAME)
    check_size(path, rows=len(frame), columns=frame.shape[1])
    header = list(map(cell_text, frame.columns))
    if not any(header):
        raise empty_table(path)
    columns = (_texts(column) for _, column in frame.items())
    lines = [line for line in enumerate(map(list, zip(*columns, strict=True))) if any(line[1])]
    rows = tuple(starmap(row_maker(header), lines))
    return Table(path, tuple(filter(None, header)), rows, lines=((-1, header), *lines))


def with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index, such as `sample`, counts as a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _texts(column: pd.Series) -> list[str]:
    is_native = column.dtype == np.float64 or isinstance(column.dtype, pd.StringDtype)
    values = column.to_numpy().tolist() if is_native else map(_plain, column.array)
    return [
        "" if is_blank else cell_text(value)
        for value, is_blank in zip(values, pd.isna(column.array).tolist(), strict=True)
    ]


def _plain(value: object) -> object:
    # By way of its text, or a float32's 0.1 would become 0.10000000149.
    return float(str(value)) if isinstance(value, np.floating) else value
