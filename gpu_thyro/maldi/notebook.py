"""The processing steps on a whole cube, for use outside a study."""

from collections.abc import Iterator

import numpy as np

from gpu_thyro.compute.device import Device, choose_device, usable_cores
from gpu_thyro.maldi.imzml.cube import Cube
from gpu_thyro.maldi.imzml.representation import holds_centroids
from gpu_thyro.maldi.processing.scan import Scanner
from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.spectra import Spectra


def processed_spectra(
    cube: Cube, recipe: Recipe | None = None, *, device: str = "auto", threads: int | None = None
) -> Iterator[tuple[np.ndarray, Spectra]]:
    """Chunk by chunk: pixel indices, and their smoothed, baseline-free, normalised spectra."""
    scanner = _scanner(cube, recipe or Recipe(), device, threads)
    return scanner.scan(np.arange(len(cube)), lambda chunk: chunk.spectra())


def pixel_peaks(
    cube: Cube, recipe: Recipe | None = None, *, device: str = "auto", threads: int | None = None
) -> Iterator[tuple[np.ndarray, Spectra]]:
    """Chunk by chunk: pixel indices, and their peak lists."""
    scanner = _scanner(cube, recipe or Recipe(), device, threads)
    return scanner.scan(np.arange(len(cube)), lambda chunk: chunk.peaks())


def _scanner(cube: Cube, recipe: Recipe, device: str, threads: int | None) -> Scanner:
    is_centroid, _ = holds_centroids(cube, recipe.spectra)
    chosen = Device(choose_device(device).kind, threads or usable_cores())
    return Scanner(cube, recipe, is_centroid, chosen)
