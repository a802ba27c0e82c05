"""A cube's stored matrix, read a block of pixels at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.maldi.auto.sampling import seeded_order
from gpu_thyro.maldi.extraction import CubeExtract

BLOCK_PIXELS = 1024
SAMPLE = "sample"
_BLOCK = "codes_"

Block = tuple[np.ndarray, np.ndarray]
"""The numbers of some usable pixels, and their rows of codes."""


def block_name(first_row: int) -> str:
    return f"{_BLOCK}{first_row}"


def block_names(arrays: Arrays) -> list[tuple[int, str]]:
    """Return each block's first row and its name, in order."""
    names = (name for name in arrays if name.startswith(_BLOCK))
    return sorted((int(name.removeprefix(_BLOCK)), name) for name in names)


@dataclass(frozen=True)
class CubeMatrix(CubeExtract):
    """One cube's cached arrays. Codes and floors are shares of a pixel's total ion current."""

    @cached_property
    def tic(self) -> np.ndarray:
        return self.arrays["tic"]

    @cached_property
    def floor(self) -> np.ndarray:
        """Each pixel's median over its bins, which is the noise that TopHat leaves standing."""
        return self.arrays["floor"]

    @cached_property
    def in_mask(self) -> np.ndarray:
        return self.arrays["in_mask"]

    @property
    def has_mask(self) -> bool:
        return bool(self.in_mask.any())

    @cached_property
    def own_peaks(self) -> tuple[np.ndarray, np.ndarray]:
        """The log m/z and the height of each peak of the cube's mean."""
        return np.log(self.arrays["mean_peaks_mz"]), self.arrays["mean_peaks_intensity"]

    def shuffled(self, pixels: np.ndarray) -> np.ndarray:
        return seeded_order(self.arrays["coordinates"][pixels])

    def blocks(self) -> Iterator[Block]:
        scanned = self.arrays["scanned"]
        for first, name in block_names(self.arrays):
            codes = self.arrays[name]
            pixels = scanned[first : first + len(codes)]
            is_usable = self.tic[pixels] > 0
            yield (pixels, codes) if is_usable.all() else (pixels[is_usable], codes[is_usable])

    def sample(self) -> Block:
        """The pixels that a fit sees: all of a small cube, and a seeded sample of a large one."""
        if SAMPLE in self.arrays:
            return self.arrays[f"{SAMPLE}_pixels"], self.arrays[SAMPLE]
        return next(self.blocks())
