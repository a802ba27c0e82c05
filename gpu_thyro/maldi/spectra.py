"""The shapes that the MALDI steps pass around: a batch of spectra, m/z features, and m/z bins."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gpu_thyro.compute.ragged import starts_of

# Windows are counted in points, so another spacing means another filter.
MAX_SPACING_RATIO = 2.0
MAD_TO_SIGMA = 1.4826
"""The standard deviation of normal noise, as a multiple of its median absolute deviation."""


def relative_spacing(mz: np.ndarray) -> float:
    """Return the median of m/z step over root m/z, which is constant on a time-of-flight axis."""
    mz = mz[mz > 0]
    return float(np.median(np.diff(mz) / np.sqrt(mz[1:]))) if len(mz) > 1 else np.nan


@dataclass(frozen=True)
class Spectra:
    """Spectra or peak lists of any lengths, stored back to back in flat arrays.

    `spectra[row]` gives one row's m/z values and intensities. `from_rows` builds a batch.

    Parameters
    ----------
    mz : numpy.ndarray of float64
        The m/z values, ascending within each row. An axis that all rows share may be held once.
    intensity : numpy.ndarray of float32
        The intensities of all rows, in arbitrary units.
    starts : numpy.ndarray of int
        The index in `intensity` at which each row begins, followed by the total length.
    """

    mz: np.ndarray
    intensity: np.ndarray
    starts: np.ndarray

    @classmethod
    def from_rows(cls, rows: Sequence[tuple[np.ndarray, np.ndarray]]) -> Self:
        axes = [np.asarray(mz, np.float64) for mz, _ in rows]
        if all(np.array_equal(axis, axes[0]) for axis in axes[1:]):
            axes = axes[:1]
        return cls(
            np.concatenate([np.empty(0), *axes]),
            np.concatenate([np.empty(0), *(values for _, values in rows)], dtype=np.float32),
            starts_of([len(values) for _, values in rows]),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], name: str) -> Self:
        return cls(arrays[f"{name}_mz"], arrays[f"{name}_intensity"], arrays[f"{name}_starts"])

    def to_arrays(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}_{part}": array for part, array in vars(self).items()}

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        span = slice(self.starts[row], self.starts[row + 1])
        return self.mz[span] if self.has_own_axes else self.mz, self.intensity[span]

    def between(self, first: int, last: int) -> Self:
        """Return the rows from `first` up to but not including `last`, without copying values."""
        starts = self.starts[first : last + 1]
        span = slice(starts[0], starts[-1])
        mz = self.mz[span] if self.has_own_axes else self.mz
        return type(self)(mz, self.intensity[span], starts - starts[0])

    def rows(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [self[row] for row in range(len(self))]

    @property
    def has_own_axes(self) -> bool:
        return len(self.mz) == len(self.intensity)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def mz_starts(self) -> np.ndarray:
        """Where each row's axis begins in `mz`."""
        return self.starts[:-1] if self.has_own_axes else np.zeros(len(self), np.int64)

    @property
    def row_of_point(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def mz_of_point(self) -> np.ndarray:
        return self.mz if self.has_own_axes else np.tile(self.mz, len(self))

    @property
    def repeats_an_mz(self) -> bool:
        """Whether some row has two points at one m/z value."""
        return not np.isin(np.flatnonzero(np.diff(self.mz) == 0) + 1, self.starts).all()

    def with_equal_mz_summed(self) -> Self:
        """Each row with one point for each of its m/z values, holding their sum."""
        mz, rows = self.mz_of_point, self.row_of_point
        is_first = (np.diff(mz, prepend=np.nan) != 0) | (np.diff(rows, prepend=-1) != 0)
        sums = np.bincount(np.cumsum(is_first) - 1, self.intensity)
        return type(self)(
            mz[is_first], sums, starts_of(np.bincount(rows[is_first], minlength=len(self)))
        )

    def all_on(self, axis: np.ndarray) -> bool:
        return bool((self.lengths == len(axis)).all()) and np.array_equal(self.mz, axis)


@dataclass(frozen=True)
class Features:
    """Frozen m/z features. Each claims the peaks from `lower` up to, but not at, `upper`."""

    mz: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def around(cls, mz: np.ndarray, tolerance: float) -> Self:
        """Make windows of relative `tolerance` around `mz`. Overlaps are cut at the midpoint."""
        borders = np.concatenate([[-np.inf], (mz[:-1] + mz[1:]) / 2, [np.inf]])
        return cls(
            mz,
            np.maximum(mz * (1 - tolerance), borders[:-1]),
            np.minimum(mz * (1 + tolerance), borders[1:]),
        )

    @classmethod
    def around_logs(cls, log_mz: np.ndarray, tolerance: float) -> Self:
        """The same, with the tolerance and the midpoints measured in log m/z."""
        borders = np.concatenate([[-np.inf], (log_mz[:-1] + log_mz[1:]) / 2, [np.inf]])
        lower = np.maximum(log_mz - tolerance, borders[:-1])
        upper = np.minimum(log_mz + tolerance, borders[1:])
        return cls(np.exp(log_mz), np.exp(lower), np.exp(upper))

    def __len__(self) -> int:
        return len(self.mz)

    def by_name(self, values: np.ndarray) -> dict[str, float]:
        """One value for each feature, leaving out those that are NaN."""
        pairs = zip(self.mz, values.tolist(), strict=True)
        return {f"m/z {mz:.4f}": value for mz, value in pairs if not math.isnan(value)}

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(self.mz[chosen], self.lower[chosen], self.upper[chosen])


@dataclass(frozen=True)
class Grid:
    """Bins that are evenly spaced in log m/z, so that an error in ppm is a shift.

    Bin number k begins at exp(k * step) whichever cube it is in.
    """

    first: int
    count: int
    step: float

    @classmethod
    def within(cls, lowest: float, highest: float, step: float) -> Self:
        first = math.ceil(math.log(lowest) / step)
        return cls(first, max(0, math.floor(math.log(highest) / step) - first), step)

    def __len__(self) -> int:
        return self.count

    @cached_property
    def edges(self) -> np.ndarray:
        return np.exp((self.first + np.arange(self.count + 1)) * self.step)

    @cached_property
    def log_mz(self) -> np.ndarray:
        return (self.first + 0.5 + np.arange(self.count)) * self.step

    @cached_property
    def mz(self) -> np.ndarray:
        return np.exp(self.log_mz)
