"""Another segmenter's nuclei, from a label image or from GeoJSON, as labels of any region."""

from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import shapely
import tifffile
from PIL import Image

from gpu_thyro.cytology.nuclei.table import Nuclei
from gpu_thyro.cytology.qupath.regions import box_of, mask_of
from gpu_thyro.cytology.refusals import MAX_PIXELS, decoding
from gpu_thyro.cytology.slides import Region
from gpu_thyro.errors import DamagedFileError
from gpu_thyro.study.geojson import Shape

LabelsOf = Callable[[Region], np.ndarray]

_MOST_PLANES = 4
# An annotation that is wider than this, or covers more of its image, is no nucleus at any power.
_WIDEST_NUCLEUS_PX, _LARGEST_NUCLEUS_SHARE = 400, 0.25
_LEAST_TO_JUDGE, _LEAST_DARKER_SHARE = 20, 0.7


def seem_misplaced(nuclei: Nuclei) -> bool:
    """Say whether too few nuclei are darker than their surroundings.

    Outlines from another image, or from another level of a slide, are darker only half the time.
    """
    contrast = nuclei.columns["Green"] - nuclei.columns["GreenAround"]
    contrast = contrast[~np.isnan(contrast)]
    return len(contrast) >= _LEAST_TO_JUDGE and bool(np.mean(contrast > 0) < _LEAST_DARKER_SHARE)


def from_shapes(shapes: Sequence[Shape], path: Path, width: int, height: int) -> LabelsOf:
    """Where two outlines overlap, the smaller keeps the pixels."""
    outlines = np.array(_nuclear_outlines(shapes, width * height), object)
    outlines = outlines[np.argsort(-shapely.area(outlines), kind="stable")]
    tree, bounds = shapely.STRtree(outlines), shapely.bounds(outlines)
    if 2 * len(tree.query(box_of((0, 0, width, height)))) < len(outlines):
        raise DamagedFileError(
            f"Most of the nuclei in {path.name} lie outside the image's {width} x {height} pixels. "
            "Check that they are this image's, and in pixels of its full resolution."
        )

    def labels_of(region: Region) -> np.ndarray:
        corner, size = np.array(region[:2]), region[2:]
        labels = np.zeros(size[::-1], np.int32)
        for number in np.sort(tree.query(box_of(region))):
            first = np.floor(bounds[number, :2] - corner).clip(0, size).astype(int)
            after = np.ceil(bounds[number, 2:] - corner).clip(0, size).astype(int)
            inside = mask_of(outlines[number], (*(corner + first), *(after - first)))
            labels[first[1] : after[1], first[0] : after[0]][inside] = number + 1
        return labels

    return labels_of


def _nuclear_outlines(shapes: Sequence[Shape], image_px: int) -> list[shapely.Geometry]:
    """QuPath exports detections together with the annotations that they were sought in."""
    areas = [shape for shape in shapes if shape.has_area and shape.object_type != "tile"]
    found = [shape for shape in areas if shape.object_type in ("detection", "cell")]
    found = found or _without_regions(areas, image_px)
    if any(shape.classification == "Nuclei" for shape in found):
        # InstanSeg writes each cell as a detection of its own, around that of its nucleus.
        found = [shape for shape in found if shape.classification != "Cells"]
    if any(shape.nucleus is not None for shape in found):
        # A cell without a nucleus is then only cytoplasm.
        outlines = [
            shape.nucleus if shape.object_type == "cell" else shape.nucleus or shape.geometry
            for shape in found
        ]
        return [outline for outline in outlines if outline]
    return [shape.geometry for shape in found]


def _without_regions(areas: Sequence[Shape], image_px: int) -> list[Shape]:
    """Nuclei may be annotations too, but so is a region in which a segmenter found nothing."""
    outlines = np.array([shape.geometry for shape in areas], object)
    bounds = shapely.bounds(outlines)
    is_region = (bounds[:, 2:] - bounds[:, :2]).max(axis=1) > _WIDEST_NUCLEUS_PX
    is_region |= shapely.area(outlines) > _LARGEST_NUCLEUS_SHARE * image_px
    is_region[shapely.STRtree(outlines).query(outlines, predicate="contains_properly")[0]] = True
    return list(compress(areas, ~is_region))


def from_label_image(path: Path, width: int, height: int) -> LabelsOf:
    from scipy import ndimage

    if width * height > MAX_PIXELS:
        raise DamagedFileError(
            f"{path.name} is a label image, and those may have {MAX_PIXELS:,} pixels. For a larger "
            "slide, export the nuclei as GeoJSON."
        )
    with decoding(path):
        labels = _one_plane(_pixels(path, width, height), width, height)
    if labels.dtype.kind not in "biuf" or not np.array_equal(
        labels, labels.astype(np.int32).clip(0)
    ):
        raise DamagedFileError(
            f"{path.name} is not a label image: it must have 0 for the background, and a whole "
            "number for each nucleus."
        )
    labels = labels.astype(np.int32)
    # A mask has one value for all its nuclei, so its connected regions are numbered.
    if np.count_nonzero(labels) == np.count_nonzero(labels == labels.max()):
        labels = ndimage.label(labels)[0]
    if labels.all():
        raise DamagedFileError(f"{path.name} is not a label image: it has no background of 0.")
    sampled = labels[::4, ::4]
    if (usual := np.median(sampled)) and np.mean(sampled == usual) > 0.5:
        raise DamagedFileError(
            f"One object covers most of {path.name}. If its nuclei are black on white, invert it."
        )

    def labels_of(region: Region) -> np.ndarray:
        left, top, across, down = region
        return np.ascontiguousarray(labels[top : top + down, left : left + across])

    return labels_of


def _pixels(path: Path, width: int, height: int) -> np.ndarray:
    def check(shape: Sequence[int]) -> None:
        sides = [side for side in shape if side > 1]
        has_planes = [height, width] in (sides[1:], sides[:-1]) and min(sides) <= _MOST_PLANES
        if sides != [height, width] and not has_planes:
            raise DamagedFileError(
                f"{path.name} is {' x '.join(map(str, sides[::-1]))}, and its image is {width} x "
                f"{height} pixels. Save the labels at the image's own size."
            )

    if path.suffix.lower() == ".png":
        with Image.open(path, formats=["PNG"]) as picture:
            check(picture.size[::-1])
            return np.asarray(picture)
    if path.suffix.lower() != ".npy":
        with tifffile.TiffFile(path) as tiff:
            check(tiff.series[0].shape)
            return tiff.asarray()
    if path.name.endswith("_seg.npy"):
        raise DamagedFileError(
            f"{path.name} is Cellpose's pickle, which could run code. Save the masks as PNG."
        )
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    check(mapped.shape)
    return np.array(mapped)


def _one_plane(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Take the first of several planes, where InstanSeg puts nuclei, or number each colour."""
    pixels = pixels.squeeze()
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[1:] == (height, width):
        return pixels[0]
    if pixels.dtype == np.uint8 and pixels.shape[2] >= 3:
        return pixels[..., :3] @ np.array([1 << 16, 1 << 8, 1], np.int32)
    return pixels[..., 0]
