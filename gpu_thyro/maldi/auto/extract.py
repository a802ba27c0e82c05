"""One cube's extract: its mean spectrum, its own peaks, and every pixel's values near them.

A model's peaks are learned later, inside each fold, so the stored columns must serve any of them.
For profiles they are fine bins of log m/z, and for centroids the ions that recur in the cube. Where
columns have to be chosen, a few hundred pixels are surveyed before the one pass over all of them.
"""

from collections import ChainMap
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import ndimage

from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.maldi.auto.matrix import BLOCK_PIXELS, SAMPLE, block_name, block_names
from gpu_thyro.maldi.auto.peaks import (
    BINS_PER_WIDTH,
    greatest,
    profile_peaks,
    recurring_peaks,
)
from gpu_thyro.maldi.auto.widths import scattered_pixels
from gpu_thyro.maldi.extract import scan_and_verify, whole_spectra
from gpu_thyro.maldi.imzml.cube import SEGMENT_PIXELS, Cube
from gpu_thyro.maldi.imzml.representation import holds_centroids
from gpu_thyro.maldi.imzml.zero_fill import refuse_zero_fill
from gpu_thyro.maldi.masks import pixels_inside
from gpu_thyro.maldi.processing.bin_loops import decoded, encoded, sum_counts
from gpu_thyro.maldi.processing.bins import CpuBins
from gpu_thyro.maldi.processing.resampling import sum_within
from gpu_thyro.maldi.processing.scan import Processed, Scanner, segments_of
from gpu_thyro.maldi.settings import ExtractSettings, Recipe
from gpu_thyro.maldi.spectra import Features, Grid, Spectra
from gpu_thyro.modality.passes import PassResult, Piece, Workspace
from gpu_thyro.modality.spool import Spool

MOST_COLUMNS = 8192

_SURVEYED_PIXELS, _MOST_SURVEYED_CENTROIDS, _PIXELS_FOR_RANGE = 400, 1_500_000, 16
_LEAST_SHARE_OF_PIXELS = 0.02
_CLEAR_DEVIATIONS = 8
# An axis that starts at the instant of the laser shot would have endless bins in log m/z.
_WIDEST_RANGE = 1000
_ENVELOPE_BINS = 10 * BINS_PER_WIDTH + 1

_Summary = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""A chunk's ion currents, codes, noise floors, and sum in counts."""


class _Survey(NamedTuple):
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


class _Profiles:
    """The columns of a cube of profiles: every bin, or else those around its tallest peaks."""

    def __init__(
        self, cube: Cube, survey: _Survey, settings: ExtractSettings, work: Workspace
    ) -> None:
        self._recipe = recipe_in_bins(settings)
        self._grid = grid = _grid_of(cube, survey.pixels, bin_step(settings))
        self.scanner = Scanner(cube, self._recipe, False, work.device, grid)
        self.summed_length, self._columns = len(grid), self._chosen_bins(survey)

    def _chosen_bins(self, survey: _Survey) -> np.ndarray:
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


class _Centroids:
    """The columns of a cube of centroids: the ions that recur in more pixels than noise does."""

    def __init__(
        self, cube: Cube, survey: _Survey, settings: ExtractSettings, work: Workspace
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


class _CubeMatrix:
    """What the pass gathers from a cube, or from a piece of it. The codes go straight to disk."""

    def __init__(
        self, imzml: Path, mask: Path | None, settings: ExtractSettings, work: Workspace
    ) -> None:
        self.cube = cube = Cube(imzml, memo=work.memo)
        self.in_mask = np.zeros(len(cube), bool)
        if mask:
            self.in_mask[pixels_inside(mask, cube.coordinates)] = True
        is_centroid, self.doubts = holds_centroids(cube, settings.spectra)
        self.scanned = whole_spectra(cube, np.arange(len(cube)), is_centroid)
        kind = _Centroids if is_centroid else _Profiles
        self.columns = kind(
            cube, _Survey(self.scanned, cube.coordinates, self.in_mask), settings, work
        )
        self.tic, self.floor = np.zeros(len(cube)), np.zeros(len(cube), np.float32)
        self.segments: list[np.ndarray] = []
        self.blocks, self._progress = Spool(work.scratch), work.progress

    def scan(self, piece: Piece) -> None:
        pixels, done = segments_of(self.scanned, piece), 0
        waiting: list[np.ndarray] = []
        written = int(np.searchsorted(self.scanned, pixels[0])) if len(pixels) else 0
        summaries = self.columns.scanner.scan(pixels, self.columns.summarise)
        for chunk, (areas, codes, floors, counts) in summaries:
            self.tic[chunk], self.floor[chunk] = areas, floors
            # Each segment is summed separately, so that sharing them out changes no rounding.
            if done % SEGMENT_PIXELS == 0:
                self.segments.append(np.zeros(len(counts)))
            self.segments[-1] += counts
            waiting.append(codes)
            done += len(chunk)
            is_last = done % SEGMENT_PIXELS == 0 or done == len(pixels)
            while waiting and (is_last or sum(map(len, waiting)) >= BLOCK_PIXELS):
                block, rest = np.split(np.concatenate(waiting), [BLOCK_PIXELS])
                self.blocks.write(block_name(written), block)
                waiting, written = [rest] if len(rest) else [], written + len(block)
            self._progress(done / len(pixels))

    def join(self, pieces: Sequence[Arrays]) -> None:
        for piece in pieces:
            self.tic, self.floor = self.tic + piece["tic"], self.floor + piece["floor"]
            self.segments += list(piece["segments"])
            for _, name in block_names(piece):
                self.blocks.borrow(name, piece)

    def sample(self) -> dict[str, np.ndarray]:
        """A block's worth of pixels for the fits, unless the cube has no more than that."""
        if len(blocks := block_names(self.blocks)) < 2:
            return {}
        usable = np.flatnonzero(self.tic > 0)
        pixels = _Survey(usable, self.cube.coordinates, self.in_mask).some(BLOCK_PIXELS)
        rows, parts = np.searchsorted(self.scanned, pixels), []
        for first, name in blocks:
            block = self.blocks[name]
            parts.append(block[rows[(rows >= first) & (rows < first + len(block))] - first])
        return {SAMPLE: np.concatenate(parts), f"{SAMPLE}_pixels": pixels}


def extract_piece(
    imzml: Path, mask: Path | None, settings: ExtractSettings, piece: Piece, work: Workspace
) -> PassResult:
    """One piece's share of the matrix and the sums, for a cube of profiles."""
    found = _CubeMatrix(imzml, mask, settings, work)
    found.scan(piece)
    arrays = {"tic": found.tic, "floor": found.floor, "segments": np.array(found.segments)}
    return PassResult(_with_blocks(arrays, found.blocks), found.columns.scanner.device_used)


def extract_cube(
    imzml: Path,
    mask: Path | None,
    settings: ExtractSettings,
    work: Workspace,
    pieces: Sequence[Arrays] = (),
) -> PassResult:
    """`pieces` are the results of `extract_piece` in file order, if the cube was cut.

    The pixels outside a mask are kept too, since they show what is not a cell.
    """
    found = _CubeMatrix(imzml, mask, settings, work)
    cube, scanner, in_mask = found.cube, found.columns.scanner, found.in_mask
    gather = partial(found.join, pieces) if pieces else partial(found.scan, Piece(0, 1))
    if not scan_and_verify(cube, settings, work, gather):
        judged = found.scanned[in_mask[found.scanned]] if mask else found.scanned
        refuse_zero_fill(cube, judged, found.tic[judged] == 0)

    usable = int((found.tic > 0).sum())
    total = sum(found.segments, np.zeros(found.columns.summed_length))
    described = found.columns.described((total / max(usable, 1)).astype(np.float32))
    arrays: dict[str, Any] = {
        "is_centroid": scanner.is_centroid,
        "pixels": len(cube),
        "usable_pixels": usable,
        "peaks": len(described["mean_peaks_mz"]),
        "coordinates": cube.coordinates,
        "tic": found.tic,
        "floor": found.floor,
        "in_mask": in_mask,
        "scanned": found.scanned,
        **described,
        **found.sample(),
    }
    return PassResult(
        arrays=_with_blocks(arrays, found.blocks),
        device=scanner.device_used,
        warnings=[*cube.header.warnings, *found.doubts],
    )


def _with_blocks(arrays: dict[str, Any], blocks: Spool) -> Arrays:
    return ChainMap({name: np.asarray(value) for name, value in arrays.items()}, cast(Any, blocks))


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
