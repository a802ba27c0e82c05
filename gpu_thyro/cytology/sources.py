"""Finding a cohort's images from its sheet, and checking their headers before any work."""

import math
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from gpu_thyro.cytology.images import IMAGE_SUFFIXES, check_image
from gpu_thyro.cytology.settings import PIXEL_SIZE_RATIO, CytologySettings
from gpu_thyro.cytology.slides import SLIDE_SUFFIXES, Slide, is_slide
from gpu_thyro.errors import DamagedFileError, InputError, listing
from gpu_thyro.modality.protocol import Findings, Source
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.table import Table, is_missing

# People give the objective, or the objective times a 10x eyepiece.
_POWERS = {
    **dict.fromkeys(("mid", "medium", "low", "10", "100"), "mid"),
    **dict.fromkeys(("high", "40", "400"), "high"),
}
_MICROMETRES = re.compile(r"\s*(um|µm|μm)?$")


def find_sources(settings: CytologySettings, cohort: Cohort, problems: list[str]) -> list[Source]:
    table = cohort.table
    columns = table.named_columns(
        settings, ("file", "magnification", "pixel_size_um"), "cytology", problems
    )
    if "file" not in columns:
        return []
    sources, magnifications = [], set()
    for sample, row in ((own, row) for own in cohort.samples for row in own.rows):
        cells = {key: row.cells[column] for key, column in columns.items()}
        if is_missing(cells["file"]):
            continue
        try:
            files = _files(table, cells["file"])
            power = _power(cells["magnification"]) if "magnification" in cells else ""
            size = (
                _pixel_size(cells["pixel_size_um"])
                if "pixel_size_um" in cells
                else settings.pixel_size_um
            )
        except InputError as error:
            problems.append(f"{table.path}, row {row.number}: {error}")
            continue
        magnifications.add(_plain_magnification(cells.get("magnification", "")))
        details = (("power", power), ("pixel_size_um", None if isinstance(size, str) else size))
        sources += [
            Source(sample.name, name, row.number, (path,), path, details) for name, path in files
        ]
    if {"40", "100"} <= magnifications:
        problems.append(
            f"{table.path}: with both 40x and 100x in {columns['magnification']!r}, either could "
            "be the higher power. Write mid and high."
        )
    if all(is_missing(row.cells[columns["file"]]) for row in table.rows):
        problems.append(f"{table.path}: the column {columns['file']!r} names no files.")
    return sources


def _files(table: Table, cell: str) -> list[tuple[str, Path]]:
    """The file that a cell names, or the images and slides anywhere under its folder."""
    path = table.existing_path(cell)
    if not path.is_dir():
        return [(cell, path)]
    found = [
        own.relative_to(path)
        for own in sorted(path.rglob("*"))
        if own.suffix.lower() in IMAGE_SUFFIXES | SLIDE_SUFFIXES and own.is_file()
    ]
    # macOS leaves a hidden twin beside each file that it copies.
    shown = [own for own in found if not any(part.startswith(".") for part in own.parts)]
    if not shown:
        raise InputError(f"the folder {cell!r} holds no images or slides.")
    return [(cell.rstrip("/\\") + f"/{own.as_posix()}", path / own) for own in shown]


def _plain_magnification(cell: str) -> str:
    return re.sub(r"[\sx\u00d7_-]|power|\.0$", "", cell.casefold())


def _power(cell: str) -> str:
    try:
        return _POWERS[_plain_magnification(cell)]
    except KeyError:
        raise InputError(
            f"the magnification is {cell!r}. Write mid or high, or 100x or 400x."
        ) from None


def _pixel_size(cell: str) -> float | None:
    if is_missing(cell):
        return None
    try:
        size = float(_MICROMETRES.sub("", cell).replace(",", "."))
    except ValueError:
        size = math.nan
    if not 0 < size < math.inf:
        raise InputError(f"the pixel size is {cell!r}. Give micrometres, such as 0.25.")
    return size


def inspect_headers(
    sources: Sequence[Source], settings: CytologySettings, thorough: bool
) -> Findings:
    findings, unknown = Findings(), []
    sizes_at: dict[str, dict[float, str]] = {}
    for source in sources:
        details, path = dict(source.details), source.measurement
        size = details["pixel_size_um"] or math.nan
        try:
            if is_slide(path):
                with closing(Slide(path)) as slide:
                    size = details["pixel_size_um"] or slide.pixel_size_um
            else:
                check_image(path)
        except DamagedFileError as error:
            findings.damaged[source] = str(error)
            continue
        if math.isnan(size):
            unknown.append(source.file)
        else:
            sizes_at.setdefault(details["power"], {})[size] = source.file

    if settings.in_micrometres and unknown:
        findings.problems.append(
            f"The gates are in micrometres, but the pixel size of {listing(unknown, most=3)} is "
            "unknown. Set pixel_size_um in [cytology] to a number, or to a column of the sheet."
        )
    for sizes in sizes_at.values() if not settings.in_micrometres else ():
        if max(sizes) > PIXEL_SIZE_RATIO * min(sizes):
            findings.conflicts.append(
                f"{sizes[min(sizes)]} has pixels of {min(sizes):g} um and {sizes[max(sizes)]} of "
                f"{max(sizes):g} um, so gates in pixels cannot serve both. Set single_area_um2."
            )
    return findings
