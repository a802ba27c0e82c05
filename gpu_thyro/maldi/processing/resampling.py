"""The CPU's loops that read processed spectra at other m/z values: means and features."""

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.maldi.spectra import Features, Spectra


def read_features(
    spectra: Spectra, peaks: Spectra, features: Features, *, interpolate: bool
) -> np.ndarray:
    """Return rows by features: the tallest peak in a feature's window, or else the spectrum there.

    Centroids have nothing between their peaks, so without `interpolate` an absent peak is zero.
    """
    shape = len(spectra), len(features)
    matrix = interpolate_at(spectra, features.mz) if interpolate else np.zeros(shape)
    _claim_peaks(
        peaks.mz_of_point, peaks.intensity, peaks.starts, features.lower, features.upper, matrix
    )
    return matrix


def interpolate_at(spectra: Spectra, mz: np.ndarray) -> np.ndarray:
    """Return each spectrum linearly interpolated at `mz`, with zero beyond its axis."""
    matrix = np.zeros((len(spectra), len(mz)))
    _interpolate_rows(spectra.intensity, spectra.starts, spectra.mz, spectra.mz_starts, mz, matrix)
    return matrix


def sum_onto(spectra: Spectra, usable: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return the usable spectra's sum at each point of `axis`, stacked on how many cover it."""
    totals = np.zeros((2, len(axis)))
    if spectra.all_on(axis):
        _sum_aligned(spectra.intensity.reshape(len(spectra), len(axis)), totals[0])
        totals[1] = usable.sum()
    else:
        _sum_interpolated(
            spectra.intensity, spectra.starts, spectra.mz, spectra.mz_starts, usable, axis, totals
        )
    return totals


def sum_within(spectra: Spectra, windows: Features) -> np.ndarray:
    """Return rows by windows: the sum of the centroids in each. No two windows may overlap."""
    matrix = np.zeros((len(spectra), len(windows)), np.float32)
    rows = spectra.intensity, spectra.starts, spectra.mz, spectra.mz_starts
    _sum_within(*rows, windows.lower, windows.upper, matrix)
    return matrix


@compiled
def _sum_within(
    values: np.ndarray,
    starts: np.ndarray,
    mz: np.ndarray,
    mz_starts: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    matrix: np.ndarray,
) -> None:
    for row in range(len(matrix)):
        heights, row_mz, column = values[starts[row] : starts[row + 1]], mz[mz_starts[row] :], 0
        for i in range(len(heights)):
            while column < len(upper) and row_mz[i] >= upper[column]:
                column += 1
            if column < len(upper) and row_mz[i] >= lower[column]:
                matrix[row, column] += heights[i]


@compiled
def _between(values: np.ndarray, mz: np.ndarray, right: int, target: float) -> float:
    """Interpolate linearly at `target`, where `right` is the first point at or above it."""
    if mz[right] == target:
        return float(values[right])
    low, high = np.float64(values[right - 1]), np.float64(values[right])
    return low + (high - low) * ((target - mz[right - 1]) / (mz[right] - mz[right - 1]))


@compiled
def _first_at_or_above(ascending: np.ndarray, target: float) -> int:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < target:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def _interpolate_rows(
    values: np.ndarray,
    starts: np.ndarray,
    mz: np.ndarray,
    mz_starts: np.ndarray,
    targets: np.ndarray,
    matrix: np.ndarray,
) -> None:
    for row in range(len(matrix)):
        spectrum = values[starts[row] : starts[row + 1]]
        axis = mz[mz_starts[row] : mz_starts[row] + len(spectrum)]
        for column, target in enumerate(targets):
            if len(axis) and axis[0] <= target <= axis[-1]:
                right = _first_at_or_above(axis, target)
                matrix[row, column] = _between(spectrum, axis, right, target)


@compiled
def _claim_peaks(
    peak_mz: np.ndarray,
    heights: np.ndarray,
    starts: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    matrix: np.ndarray,
) -> None:
    for row in range(len(matrix)):
        row_mz = peak_mz[starts[row] : starts[row + 1]]
        for column in range(len(lower)):
            peak, tallest = _first_at_or_above(row_mz, lower[column]), 0.0
            while peak < len(row_mz) and row_mz[peak] < upper[column]:
                tallest = max(tallest, heights[starts[row] + peak])
                peak += 1
            if tallest:
                matrix[row, column] = tallest


@compiled
def _sum_aligned(rows: np.ndarray, total: np.ndarray) -> None:
    """Rows are added in order, but four in one pass over the total."""
    whole = len(rows) // 4 * 4
    for row in range(0, whole, 4):
        first, second, third, fourth = rows[row], rows[row + 1], rows[row + 2], rows[row + 3]
        for i in range(len(total)):
            total[i] = total[i] + first[i] + second[i] + third[i] + fourth[i]
    for row in range(whole, len(rows)):
        spectrum = rows[row]
        for i in range(len(total)):
            total[i] += spectrum[i]


@compiled
def _sum_interpolated(
    values: np.ndarray,
    starts: np.ndarray,
    mz: np.ndarray,
    mz_starts: np.ndarray,
    usable: np.ndarray,
    axis: np.ndarray,
    totals: np.ndarray,
) -> None:
    for row in range(len(usable)):
        if not usable[row]:
            continue
        spectrum = values[starts[row] : starts[row + 1]]
        row_mz = mz[mz_starts[row] : mz_starts[row] + len(spectrum)]
        right = 0
        for point, target in enumerate(axis):
            if row_mz[0] <= target <= row_mz[-1]:
                while row_mz[right] < target:
                    right += 1
                totals[0, point] += _between(spectrum, row_mz, right, target)
                totals[1, point] += 1
