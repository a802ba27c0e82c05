"""Recalibration: a straight line in log m/z from a reference's peaks to a cube's.

The line is found from peak lists, so it costs the same at any resolving power, and serves profiles
and centroids alike. Nothing is resampled: a model's peaks are read at the moved positions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.maldi.auto.peaks import greatest, nearest, recurring_peaks
from gpu_thyro.maldi.auto.sampling import evenly_chosen

_CUBE_LANDMARKS, _REFERENCE_LANDMARKS = 60, 200
_MOST_SHIFT, _MOST_WIDTHS = 6000e-6, 20
_LEAST_MATCHED, _LEAST_SHARE, _TIMES_CHANCE = 3, 0.25, 2.5
_REFERENCE_CUBES, _SEEDS_TRIED, _ROUNDS, _LEAST_SHARE_OF_CUBES = 64, 3, 2, 0.15

PeakList = tuple[np.ndarray, np.ndarray]
"""Ascending log m/z, and heights."""


@dataclass(frozen=True)
class Calibration:
    """A cube's relative mass error: `shift` at `centre`, and `tilt` for each unit of log m/z."""

    centre: float
    shift: float = 0.0
    tilt: float = 0.0
    match: float = 0.0
    """The share of the cube's tallest peaks that the best line puts on the reference's."""
    is_trusted: bool = False
    """Whether the match is far better than chance. If it is not, the line is left at zero."""
    residual: float = np.nan
    """The median distance that is left between matched peaks."""

    def in_cube(self, log_mz: np.ndarray) -> np.ndarray:
        return log_mz + self.shift + self.tilt * (log_mz - self.centre)

    def in_reference(self, log_mz: np.ndarray) -> np.ndarray:
        return self.centre + (log_mz - self.centre - self.shift) / (1 + self.tilt)

    def unapplied(self) -> Self:
        return replace(self, shift=0.0, tilt=0.0)


@dataclass(frozen=True)
class Reference:
    """The tall peaks that training cubes share, at the masses of their median calibration."""

    log_mz: np.ndarray
    width: float

    @classmethod
    def learn(cls, peak_lists: Sequence[PeakList], width: float) -> Self:
        """Start from the cube that most others match, and then align all to their consensus."""
        lists = [_tallest(peak_lists[i]) for i in evenly_chosen(len(peak_lists), _REFERENCE_CUBES)]
        richest = np.argsort([-len(log_mz) for log_mz, _ in lists], kind="stable")
        tried = richest[evenly_chosen((len(lists) + 1) // 2, _SEEDS_TRIED)]
        seeds = (cls(lists[number][0], width) for number in tried)
        lines = max(
            ([seed.calibration(peaks) for peaks in lists] for seed in seeds),
            key=lambda lines: sum(line.match for line in lines if line.is_trusted),
        )
        reference = cls._consensus(lists, lines, width)
        for _ in range(_ROUNDS - 1):
            reference = cls._consensus(lists, list(map(reference.calibration, lists)), width)
        return reference

    @classmethod
    def _consensus(
        cls, lists: Sequence[PeakList], lines: Sequence[Calibration], width: float
    ) -> Self:
        trusted = [(line.shift, line.tilt) for line in lines if line.is_trusted] or [(0.0, 0.0)]
        usual = Calibration(lines[0].centre, *np.median(trusted, axis=0))
        moved = [
            usual.in_cube(line.in_reference(log_mz)) if line.is_trusted else log_mz
            for (log_mz, _), line in zip(lists, lines, strict=True)
        ]
        pooled = np.concatenate(moved)
        found = recurring_peaks(pooled, np.ones(len(pooled)), width / 2, 1, len(lists))
        least = max(min(2, len(lists) - 1), _LEAST_SHARE_OF_CUBES * len(lists))
        chosen = greatest(found.support, _REFERENCE_LANDMARKS)
        return cls(found.log_mz[chosen[found.support[chosen] >= least]], width)

    def calibration(self, peaks: PeakList) -> Calibration:
        """The line that puts most of the cube's tallest peaks on the reference's."""
        if not len(self.log_mz):
            return Calibration(0.0)
        lowest, highest = self.log_mz[[0, -1]]
        centre, half_span = (lowest + highest) / 2, max((highest - lowest) / 2, self.width)
        reach = max(min(_MOST_SHIFT, _MOST_WIDTHS * self.width), self.width)
        is_inside = np.abs(peaks[0] - centre) <= half_span + reach
        observed, _ = _tallest((peaks[0][is_inside], peaks[1][is_inside]))
        if len(observed) < _LEAST_MATCHED:
            return Calibration(centre)
        places = (self.log_mz - centre) / half_span
        shift, tilt, chance = _best_line(observed, self.log_mz, places, reach, self.width / 4)
        line = Calibration(centre, shift, tilt / half_span)
        moved = line.in_reference(observed)
        distances = np.abs(moved - self.log_mz[nearest(self.log_mz, moved)])
        matched = distances[distances <= self.width / 3]
        share = len(matched) / min(len(observed), len(self.log_mz))
        if len(matched) < max(_LEAST_MATCHED, _TIMES_CHANCE * chance) or share < _LEAST_SHARE:
            return Calibration(centre, match=share)
        return replace(line, match=min(share, 1), is_trusted=True, residual=np.median(matched))


def _tallest(peaks: PeakList) -> PeakList:
    chosen = greatest(peaks[1], _CUBE_LANDMARKS)
    return peaks[0][chosen], peaks[1][chosen]


@compiled
def _best_line(
    observed: np.ndarray, reference: np.ndarray, places: np.ndarray, reach: float, step: float
) -> tuple[float, float, float]:
    """Return the shift, the tilt at the ends, and how many peaks a line matches by chance.

    Every pair of peaks within reach votes for the lines through it. The winner is then refined by
    least squares, in which a pair counts for less the further it lies from the line.
    """
    offsets, where = np.empty(len(observed) * len(reference)), np.empty(len(observed) * len(places))
    pairs = 0
    for peak in observed:
        for landmark in range(len(reference)):
            if abs(peak - reference[landmark]) <= 1.5 * reach:
                offsets[pairs], where[pairs] = peak - reference[landmark], places[landmark]
                pairs += 1
    shifts = int(reach / step)
    tilts = shifts // 2
    votes = np.zeros((2 * tilts + 1, 2 * shifts + 1))
    for row in range(len(votes)):
        for pair in range(pairs):
            at = offsets[pair] / step - (row - tilts) * where[pair] + shifts
            for column in range(max(int(at) - 1, 0), min(int(at) + 3, 2 * shifts + 1)):
                votes[row, column] += max(0.0, 1 - ((column - at) / 2) ** 2)
    best, shift, tilt = -1.0, 0.0, 0.0
    for row in range(len(votes)):
        for column in range(votes.shape[1]):
            # Among lines that are about as good, such as one isotope off, the least is likeliest.
            size = (abs(column - shifts) + 2 * abs(row - tilts)) / shifts
            if votes[row, column] * (1 - 0.1 * size) > best:
                best = votes[row, column] * (1 - 0.1 * size)
                shift, tilt = (column - shifts) * step, (row - tilts) * step

    for spread in (step, step, 0.6 * step, 0.6 * step):
        # The start values keep a line through a few close peaks from tilting wildly.
        total, first, second, moment, cross = 1e-9, 0.0, 0.05, 1e-9 * shift, 0.0
        for pair in range(pairs):
            weight = np.exp(-0.5 * ((offsets[pair] - shift - tilt * where[pair]) / spread) ** 2)
            total, first = total + weight, first + weight * where[pair]
            second, moment = second + weight * where[pair] ** 2, moment + weight * offsets[pair]
            cross += weight * where[pair] * offsets[pair]
        tilt = (total * cross - first * moment) / (total * second - first**2)
        shift = (moment - tilt * first) / total
    return shift, tilt, np.median(votes)
