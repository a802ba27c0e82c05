"""Particles' tallies on a CUDA GPU: cuCIM labels them, and our kernels do what it lacks."""

from pathlib import Path

import numpy as np

from gpu_thyro.compute import imaging
from gpu_thyro.compute.cuda import DeviceArray, Gpu
from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.cytology.particles.measurements import (
    GREY_COLUMNS,
    MOMENT_COLUMNS,
    OUTLINE_COLUMNS,
    Tallies,
)

SOURCE = Path(__file__).with_name("kernels.cu")
_THREADS, _PIXELS_PER_THREAD = 256, 16
# Most particles are specks, so small blocks waste the fewest threads.
_PARTICLE_THREADS = 64


def tally_particles(green: DeviceArray, threshold: int, include_holes: bool, gpu: Gpu) -> Tallies:
    mask = gpu.empty(green.shape, np.bool_)
    _for_each_pixel(gpu, "foreground", green, threshold, mask)
    if include_holes:
        mask = imaging.fill_holes(mask)
    return Regions(mask, green, gpu).tallies


class Regions:
    """The connected regions of a mask or of a label image, tallied in the order cuCIM gives."""

    def __init__(self, mask: DeviceArray, green: DeviceArray, gpu: Gpu) -> None:
        self._gpu, (height, width) = gpu, green.shape
        labels, count = imaging.label(mask, by_corners=True)
        boxes = _boxes_of(labels, count, gpu)
        row_starts = starts_of(boxes[:, 2] - boxes[:, 0])
        rows = int(row_starts[-1])
        layout = gpu.upload(boxes), gpu.upload(row_starts)
        extents = gpu.empty(rows, np.int32), gpu.empty(rows, np.int32)
        greys = gpu.empty((count, GREY_COLUMNS), np.int64)
        moments = gpu.empty((count, MOMENT_COLUMNS), np.int64)
        pixels = green, labels, width
        gpu.kernels(SOURCE).launch(
            "tally_pixels", count, _PARTICLE_THREADS, *pixels, *layout, *extents, greys, moments
        )

        hulls = gpu.empty((2 * (rows + count), 2), np.int32)
        outlines = gpu.empty((count, OUTLINE_COLUMNS), np.float64)
        self._blocks = -(-count // _PARTICLE_THREADS)
        self._tracing = labels, width, height, count, *layout, *extents, hulls, outlines
        self._trace(False, gpu.empty(1, np.int64), gpu.empty(1, np.int32))
        self.tallies = Tallies(boxes, *map(gpu.download, (greys, moments, outlines)))

    def paths(self) -> np.ndarray:
        """The x and y of every point that the outlines pass, one outline after another."""
        starts = starts_of(self.tallies.lengths)
        paths = self._gpu.empty((int(starts[-1]), 2), np.int32)
        self._trace(True, self._gpu.upload(starts), paths)
        return self._gpu.download(paths)

    def _trace(self, writes_paths: bool, starts: DeviceArray, paths: DeviceArray) -> None:
        arguments = *self._tracing, writes_paths, starts, paths
        kernels = self._gpu.kernels(SOURCE)
        kernels.launch("tally_outlines", self._blocks, _PARTICLE_THREADS, *arguments)


def _boxes_of(labels: DeviceArray, count: int, gpu: Gpu) -> np.ndarray:
    """Each label's top, left, bottom and right.

    cuCIM's `regionprops_table` is slower, and prints an error on import unless cuVS is installed.
    """
    height, width = labels.shape
    boxes = gpu.upload(np.tile(np.array([height, width, 0, 0], np.int32), (count, 1)))
    _for_each_pixel(gpu, "find_boxes", labels, width, boxes)
    return gpu.download(boxes).astype(np.int64)


def _for_each_pixel(gpu: Gpu, kernel: str, image: DeviceArray, *arguments: object) -> None:
    pixels = image.shape[0] * image.shape[1]
    blocks = -(-pixels // (_THREADS * _PIXELS_PER_THREAD))
    gpu.kernels(SOURCE).launch(kernel, blocks, _THREADS, image, pixels, *arguments)
