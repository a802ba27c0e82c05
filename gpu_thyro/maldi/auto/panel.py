"""The peaks that a model reads, and how any cube's stored matrix is read at them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.learn.folds import CannotFitError
from gpu_thyro.maldi.auto.calibration import Calibration, Reference
from gpu_thyro.maldi.auto.matrix import Block, CubeMatrix
from gpu_thyro.maldi.auto.peaks import Peaks, greatest, profile_peaks, recurring_peaks
from gpu_thyro.maldi.auto.stored_columns import MOST_COLUMNS, bin_step, recipe_in_bins
from gpu_thyro.maldi.processing.bin_loops import decoded, encoded, median_codes, share_within
from gpu_thyro.maldi.processing.bins import PeakWindows
from gpu_thyro.maldi.refusals import covered, enough_coverage
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.maldi.spectra import Features, Grid

_LEAST_SHARE_OF_CUBES = 0.15
# Where the noise was cut away before export, a share of the ion current stands in for it.
_SHARE_OF_CURRENT = 0.03
# How far beyond the outermost peaks the noise is measured, as a ratio of m/z.
_PROFILE_MARGIN, _CENTROID_MARGIN = 1.25, 1.01
# A median over only the bins around the tallest peaks would be no noise floor.
_LEAST_SHARE_OF_BINS = 0.9
_ENDS = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Pixels:
    """Some rows of a cube's pixel-by-peak matrix."""

    numbers: np.ndarray
    shares: np.ndarray
    """Each peak above the noise floor, as a share of the pixel's total ion current."""
    noise: np.ndarray
    """Each pixel's noise floor, in the same unit."""

    @cached_property
    def strengths(self) -> np.ndarray:
        """Peaks over the noise, which neither gain, units nor normalising before export change."""
        return self.shares / self.noise[:, None]


@dataclass(frozen=True)
class Panel:
    """The training cohort's reference and peaks, frozen. Reading a cube involves no other cube."""

    reference: Reference
    mz: np.ndarray
    rank: np.ndarray
    """The order of the peaks' heights, from 1 for the lowest. Heights could tell of a patient."""
    span: np.ndarray
    """The m/z range over which a pixel's noise is measured, however far its cube's range goes."""
    tolerance: float
    step: float
    """The width of a profile's bins, in log m/z."""
    is_centroid: bool
    recalibrates: bool

    @classmethod
    def learn(
        cls, settings: MaldiSettings, cubes: Sequence[CubeMatrix]
    ) -> "tuple[Self, list[Reading | None]]":
        """Return the panel and a reading of each cube, or None for one whose range is too short.

        Only peaks that all other cubes cover are kept, or a range could pass for a marker.
        """
        tolerance, is_centroid = settings.tolerance_ppm / 1e6, cubes[0].is_centroid
        reference = Reference.learn([cube.own_peaks for cube in cubes], tolerance)
        measured = [reference.calibration(cube.own_peaks) for cube in cubes]
        lines = measured if settings.recalibrate else [line.unapplied() for line in measured]
        find = _common_ions if is_centroid else _peaks_of_mean
        peaks = find(settings, cubes, lines)
        if not len(peaks.log_mz):
            raise CannotFitError("no peak stands clear of the noise, or recurs among the cubes")
        mz = np.exp(peaks.log_mz)
        coverage = np.array(
            [
                covered(cube, np.exp(line.in_cube(peaks.log_mz)), tolerance if is_centroid else 0)
                for cube, line in zip(cubes, lines, strict=True)
            ]
        )
        shares = coverage.mean(axis=1)
        is_kept = shares >= enough_coverage(shares)
        shared = np.flatnonzero(coverage[is_kept].all(axis=0))
        if not len(shared):
            raise CannotFitError("the training cubes have no mass range in common")
        shared = shared[greatest(peaks.heights[shared], MOST_COLUMNS)]
        span = mz[shared[[0, -1]]] * (_CENTROID_MARGIN if is_centroid else _PROFILE_MARGIN) ** _ENDS
        if not is_centroid:
            ranges = np.array([cube.mass_range for cube in cubes])[is_kept]
            span = span.clip(ranges[:, 0].max(), ranges[:, 1].min())
        panel = cls(
            reference=reference,
            mz=mz[shared],
            rank=np.argsort(np.argsort(peaks.heights[shared], kind="stable")) + 1.0,
            span=span,
            tolerance=tolerance,
            step=bin_step(settings),
            is_centroid=is_centroid,
            recalibrates=settings.recalibrate,
        )
        readings = zip(cubes, measured, is_kept, strict=True)
        return panel, [
            Reading(panel, cube, line) if kept else None for cube, line, kept in readings
        ]

    def reading(self, cube: CubeMatrix) -> "Reading":
        return Reading(self, cube, self.reference.calibration(cube.own_peaks))

    @cached_property
    def windows(self) -> Features:
        """A profile is averaged over one tolerance, and centroids are summed within one."""
        return Features.around(self.mz, self.tolerance if self.is_centroid else self.tolerance / 2)


@dataclass(frozen=True)
class Reading:
    """One cube under a panel."""

    panel: Panel
    cube: CubeMatrix
    measured: Calibration

    @property
    def applied(self) -> Calibration:
        return self.measured if self.panel.recalibrates else self.measured.unapplied()

    @cached_property
    def mz_in_cube(self) -> np.ndarray:
        return np.exp(self.applied.in_cube(np.log(self.panel.mz)))

    def read(self, block: Block, device: DeviceKind = "cpu") -> Pixels:
        return self._above(self._floor(block), block, device)

    def read_sample(self, most: int | None = None) -> Pixels:
        """The pixels that a fit sees, or a seeded choice of `most` of them."""
        numbers, codes = self.cube.sample()
        rows = slice(None) if most is None else np.sort(self.cube.shuffled(numbers)[:most])
        return self._above(self._floor_of_sample[1][rows], (numbers[rows], codes[rows]), "cpu")

    def _above(self, floor: np.ndarray, block: Block, device: DeviceKind) -> Pixels:
        numbers, codes = block
        shares = self._windows.read(codes, device)
        if floor.any():
            shares -= floor[:, None] * self._floor_under_peaks
            np.maximum(shares, 0, out=shares)
        lowest, highest = np.clip(self.cube.mass_range, *self.panel.span)
        extent = len(self.panel.mz) if self.panel.is_centroid else highest - lowest
        least_noise = np.float32(_SHARE_OF_CURRENT / max(extent, self.panel.step))
        return Pixels(numbers, shares, floor + least_noise * self._current_in_span(codes))

    @cached_property
    def _spanned(self) -> slice | None:
        """The cube's columns within the panel's span, or None if that is all of them."""
        columns = self.cube.arrays["column_log_mz"]
        first, last = np.searchsorted(columns, np.log(self.panel.span)).tolist()
        return slice(first, last) if 0 < last - first < len(columns) else None

    @cached_property
    def _has_floor_of_span(self) -> bool:
        if self.cube.is_centroid or not self._spanned:
            return False
        bins = np.ptp(np.log(np.clip(self.cube.mass_range, *self.panel.span))) / self.panel.step
        return bool(self._spanned.stop - self._spanned.start >= _LEAST_SHARE_OF_BINS * bins)

    def _floor(self, block: Block) -> np.ndarray:
        """Each pixel's median within the span. Below it, a cube may hold matrix ions or zeros."""
        numbers, codes = block
        of_all_bins, span = self.cube.floor[numbers], self._spanned
        if not span or not self._has_floor_of_span:
            return of_all_bins
        return decoded(median_codes(codes, span.start, span.stop, encoded(of_all_bins)))

    @cached_property
    def _floor_of_sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The sampled pixels' numbers, and their floors."""
        sample = self.cube.sample()
        return sample[0], self._floor(sample)

    def _current_in_span(self, codes: np.ndarray) -> np.ndarray | np.float32:
        """The share of each pixel's ion current that lies within the span."""
        if not self._spanned:
            return np.float32(1)
        mz = np.exp(self.cube.arrays["column_log_mz"])
        # A profile's bins are as wide as their m/z is high.
        widths = (np.ones(len(mz)) if self.cube.is_centroid else mz).astype(np.float32)
        return share_within(codes, widths, self._spanned.start, self._spanned.stop)

    @cached_property
    def _windows(self) -> PeakWindows:
        panel, columns = self.panel, self.cube.arrays["column_log_mz"]
        lower = self.applied.in_cube(np.log(panel.windows.lower))
        upper = self.applied.in_cube(np.log(panel.windows.upper))
        half = 0.0 if panel.is_centroid else panel.step / 2
        firsts = np.searchsorted(columns, lower - half)
        counts = np.searchsorted(columns, upper + half) - firsts
        starts, peak = starts_of(counts), np.repeat(np.arange(len(firsts)), counts)
        weights = np.ones(len(peak))
        if not panel.is_centroid:
            centres = columns[firsts[peak] + np.arange(len(peak)) - starts[peak]]
            overlap = np.minimum(centres + half, upper[peak]) - np.maximum(
                centres - half, lower[peak]
            )
            weights = overlap / (upper - lower)[peak]
        return PeakWindows(firsts, starts, weights.astype(np.float32))

    @cached_property
    def _floor_under_peaks(self) -> np.ndarray:
        """The noise floor at each peak, as a multiple of a pixel's median."""
        cube = self.cube
        if self._has_floor_of_span:
            pixels, floors = self._floor_of_sample
        else:
            pixels, floors = np.flatnonzero(cube.tic > 0), cube.floor[cube.tic > 0]
        mean_floor = np.sum(floors * cube.tic[pixels]) / max(len(pixels), 1)
        if not mean_floor > 0:
            return np.zeros(len(self.panel.mz), np.float32)
        columns, under = cube.arrays["column_log_mz"], cube.arrays["column_floor"]
        return (np.interp(np.log(self.mz_in_cube), columns, under) / mean_floor).astype(np.float32)


def _peaks_of_mean(
    settings: MaldiSettings, cubes: Sequence[CubeMatrix], lines: Sequence[Calibration]
) -> Peaks:
    """The peaks of the aligned cubes' mean, in which every cube has the same area."""
    ranges = np.array([cube.mass_range for cube in cubes])
    grid = Grid.within(ranges.min(), ranges.max() * (1 + 1e-12), bin_step(settings))
    halves = np.zeros((2, len(grid)))
    sides = np.random.default_rng(0).permutation(len(cubes)) % 2
    for cube, line, lowest, side in zip(cubes, lines, ranges[:, 0], sides, strict=True):
        mean = cube.arrays["mean_intensity"]
        log_mz = np.log(lowest) + (np.arange(len(mean)) + 0.5) * grid.step
        # Beyond a cube's range its usual level goes on, or the step would pass for a peak.
        usual = np.median(mean)
        halves[side] += (
            np.interp(line.in_cube(grid.log_mz), log_mz, mean, usual, usual) / mean.mean()
        )
    half = halves[0] / np.sum(sides == 0) if len(cubes) > 1 else None
    return profile_peaks(
        grid.log_mz, halves.sum(axis=0) / len(cubes), recipe_in_bins(settings), half
    )


def _common_ions(
    settings: MaldiSettings, cubes: Sequence[CubeMatrix], lines: Sequence[Calibration]
) -> Peaks:
    log_mz, shares = [], []
    for cube, line in zip(cubes, lines, strict=True):
        ions, heights = cube.own_peaks
        log_mz.append(line.in_reference(ions))
        shares.append(heights / heights.sum())
    least = max(2, round(_LEAST_SHARE_OF_CUBES * len(cubes))) if len(cubes) > 2 else 1
    tolerance = settings.tolerance_ppm / 1e6
    return recurring_peaks(
        np.concatenate(log_mz), np.concatenate(shares), tolerance, least, len(cubes)
    )
