"""Spectra already in the device's memory, to peaks: our loops and kernels beside plain array code.

The plain version is written once, for NumPy with SciPy and for CuPy with cupyx.
"""

from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.cubes import POINTS
from benchmarks.race import devices, race, timed
from gpu_thyro.compute.cuda import DeviceArray, current_gpu
from gpu_thyro.maldi import Recipe, Spectra
from gpu_thyro.maldi.processing.cpu import CpuProfiles
from gpu_thyro.maldi.processing.cuda import CudaProfiles
from gpu_thyro.maldi.processing.savitzky_golay import smoothing_weights
from gpu_thyro.maldi.simulate import Proteome, time_of_flight_axis
from gpu_thyro.maldi.spectra import MAD_TO_SIGMA

ROWS, GPU_PASSES, RECIPE = 559, 20, Recipe()
# The plain version smooths a spectrum's ends more simply, and rounds in another order.
_TOLERANCE = 2e-3


def plain(xp: Any, ndimage: Any, values: Any, passes: int) -> float:
    half, reach = RECIPE.smoothing_half_window_points, RECIPE.peak_half_window_points
    weights = xp.asarray(smoothing_weights(half, RECIPE.smoothing_degree)[half])
    window = 2 * RECIPE.baseline_half_window_points + 1
    for _ in range(passes):
        smooth = xp.maximum(ndimage.correlate1d(values, weights, axis=1, mode="nearest"), 0)
        floor = ndimage.minimum_filter1d(smooth, window, axis=1, mode="nearest")
        spectra = smooth - ndimage.maximum_filter1d(floor, window, axis=1, mode="nearest")
        spectra /= spectra.sum(axis=1, keepdims=True)
        centre = xp.median(spectra, axis=1, keepdims=True)
        noise = MAD_TO_SIGMA * xp.median(xp.abs(spectra - centre), axis=1, keepdims=True)
        is_top = spectra == ndimage.maximum_filter1d(spectra, 2 * reach + 1, axis=1)
        found = int((is_top & (spectra > RECIPE.signal_to_noise * noise)).sum())
    return found


def on_cpu(raw: Spectra) -> float:
    return len(CpuProfiles(Spectra(raw.mz, raw.intensity.copy(), raw.starts), RECIPE).peaks().mz)


def on_cuda(raw: Spectra, resident: DeviceArray) -> float:
    """Smoothing comes first, and leaves its input as it was."""
    for _ in range(GPU_PASSES):
        peaks = CudaProfiles(raw, RECIPE, current_gpu(), uploaded=resident).peaks()
    return len(peaks.mz)


def main() -> None:
    axis, rng = time_of_flight_axis(POINTS, 3000, 25_000), np.random.default_rng(0)
    values = Proteome.random(seed=0, peaks=150).spectra(axis, np.zeros(ROWS), rng)
    raw = Spectra.from_rows([(axis, own) for own in values])
    contenders = {
        "Plain NumPy and SciPy, 1 core": timed(
            ROWS, plain, np, import_module("scipy.ndimage"), values, 1
        ),
        "gpu_thyro's loops, 1 core": timed(ROWS, on_cpu, raw),
    }
    if card := devices().get("cuda"):
        resident, libraries = current_gpu().upload(raw.intensity), ("cupy", "cupyx.scipy.ndimage")
        rows, items = resident.reshape(values.shape), ROWS * GPU_PASSES
        contenders[f"Plain CuPy, {card}"] = timed(
            items, plain, *map(import_module, libraries), rows, GPU_PASSES
        )
        contenders[f"gpu_thyro's kernels, {card}"] = timed(items, on_cuda, raw, resident)
    print(f"One chunk of {ROWS} simulated spectra of {POINTS:,} points. Found: peaks.")
    race(contenders, "spectra", _TOLERANCE)


if __name__ == "__main__":
    main()
