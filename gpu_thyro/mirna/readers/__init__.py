"""Readers for files of Cts, from any supported instrument or layout."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from gpu_thyro.errors import InputError
from gpu_thyro.mirna.readers.eds import EDS_SUFFIX, read_eds
from gpu_thyro.mirna.readers.layouts import read_export
from gpu_thyro.mirna.readers.matrices import MatrixHints, read_matrix
from gpu_thyro.mirna.readers.plate_maps import PlateMap
from gpu_thyro.mirna.readers.rdml import RDML_SUFFIXES, read_rdml
from gpu_thyro.mirna.wells import BLANK, MEASURED, NOT_RUN, UNREADABLE, Run, Well, read_cell

RUN_FILE_SUFFIXES = {EDS_SUFFIX, *RDML_SUFFIXES}
# For each run file that only its maker's software opens: that software, and what to export.
_CLOSED_FORMATS = {
    ".pcrd": ("CFX Maestro", "Quantification Cq Results, or RDML"),
    ".zpcr": ("CFX Maestro", "Quantification Cq Results, or RDML"),
    ".rex": ("Rotor-Gene's software", "an Excel Analysis Sheet, or RDML"),
    ".micrun": ("micPCR", "an Excel workbook, or RDML"),
    ".ixo": ("the LightCycler 480's software", "the table of Cps as text"),
    ".sds": ("SDS", "the results as text"),
    ".bml": ("Fluidigm's Real-Time PCR Analysis", "Table Results"),
}


def read_run(path: Path, name: str, hints: MatrixHints, plate_map: PlateMap | None = None) -> Run:
    """Read one file, or raise `InputError`. `name` is what messages and tables call the file."""
    run = _read_by_suffix(path, name, hints)
    if not any(read_cell(well.written)[1] in (MEASURED, UNREADABLE) for well in run.wells):
        raise InputError(
            f"{path}: it holds no Cq values. Export it again after analysis in the instrument's "
            "software, or leave it out of `files` if nothing amplified."
        )
    if run.is_matrix:
        return run
    if plate_map:
        run = plate_map.annotate(run, path)
    wells = [
        well._replace(target=well.title) if well.title and not well.target else well
        for well in run.wells
    ]
    return replace(run, wells=_with_dyes_apart(_with_unanalysed_plates_marked(wells)))


def _read_by_suffix(path: Path, name: str, hints: MatrixHints) -> Run:
    suffix = path.suffix.lower()
    if suffix in _CLOSED_FORMATS:
        software, export = _CLOSED_FORMATS[suffix]
        raise InputError(
            f"{path}: the cycler's own run file, which cannot be read. Open it in {software} and "
            f"export {export}. Then let `files` match only the exports, as `plates/*.csv` does."
        )
    if suffix == EDS_SUFFIX:
        return read_eds(path, name)
    if suffix in RDML_SUFFIXES:
        return read_rdml(path, name, hints.samples)
    run = read_export(path, name, hints.sample_column, hints.samples)
    return run or read_matrix(path, name, hints)


def _with_unanalysed_plates_marked(wells: list[Well]) -> list[Well]:
    """Mark as not run the wells of a plate with no result at all, or they would be non-detects."""
    analysed = {
        well.plate
        for well in wells
        if well.verdict or not well.well or read_cell(well.written)[1] != BLANK
    }
    return [well if well.plate in analysed else well._replace(verdict=NOT_RUN) for well in wells]


def _with_dyes_apart(wells: list[Well]) -> list[Well]:
    """Add the dye to a target that one well has in two dyes, or they would pass for replicates."""
    dyes = defaultdict(set)
    for well in wells:
        if well.dye and well.well and well.target:
            dyes[well.plate, well.well, well.target].add(well.dye)
    shared = {target for (_, _, target), found in dyes.items() if len(found) > 1}
    return [
        well._replace(target=f"{well.target} {well.dye}") if well.target in shared else well
        for well in wells
    ]
