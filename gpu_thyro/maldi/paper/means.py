"""A cube's mean spectrum, added up chunk by chunk."""

from typing import cast

import numpy as np
from scipy.ndimage import maximum_filter1d

from gpu_thyro.maldi.processing.scan import Processed, Profiles
from gpu_thyro.maldi.spectra import Spectra

_CELLS_PER_TOLERANCE = 8
_LOWEST_MZ, _HIGHEST_MZ = 1.0, 1e7


class ProfileMean:
    """The mean of profile spectra, on the first usable pixel's m/z axis.

    A spectrum counts only at the points that it covers. Each segment is summed separately, so that
    sharing the segments among workers changes no rounding.
    """

    def __init__(self, axis: np.ndarray) -> None:
        self._axis = axis
        self.segments: list[np.ndarray] = []

    def part(self, chunk: Processed) -> np.ndarray:
        return cast(Profiles, chunk).sum_onto(self._axis)

    def add(self, part: np.ndarray, *, begins_segment: bool) -> None:
        if begins_segment:
            self.segments.append(part)
        else:
            self.segments[-1] += part

    def result(self, usable_pixels: int) -> Spectra:
        sums, reaching = sum(self.segments, np.zeros((2, len(self._axis))))
        return Spectra.from_rows([(self._axis, sums / np.maximum(reaching, 1))])


class CentroidMean:
    """The mean of centroid spectra, which cannot be interpolated.

    If the spectra share one axis, each m/z is averaged. Otherwise their peaks are summed in narrow
    cells, and each cell goes to the nearest local maximum.
    """

    def __init__(self, axis: np.ndarray, tolerance: float) -> None:
        self._axis, self._on_axis = axis, np.zeros(len(axis))
        self._cell_width = tolerance / _CELLS_PER_TOLERANCE
        # Pages of zeros cost no memory until a peak lands in them.
        self._cells = np.zeros((2, int(np.log(_HIGHEST_MZ / _LOWEST_MZ) / self._cell_width) + 1))

    def part(self, chunk: Processed) -> Spectra:
        return chunk.spectra()

    def add(self, part: Spectra, *, begins_segment: bool) -> None:
        if all(np.array_equal(mz, self._axis) for mz, values in part.rows() if values.any()):
            for _, values in part.rows():
                if values.any():
                    self._on_axis += values
        else:
            self._add_to_cells(part.mz_of_point, part.intensity.astype(np.float64))

    def result(self, usable_pixels: int) -> Spectra:
        if not self._cells[0].any():
            return Spectra.from_rows([(self._axis, self._on_axis / max(usable_pixels, 1))])
        self._add_to_cells(self._axis, self._on_axis)
        cells = np.flatnonzero(self._cells[0])
        sums, moments = self._cells[:, cells]
        # Long empty stretches are shortened, so that the filter's cost follows the data.
        reach = _CELLS_PER_TOLERANCE // 2
        places = np.cumsum(np.minimum(np.diff(cells, prepend=cells[0]), 2 * reach + 1))
        dense = np.zeros(places[-1] + 1)
        dense[places] = sums
        summits = cells[maximum_filter1d(dense, 2 * reach + 1, mode="constant")[places] == sums]
        # Summits within reach of each other are equally high, and are one peak.
        summits = summits[np.diff(summits, prepend=-2 * reach) > reach]
        nearest = np.searchsorted((summits[:-1] + summits[1:]) / 2, cells)
        totals = np.bincount(nearest, sums)
        return Spectra.from_rows([(np.bincount(nearest, moments) / totals, totals / usable_pixels)])

    def _add_to_cells(self, mz: np.ndarray, intensity: np.ndarray) -> None:
        position = np.log(np.clip(mz, _LOWEST_MZ, _HIGHEST_MZ) / _LOWEST_MZ)
        cells = (position / self._cell_width).astype(np.int64)
        np.add.at(self._cells[0], cells, intensity)
        np.add.at(self._cells[1], cells, intensity * mz)
