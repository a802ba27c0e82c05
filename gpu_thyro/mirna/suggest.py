"""Where a cohort's Cts seem to be: in the sheet, or in a folder of exports beside it."""

import glob
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpu_thyro.errors import InputError
from gpu_thyro.mirna.assays import is_assay_name, is_spike_in
from gpu_thyro.mirna.readers import RUN_FILE_SUFFIXES, read_run
from gpu_thyro.mirna.readers.layouts import read_export
from gpu_thyro.mirna.readers.matrices import MatrixHints
from gpu_thyro.modality.inputs import Suggestion
from gpu_thyro.study.numbers import small_number
from gpu_thyro.study.table import Table

_MOST_ASSAYS_LISTED = 30
# Most XML beside a sheet is no RDML, and may be large.
_EXPORT_SUFFIXES = {".txt", ".csv", ".tsv", ".xls", ".xlsx", *RUN_FILE_SUFFIXES} - {".xml"}


def suggest(table: Table, columns: Sequence[str]) -> Suggestion | None:
    assays = list(filter(is_assay_name, columns))
    if len(assays) > 1:
        return Suggestion(_own_columns(table, assays), assays, ["The Cts are read from the sheet."])
    # Only one file per folder and suffix is read, to stand for the others.
    examples = {
        Path(glob.escape(path.parent.name), f"*{path.suffix}"): path
        for path in sorted(table.path.parent.glob("[!.]*/[!.~]*"))
        if path.suffix.lower() in _EXPORT_SUFFIXES
    }
    patterns = [
        table.path.parent / pattern for pattern, path in examples.items() if _is_export(path)
    ]
    return Suggestion({"files": patterns}, ()) if patterns else None


def _own_columns(table: Table, assays: list[str]) -> dict[str, Any]:
    """Return the settings that tell a sheet's Cts from its other numbers, if it has any."""
    numeric = [
        column
        for column in table.columns
        if column not in assays
        and any(
            small_number(cell) is not None for cell in {row.cells[column] for row in table.rows}
        )
    ]
    if not numeric:
        return {}
    if len(assays) > _MOST_ASSAYS_LISTED:
        return {"ignore": numeric}
    return {"targets": [assay for assay in assays if not is_spike_in(assay)]}


def _is_export(path: Path) -> bool:
    with suppress(InputError):
        if path.suffix.lower() in RUN_FILE_SUFFIXES:
            return bool(read_run(path, path.name, MatrixHints()))
        return read_export(path, path.name, None) is not None
    return False
