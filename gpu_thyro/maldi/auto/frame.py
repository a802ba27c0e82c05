"""What is learned without diagnoses: the peaks, the cell finder, and which cubes can be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpu_thyro.learn.folds import CannotFitError
from gpu_thyro.maldi.auto.cells import CellFinder, Content, SampledCube, learn_finders
from gpu_thyro.maldi.auto.matrix import CubeMatrix
from gpu_thyro.maldi.auto.panel import Panel, Pixels, Reading
from gpu_thyro.maldi.auto.sampling import evenly_chosen
from gpu_thyro.maldi.quality import least_share_recognised, share_recognised
from gpu_thyro.maldi.refusals import (
    MIN_COVERAGE,
    covered,
    lack_of_coverage,
    lack_of_familiar_peaks,
    lack_of_signal,
    other_kind,
)
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.maldi.spectra import Spectra

_CUBES_FOR_FINDER, _PIXELS_PER_CUBE, _PIXELS_FOR_FINDER = 48, 100, 4000
_MOST_VALUES_FOR_FINDER = 4_000_000


@dataclass(frozen=True)
class Frame:
    panel: Panel
    finder: CellFinder | None
    """It is None where the cubes are no smears, and every pixel is kept."""
    min_clear_peaks: int
    min_recognised: float

    @classmethod
    def learn(
        cls, settings: MaldiSettings, cubes: Sequence[CubeMatrix]
    ) -> tuple[list[Self], list[Reading | None]]:
        """Return the likely frames, the likeliest first, and a reading of each cube that trains."""
        is_sound = [not lack_of_signal(cube, settings.min_clear_peaks) for cube in cubes]
        if not any(is_sound):
            raise CannotFitError("no training cube has usable signal")
        sound = [cube for cube, has_signal in zip(cubes, is_sound, strict=True) if has_signal]
        panel, of_sound = Panel.learn(settings, sound)
        kept = [reading for reading in of_sound if reading]
        finders: list[CellFinder | None] = [None]
        if settings.cells == "find":
            finders = learn_finders(_sampled(kept), panel, settings.min_cell_pixels)
        least = least_share_recognised([_recognised(reading) for reading in kept])
        frames = [cls(panel, finder, settings.min_clear_peaks, least) for finder in finders]
        readings = iter(of_sound)
        return frames, [next(readings) if has_signal else None for has_signal in is_sound]

    def refusal(self, reading: Reading) -> str | None:
        """Why a cube cannot be read against the peaks, if it cannot."""
        cube, panel = reading.cube, self.panel
        if reason := lack_of_signal(cube, self.min_clear_peaks) or other_kind(
            cube, panel.is_centroid
        ):
            return reason
        share = covered(cube, reading.mz_in_cube, panel.tolerance).mean()
        if share < (MIN_COVERAGE if panel.is_centroid else 1):
            return lack_of_coverage(cube, panel.mz)
        # A smear's mean shows whatever there is most of, so it is judged by its cells.
        if self.finder and not cube.has_mask:
            return None
        needed = self.min_recognised / 2 if self.finder else self.min_recognised
        if (share := _recognised(reading)) < needed:
            return lack_of_familiar_peaks(share, needed)
        return None

    def find_cells(self, cube: CubeMatrix, pixels: Pixels) -> tuple[np.ndarray, np.ndarray]:
        """Which pixels hold cells, and the level in each of those. A cube's own mask overrules."""
        if self.finder and not cube.has_mask:
            levels = self.finder.cells.level(pixels.strengths)
            return levels > 1, levels[levels > 1]
        is_cell = cube.in_mask[pixels.numbers] | (not cube.has_mask)
        return is_cell, np.full(is_cell.sum(), np.finfo(np.float32).max)

    def background(self, pixels: Pixels) -> np.ndarray | Content:
        """What each pixel holds, leaving its cells aside."""
        return self.finder.background(pixels.strengths) if self.finder else Content.OTHER

    def shortage(self, levels: np.ndarray, share_seen: float = 1.0) -> str | None:
        """Why a cube's cell pixels, of these levels, are too few; or None."""
        if self.finder:
            return self.finder.shortage(levels, share_seen)
        return None if len(levels) else "no usable signal: every pixel of the mask is empty"


def _recognised(reading: Reading) -> float:
    """Peaks beyond the panel's span, such as the matrix's, must not crowd out the others."""
    panel, (mz, heights) = reading.panel, reading.cube.mean_peaks[0]
    is_spanned = (mz >= panel.span[0]) & (mz <= panel.span[1])
    peaks = Spectra.from_rows([(mz[is_spanned], heights[is_spanned])])
    return share_recognised(peaks, reading.mz_in_cube, panel.rank, panel.tolerance)


def _sampled(readings: Sequence[Reading]) -> list[SampledCube]:
    """Some pixels of some cubes, among which are those with masks."""
    chosen: list[Reading] = []
    for has_mask in (True, False):
        group = [reading for reading in readings if reading.cube.has_mask == has_mask]
        chosen += [group[number] for number in evenly_chosen(len(group), _CUBES_FOR_FINDER)]
    in_all = min(_PIXELS_FOR_FINDER, _MOST_VALUES_FOR_FINDER // len(readings[0].panel.mz))
    masks = sum(reading.cube.has_mask for reading in chosen)
    sampled = []
    for reading in chosen:
        cube = reading.cube
        most = max(_PIXELS_PER_CUBE, in_all // (masks if cube.has_mask else len(chosen)))
        pixels = reading.read_sample(most)
        in_mask = cube.in_mask[pixels.numbers] if cube.has_mask else None
        sampled.append(SampledCube(pixels.strengths, in_mask))
    return sampled
