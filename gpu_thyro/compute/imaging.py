"""Everything that we ask of cuCIM, and of CuPy's image functions."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpu_thyro.compute.cuda import DeviceArray

RegionReader = Callable[[int, int, int, int], np.ndarray]
"""From a region's left, top, width and height to its RGB pixels."""


def threshold(plane: DeviceArray, method: str) -> int:
    from cucim.skimage import filters

    methods = {
        "otsu": filters.threshold_otsu,
        "isodata": filters.threshold_isodata,
        "yen": filters.threshold_yen,
        "triangle": filters.threshold_triangle,
    }
    return int(methods[method](plane))


def fill_holes(mask: DeviceArray) -> DeviceArray:
    from cupyx.scipy.ndimage import binary_fill_holes

    return binary_fill_holes(mask)


def label_with_boxes(mask: DeviceArray) -> tuple[DeviceArray, np.ndarray]:
    """8-connected labels from 1, and on the host each one's top, left, bottom and right."""
    from cucim.skimage.measure import label, regionprops_table

    labels, count = label(mask, return_num=True, connectivity=2)
    if not count:
        return labels, np.empty((0, 4), np.int64)
    table = regionprops_table(labels, properties=("bbox",), copy_output_to_host=True)
    return labels, np.column_stack([table[f"bbox-{side}"] for side in range(4)]).astype(np.int64)


def can_open_slides() -> bool:
    """Opening one starts NVIDIA's cuFile, which spins for ever on a kernel without this file."""
    return Path("/proc/modules").exists()


def slide_reader(path: Path) -> RegionReader | None:
    """None for a slide that cuCIM cannot read, such as NDPI."""
    from cucim.clara import CuImage

    # cuFile would otherwise leave a log in the current folder.
    os.environ.setdefault("CUFILE_LOGFILE_PATH", os.devnull)
    try:
        slide = CuImage(str(path))
        if np.asarray(slide.read_region(location=(0, 0), size=(1, 1), level=0)).shape != (1, 1, 3):
            return None
    except (RuntimeError, ValueError):
        return None

    def read(left: int, top: int, width: int, height: int) -> np.ndarray:
        return np.array(slide.read_region(location=(left, top), size=(width, height), level=0))

    return read
