"""Which files under a case's folder are its fields and slides, and why the others are not."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpu_thyro.cytology.formats import IMAGE_SUFFIXES, SLIDE_FORMATS, TIFF_SUFFIXES, lacking_format
from gpu_thyro.cytology.slides import Slide, is_slide
from gpu_thyro.cytology.slides.files import ImageFiles, SlideParts
from gpu_thyro.errors import DamagedFileError
from gpu_thyro.files import EARLIER, PRIVATE_FOLDER
from gpu_thyro.study.folders import files_under

NOT_A_PICTURE = "it is not an image or a slide."
FROM_A_SEGMENTER = "it is what a segmenter made of the image beside it."
# What Cellpose and InstanSeg add to an image's name, for their labels and their pictures of them.
_SEGMENTERS_ENDING = re.compile(
    r"(_(cp_masks|cp_output|cp_flows|outlines|flows|dP|instanseg_prediction(_overlay)?))+$"
)
_MAY_SHOW_LABEL = "it may show a slide's label; name a file in the sheet to have it measured."
_SCANNER_EXTRA = r"(?<![a-z])(label|macro|barcode|thumb|thumbnail|preview)(?![a-z])"
# Alone, these may be a single field or a stray preview, beside which the real fields are kept.
_NOT_ALWAYS_SLIDES = (".czi", ".dcm", ".mrxs")
_ALWAYS_SCANS = (".mrxs", ".isyntax", ".i2syntax", ".kfb", ".sdpc", ".mdsx")


@dataclass(frozen=True)
class FolderContent:
    measured: dict[Path, ImageFiles]
    """The images and slides, each by the path under which it was found."""
    left_out: dict[str, list[Path]]
    """The other files, by the reason, which is a sentence with no capital."""


def content_of(folder: Path, parts: SlideParts) -> FolderContent:
    found, left_out = files_under(folder), defaultdict(list)
    for path, reason in found.unreachable.items():
        left_out[f"{reason}."].append(path)

    candidates: dict[ImageFiles, Path] = {}
    for path in found.files:
        if not _is_earlier_result(path, folder):
            files = parts.files_of(path)
            if files not in candidates or path == files.paths[0]:
                candidates[files] = path
    usable, stems = {}, {(path.parent, path.stem) for path in found.files}
    for files, path in candidates.items():
        if objection := _objection(files):
            left_out[objection].append(path)
        elif _is_made_from_another(path, stems):
            left_out[FROM_A_SEGMENTER].append(path)
        else:
            usable[path] = files

    slides = {path for path, files in usable.items() if _is_scan(path, files)}
    # Scanners save a photograph of the label, with the patient's name, beside the slide.
    with_slides = {part.parent for path in slides for part in (path, *usable[path].paths)}
    # What bears the name of a scan still shows that slide, if the scan itself cannot be read.
    scan_names = tuple(
        str(path.with_suffix("")) for path in found.files if path.suffix.lower() in _ALWAYS_SCANS
    )
    for path in sorted(usable.keys() - slides):
        if (
            path.parent in with_slides
            or re.search(_SCANNER_EXTRA, path.stem.casefold())
            or str(path).startswith(scan_names)
        ):
            left_out[_MAY_SHOW_LABEL].append(path)
            del usable[path]
    return FolderContent(usable, dict(left_out))


def _is_made_from_another(path: Path, stems: set[tuple[Path, str]]) -> bool:
    """Say whether a file is named as a segmenter names its output for a file in the same folder."""
    stem = _SEGMENTERS_ENDING.sub("", path.stem)
    return stem != path.stem and (path.parent, stem) in stems


def _is_earlier_result(path: Path, folder: Path) -> bool:
    """Say whether a file is in a results folder that lies under the case's, or is its picture."""
    if path.parent.name in ("overlays", "close_ups", "maps", "gallery", "tic"):
        # What a later run replaced lies two folders deeper, under `earlier/<date>`.
        is_kept = [above.name for above in path.parents[3:4]] == [EARLIER]
        return any(map(_holds_results, path.parents[4:5] if is_kept else path.parents[2:3]))
    between = (folder / above for above in path.relative_to(folder).parents[:-1])
    is_picture = path.suffix.lower() in {*IMAGE_SUFFIXES, *SLIDE_FORMATS}
    return not is_picture and any(map(_holds_results, between))


def _holds_results(folder: Path) -> bool:
    """The cache may have been deleted, and a command that was interrupted leaves nothing else."""
    is_finished = all((folder / name).exists() for name in ("run.json", "excluded.csv"))
    return is_finished or (folder / PRIVATE_FOLDER).exists()


def _objection(files: ImageFiles) -> str | None:
    """Return why a file is left out, or None if it is to be measured, or listed as damaged."""
    path = files.paths[0]
    suffix = path.suffix.lower()
    if lacking := lacking_format(path):
        return f"it is {lacking}"
    try:
        if suffix in _NOT_ALWAYS_SLIDES and len(files.paths) == 1:
            Slide(path).close()
        elif suffix not in {*IMAGE_SUFFIXES, *SLIDE_FORMATS} and not is_slide(path):
            return NOT_A_PICTURE
    except DamagedFileError as error:
        return f"it{str(error).removeprefix(path.name)}"
    return None


def _is_scan(path: Path, files: ImageFiles) -> bool:
    # A converter may save the label as a pyramid too.
    is_tiff = path.suffix.lower() in TIFF_SUFFIXES
    if is_tiff and re.search(rf"{_SCANNER_EXTRA}(.image)?(\.ome)?$", path.stem.casefold()):
        return False
    with suppress(DamagedFileError):
        return is_slide(files.paths[0])
    return False
