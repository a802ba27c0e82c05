"""The processing rules in plain SciPy and float64: slow, short, and the self-test's yardstick."""

import numpy as np
from scipy import interpolate, ndimage, signal

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.compute.device import Device, DeviceKind
from gpu_thyro.maldi.processing.bin_loops import decoded
from gpu_thyro.maldi.processing.bins import CpuBins, CudaBins, PeakWindows
from gpu_thyro.maldi.processing.cpu import CpuProfiles
from gpu_thyro.maldi.processing.cuda import CudaProfiles
from gpu_thyro.maldi.processing.scan import Profiles
from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.simulate import Proteome, time_of_flight_axis
from gpu_thyro.maldi.spectra import MAD_TO_SIGMA, Features, Grid, Spectra


def process(mz: np.ndarray, intensity: np.ndarray, recipe: Recipe) -> np.ndarray:
    values = intensity.astype(np.float64)
    smoothing, baseline = recipe.smoothing_half_window_points, recipe.baseline_half_window_points
    for step in recipe.order.split(","):
        if step == "smooth":
            if 0 < 2 * smoothing < len(values):
                values = signal.savgol_filter(values, 2 * smoothing + 1, recipe.smoothing_degree)
            values = np.maximum(values, 0)
        elif baseline:
            values = ndimage.white_tophat(values, 2 * baseline + 1, mode="nearest")
    return values / (np.trapezoid(values, mz) or 1.0)


def peak_points(values: np.ndarray, recipe: Recipe) -> np.ndarray:
    half = recipe.peak_half_window_points
    noise = MAD_TO_SIGMA * float(np.median(np.abs(values - np.median(values))))
    # Each value of `ahead` is the maximum of the `half` padded values that start there.
    ahead = ndimage.maximum_filter1d(np.pad(values, half), half, origin=-(half // 2))
    left, right = ahead[: len(values)], ahead[half + 1 :][: len(values)]
    is_tall = values > np.float64(recipe.signal_to_noise * noise)
    return np.flatnonzero(is_tall & (values > left) & (values >= right))


def averaged_into_bins(mz: np.ndarray, intensity: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean of the line through the points between each two edges, which lie on the axis."""
    areas = interpolate.make_interp_spline(mz, intensity, k=1).antiderivative()(edges)
    return np.diff(areas) / np.diff(edges)


def _binned_pairs(raw: Spectra, device: Device) -> list[tuple[np.ndarray, np.ndarray]]:
    grid = Grid.within(raw.mz[0], raw.mz[-1], step=7e-4)
    recipe = Recipe(smoothing_half_window_points=0, baseline_half_window_points=30)
    on_cpu = CpuBins(raw, grid, recipe)
    if device.kind == "cpu":
        binned = (averaged_into_bins(*row, grid.edges) for row in raw.rows())
        expected = np.concatenate([process(grid.mz, values, recipe) for values in binned])
        return [(on_cpu.spectra().intensity, expected)]
    windows = PeakWindows(np.arange(0, 900, 9), np.arange(0, 303, 3), np.ones(300, np.float32))

    def outputs(chunk: CpuBins | CudaBins, kind: DeviceKind) -> list[np.ndarray]:
        codes, medians = chunk.packed(np.arange(0, len(grid), 2))
        return [decoded(medians), chunk.summed_counts(), windows.read(codes, kind)]

    on_cuda = CudaBins(raw, grid, recipe, current_gpu())
    return list(zip(outputs(on_cuda, "cuda"), outputs(on_cpu, "cpu"), strict=True))


def self_test(device: Device) -> float:
    """Return the largest relative error of the CPU against SciPy, or of CUDA against the CPU."""
    recipe, axis, proteome = Recipe(), time_of_flight_axis(5000), Proteome.random(seed=0)
    counts = proteome.spectra(axis, np.zeros(4), np.random.default_rng(0))
    rows = [(axis, spectrum) for spectrum in counts]
    on_cpu = CpuProfiles(Spectra.from_rows(rows), recipe)
    if device.kind == "cpu":
        expected = np.concatenate([process(*row, recipe) for row in rows])
        points = [peak_points(values, recipe) for _, values in on_cpu.spectra().rows()]
        pairs = [
            (on_cpu.spectra().intensity, expected),
            (on_cpu.peaks().mz, axis[np.hstack(points)]),
        ]
    else:
        features = Features.around(proteome.mz, tolerance=0.002)

        def outputs(chunk: Profiles) -> list[np.ndarray]:
            means = [chunk.sum_onto(grid)[0] for grid in (axis, axis + 0.3)]
            return [chunk.spectra().intensity, chunk.peaks().mz, chunk.features(features), *means]

        on_cuda = CudaProfiles(Spectra.from_rows(rows), recipe, current_gpu())
        pairs = list(zip(outputs(on_cuda), outputs(on_cpu), strict=True))
    pairs += _binned_pairs(Spectra.from_rows(rows), device)
    if any(found.shape != wanted.shape for found, wanted in pairs):
        return np.inf
    return float(np.max([np.abs(found - wanted).max() / wanted.max() for found, wanted in pairs]))
