"""Every CUDA kernel against the CPU path, through the product's launch code."""

from pathlib import Path

import numpy as np
import pytest

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.maldi.processing import bins, cuda
from gpu_thyro.maldi.processing.bin_loops import decoded, encoded
from gpu_thyro.maldi.processing.bins import CpuBins, CudaBins, PeakWindows
from gpu_thyro.maldi.processing.cpu import CpuProfiles
from gpu_thyro.maldi.processing.cuda import CudaProfiles, LaunchShape
from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.simulate import Proteome, time_of_flight_axis
from gpu_thyro.maldi.spectra import Features, Grid, Spectra
from tests.cuda_on_host.card import ORDERS, HostCard
from tests.cuda_on_host.compilers import assert_clean_under_sanitizer, kernel_names

# Short spectra then cross several tiles, and a block has an odd number of warps.
SMALL = LaunchShape(threads=96, tile_points=128)
NARROW = Recipe(
    smoothing_half_window_points=3, baseline_half_window_points=15, peak_half_window_points=4
)
UNPROCESSED = Recipe(
    smoothing_half_window_points=0,
    baseline_half_window_points=0,
    peak_half_window_points=1,
    signal_to_noise=0.5,
)
WIDEST = Recipe(
    smoothing_half_window_points=200, baseline_half_window_points=2000, peak_half_window_points=2000
)
FEATURES = Features.around(np.linspace(2900, 15100, 130), tolerance=0.004)


def awkward_rows():
    rng = np.random.default_rng(0)
    lengths = (0, 1, 2, 6, 7, 21, 127, 128, 129, 400)
    rows = [rng.gamma(2, 50, length) - 20 for length in lengths]
    rows += [np.zeros(50), np.full(50, 7.3), rng.integers(0, 3, 300), rng.random(301) > 0.9]
    rows += [np.r_[rng.random(40), bad, rng.random(40)] for bad in (np.nan, np.inf, -np.inf)]
    rows += [np.arange(200) % 2, -rng.random(60)]
    return [(np.sort(rng.uniform(3000, 15000, len(row))), row) for row in rows]


def simulated_rows(points, pixels=3):
    axis = time_of_flight_axis(points)
    spectra = Proteome.random(0).spectra(axis, np.zeros(pixels), np.random.default_rng(0))
    spectra[1] = 0
    return [(axis, spectrum) for spectrum in spectra]


def assert_devices_agree(rows, recipe, gpu, shape, dtype=np.float32):
    def raw():
        spectra = Spectra.from_rows(rows)
        return Spectra(spectra.mz, spectra.intensity.astype(dtype), spectra.starts)

    on_cuda, on_cpu = CudaProfiles(raw(), recipe, gpu, shape), CpuProfiles(raw(), recipe)
    np.testing.assert_allclose(on_cuda.tic, on_cpu.tic, rtol=1e-13)
    np.testing.assert_array_equal(on_cuda.spectra().intensity, on_cpu.spectra().intensity)
    for part in ("starts", "mz", "intensity"):
        np.testing.assert_array_equal(getattr(on_cuda.peaks(), part), getattr(on_cpu.peaks(), part))
    np.testing.assert_array_equal(on_cuda.features(FEATURES), on_cpu.features(FEATURES))
    for axis in (rows[-1][0], FEATURES.mz):
        np.testing.assert_array_equal(on_cuda.sum_onto(axis), on_cpu.sum_onto(axis))


def assert_bins_agree(rows, recipe, gpu, shape, step=0.01, dtype=np.float32):
    def raw():
        spectra = Spectra.from_rows(rows)
        return Spectra(spectra.mz, spectra.intensity.astype(dtype), spectra.starts)

    grid = Grid.within(2900, 15100, step)
    on_cuda, on_cpu = CudaBins(raw(), grid, recipe, gpu, shape), CpuBins(raw(), grid, recipe)
    np.testing.assert_allclose(on_cuda.tic, on_cpu.tic, rtol=1e-13)
    np.testing.assert_array_equal(on_cuda.summed_counts(), on_cpu.summed_counts())
    for columns in (np.arange(1, len(grid), 3), np.arange(len(grid))):
        codes, medians = on_cpu.packed(columns)
        np.testing.assert_equal(on_cuda.packed(columns), (codes, medians))
    np.testing.assert_array_equal(medians, np.sort(codes)[:, len(grid) // 2])
    # The second peak has no columns, and the last ends with them.
    firsts, starts = np.array([0, 5, 5, len(grid) - 2]), np.array([0, 3, 3, 7, 9])
    windows = PeakWindows(firsts, starts, np.linspace(0.1, 1, 9, dtype=np.float32))
    matrix = windows.read(codes, "cpu")
    np.testing.assert_array_equal(windows.read(codes, "cuda"), matrix)
    np.testing.assert_allclose(matrix[:, 2], decoded(codes[:, 5:9]) @ windows.weights[3:7], 1e-6)


@pytest.mark.parametrize("recipe", [NARROW, UNPROCESSED], ids=["narrow", "unprocessed"])
def test_bins_of_ragged_flat_tied_and_invalid_rows(gpu, recipe):
    assert_bins_agree(awkward_rows(), recipe, gpu, SMALL)


def test_bins_that_are_finer_than_the_points_in_the_products_launch_shape(gpu):
    assert_bins_agree(simulated_rows(500), NARROW, gpu, LaunchShape(), 7e-4, np.int32)


def test_a_code_is_right_to_a_fifth_of_a_percent_at_any_size():
    values = np.r_[0, np.geomspace(1e-30, 1e30, 10_000)].astype(np.float32)
    np.testing.assert_allclose(decoded(encoded(values)), values, rtol=0.002)


@pytest.mark.parametrize(
    "recipe",
    [Recipe(), NARROW, NARROW.model_copy(update={"order": "baseline,smooth"}), UNPROCESSED],
    ids=["default", "narrow", "baseline-first", "unprocessed"],
)
def test_ragged_flat_tied_and_invalid_rows(gpu, recipe):
    assert_devices_agree(awkward_rows(), recipe, gpu, SMALL)


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int16, np.int32, np.int64])
def test_every_number_type(gpu, dtype):
    assert_devices_agree(simulated_rows(500), NARROW, gpu, SMALL, dtype)


def test_full_length_spectra_in_the_products_launch_shape(gpu):
    assert_devices_agree(simulated_rows(30_000), Recipe(), gpu, LaunchShape())


def test_the_widest_windows_fit_in_shared_memory(gpu):
    assert_devices_agree(simulated_rows(4500), WIDEST, gpu, LaunchShape())


def test_a_chunk_with_no_points(gpu):
    assert_devices_agree([(np.empty(0), np.empty(0))] * 2, Recipe(), gpu, SMALL)


def test_these_tests_launch_every_kernel(host_card):
    assert_devices_agree(simulated_rows(300), NARROW, current_gpu(), SMALL)
    assert_bins_agree(simulated_rows(300), NARROW, current_gpu(), SMALL)
    sources = "".join(map(Path.read_text, (cuda.SOURCE, cuda.RESAMPLING_SOURCE, bins.SOURCE)))
    assert set(host_card.launched) == set(kernel_names(sources))


def in_every_order(sanitize=False):
    for order in ORDERS:
        with HostCard(order, sanitize=sanitize).installed():
            assert_devices_agree(awkward_rows(), NARROW, current_gpu(), SMALL)
            assert_devices_agree(simulated_rows(300), UNPROCESSED, current_gpu(), SMALL)
            assert_bins_agree(awkward_rows(), NARROW, current_gpu(), SMALL)


def test_no_kernel_reaches_outside_its_memory():
    assert_clean_under_sanitizer(__name__)
