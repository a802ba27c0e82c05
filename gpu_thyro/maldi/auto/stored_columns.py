"""Which columns a cube's stored matrix has, and each chunk of pixels' values in them.

A model's peaks are learned later, inside each fold, so the stored columns must serve any of them.
For profiles they are fine bins of log m/z, and for centroids the ions that recur in the cube. Where
columns have to be chosen, a few hundred pixels are surveyed before the one pass over all of them.
"""

from typing import Any, NamedTuple, cast

import numpy as np
from scipy import ndimage

from gpu_thyro.maldi.auto.peaks import (
    BINS_PER_WIDTH,
    greatest,
    profile_peaks,
    recurring_peaks,
)
from gpu_thyro.maldi.auto.sampling import scattered_pixels
from gpu_thyro.maldi.imzml.cube import Cube
from gpu_thyro.maldi.processing.bin_loops import decoded, encoded, sum_counts
from gpu_thyro.maldi.processing.bins import CpuBins
from gpu_thyro.maldi.processing.resampling import sum_within
from gpu_thyro.maldi.processing.scan import Processed, Scanner
from gpu_thyro.maldi.settings import ExtractSettings, Recipe
from gpu_thyro.maldi.spectra import Features, Grid, Spectra
from gpu_thyro.modality.passes import Workspace

MOST_COLUMNS = 8192

_SURVEYED_PIXELS, _MOST_SURVEYED_CENTROIDS, _PIXELS_FOR_RANGE = 400, 1_500_000, 16
_LEAST_SHARE_OF_PIXELS = 0.02
_CLEAR_DEVIATIONS = 8
# An axis that starts at the instant of the laser shot would have endless bins in log m/z.
_WIDEST_RANGE = 1000
_ENVELOPE_BINS = 10 * BINS_PER_WIDTH + 1

_Summary = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""A chunk's ion currents, codes, noise floors, and sum in counts."""


class Survey(NamedTuple):
    """Pixels to choose from, and the positions and mask of their whole cube."""

    pixels: np.ndarray
    coordinates: np.ndarray
    in_mask: np.ndarray

    def some(self, most: int) -> np.ndarray:
        """Half are from the mask if it has so many, since it may mark little of a large cube."""
        inside, others = (self.pixels[self.in_mask[self.pixels] == side] for side in (True, False))
        inside = scattered_pixels(self.coordinates, inside, max(most // 2, most - len(others)))
        return np.union1d(inside, scattered_pixels(self.coordinates, others, most - len(inside)))


def recipe_in_bins(settings: ExtractSettings) -> Recipe:
    """Return the recipe with its windows counted in bins, where the settings count points."""
    bins_per_point = cast(float, settings.point_spacing_ppm) / 1e6 / bin_step(settings)

    def in_bins(points: int, least: int, most: int) -> int:
        return int(np.clip(round(points * bins_per_point), least, most)) if points else 0

    degree = settings.smoothing_degree
    return Recipe(
        order=settings.order,
        smoothing_half_window_points=in_bins(
            settings.smoothing_half_window_points, degree // 2 + 1, 200
        ),
        smoothing_degree=degree,
        baseline_half_window_points=in_bins(settings.baseline_half_window_points, 1, 2000),
        peak_half_window_points=in_bins(settings.peak_half_window_points, 1, 2000),
        signal_to_noise=settings.signal_to_noise,
    )


def bin_step(settings: ExtractSettings) -> float:
    """The width of a bin in log m/z. The peak width has been settled before any cube is read."""
    return cast(float, settings.peak_width_ppm) / 1e6 / BINS_PER_WIDTH


class ProfileColumns:
    """The columns of a cube of profiles: every bin, or else those around its tallest peaks."""

    def __init__(
        self, cube: Cube, survey: Survey, settings: ExtractSettings, work: Workspace
    ) -> None:
        self._recipe = recipe_in_bins(settings)
        self._grid = grid = _grid_of(cube, survey.pixels, bin_step(settings))
        self.scanner = Scanner(cube, self._recipe, False, work.device, grid)
        self.summed_length, self._columns = len(grid), self._chosen_bins(survey)

    def _chosen_bins(self, survey: Survey) -> np.ndarray:
        if len(self._grid) <= MOST_COLUMNS:
            return np.arange(len(self._grid))
        surveyed = survey.some(_SURVEYED_PIXELS)
        sums = self.scanner.scan(surveyed, lambda chunk: cast(CpuBins, chunk).summed_counts())
        total = sum((part for _, part in sums), np.zeros(len(self._grid))).astype(np.float32)
        raised = ndimage.uniform_filter1d(total - _envelope(total), BINS_PER_WIDTH)
        return greatest(ndimage.maximum_filter1d(raised, 2 * BINS_PER_WIDTH + 1), MOST_COLUMNS)

    def summarise(self, chunk: Processed) -> _Summary:
        codes, medians = cast(CpuBins, chunk).packed(self._columns)
        return chunk.tic, codes, decoded(medians), cast(CpuBins, chunk).summed_counts()

    def described(self, mean: np.ndarray) -> dict[str, Any]:
        grid = self._grid
        peaks = profile_peaks(grid.log_mz, mean, self._recipe)
        return {
            "column_log_mz": grid.log_mz[self._columns],
            "column_floor": _envelope(mean)[self._columns],
            "mass_range": grid.edges[[0, -1]] if mean.any() else np.full(2, np.nan),
            "clear_peaks": (peaks.support > _CLEAR_DEVIATIONS).sum(),
            **Spectra.from_rows([(grid.mz, mean)]).to_arrays("mean"),
            **Spectra.from_rows([(np.exp(peaks.log_mz), peaks.heights)]).to_arrays("mean_peaks"),
        }


class CentroidColumns:
    """The columns of a cube of centroids: the ions that recur in more pixels than noise does."""

    def __init__(
        self, cube: Cube, survey: Survey, settings: ExtractSettings, work: Workspace
    ) -> None:
        self.scanner = Scanner(cube, settings, True, work.device)
        tolerance = settings.tolerance_ppm / 1e6
        length = cube.header.mz.length[survey.pixels].mean() if len(survey.pixels) else 1
        most = int(np.clip(_MOST_SURVEYED_CENTROIDS // length, 1, _SURVEYED_PIXELS))
        surveyed = survey.some(most)
        mz, counts, lists = [np.empty(0)], [np.empty(0)], 0
        for _, (tic, peaks) in self.scanner.scan(surveyed, lambda c: (c.tic, c.peaks())):
            is_real = peaks.mz > 0
            mz.append(peaks.mz[is_real])
            counts.append((peaks.intensity * tic[peaks.row_of_point])[is_real])
            lists += int((tic > 0).sum())
        log_mz = np.log(np.concatenate(mz))
        # Among a few spectra, nothing tells noise from an ion. The other cubes will.
        least = max(3, round(_LEAST_SHARE_OF_PIXELS * lists)) if lists >= 6 else 1
        ions = recurring_peaks(log_mz, np.concatenate(counts), tolerance, least, lists)
        self._log_mz = ions.log_mz[greatest(ions.heights, MOST_COLUMNS)]
        self._range = np.exp([log_mz.min(), log_mz.max()]) if len(log_mz) else np.full(2, np.nan)
        self._windows = Features.around_logs(self._log_mz, tolerance)
        self.summed_length = len(self._log_mz)

    def summarise(self, chunk: Processed) -> _Summary:
        matrix = sum_within(chunk.spectra(), self._windows)
        floors = np.zeros(len(matrix), np.float32)
        return chunk.tic, encoded(matrix), floors, sum_counts(matrix, chunk.tic)

    def described(self, mean: np.ndarray) -> dict[str, Any]:
        ions = Spectra.from_rows([(np.exp(self._log_mz), mean)])
        return {
            "column_log_mz": self._log_mz,
            "column_floor": np.zeros_like(mean),
            "mass_range": self._range,
            "clear_peaks": len(mean),
            **ions.to_arrays("mean"),
            **ions.to_arrays("mean_peaks"),
        }


def _grid_of(cube: Cube, pixels: np.ndarray, step: float) -> Grid:
    """The bins that the axes of some pixels reach. There is always at least one."""
    chosen = scattered_pixels(cube.coordinates, pixels, _PIXELS_FOR_RANGE)
    axes = [cube.spectrum(pixel)[0].astype(float) for pixel in chosen]
    mz = np.concatenate([np.empty(0), *(axis[np.isfinite(axis) & (axis > 0)] for axis in axes)])
    highest = float(mz.max(initial=1.0))
    lowest = max(float(mz.min(initial=highest)), highest / _WIDEST_RANGE)
    return Grid.within(lowest, max(highest, lowest * np.exp(2.5 * step)), step)


def _envelope(mean: np.ndarray) -> np.ndarray:
    """What lies under the peaks of a mean: TopHat leaves every pixel's noise standing above 0."""
    opened = ndimage.grey_opening(mean, _ENVELOPE_BINS)
    return np.minimum(ndimage.uniform_filter1d(opened, _ENVELOPE_BINS), mean).clip(min=0)
