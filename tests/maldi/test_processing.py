"""The CPU path against hand-worked numbers and plain SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from gpu_thyro.compute.device import Device
from gpu_thyro.maldi import reference
from gpu_thyro.maldi.processing.bin_loops import median_codes
from gpu_thyro.maldi.processing.cpu import Centroids, CpuProfiles, profile_peaks
from gpu_thyro.maldi.processing.median import median
from gpu_thyro.maldi.processing.resampling import read_features
from gpu_thyro.maldi.processing.top_hat import top_hat, top_hat_scratch
from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.spectra import Features, Spectra

recipes = st.builds(
    Recipe,
    order=st.sampled_from(["smooth,baseline", "baseline,smooth"]),
    smoothing_half_window_points=st.sampled_from([0, 3, 4, 10, 30]),
    smoothing_degree=st.integers(0, 4),
    baseline_half_window_points=st.sampled_from([0, 8, 31, 32, 100, 700]),
    peak_half_window_points=st.integers(1, 70),
    signal_to_noise=st.sampled_from([0.0, 1.0, 3.0]),
)


def one(values, mz=None):
    return Spectra.from_rows([(np.arange(len(values)) if mz is None else mz, np.array(values))])


@settings(max_examples=500)
@given(
    arrays(
        np.float32,
        st.integers(1, 300),
        elements=st.floats(0, 2.0**100, width=32) | st.sampled_from([0.0, 1.0, 2.0]),
    )
)
def test_median_is_exact(values):
    assert median(values) == np.median(values)


@pytest.mark.parametrize("length", [29_999, 30_000])
def test_median_is_exact_on_long_spectra_of_any_shape(length):
    rng = np.random.default_rng(length)
    smooth = rng.gamma(2, 1, length)
    shapes = smooth, np.sort(smooth), np.round(smooth), smooth**20, 1 + smooth * 1e-6
    for values in (*shapes, smooth * (rng.random(length) < 0.5), np.arange(length) % 2):
        assert median(values.astype(np.float32)) == np.median(values.astype(np.float32))


@given(arrays(np.uint16, (3, 12)), st.integers(0, 4), st.integers(5, 12), arrays(np.uint16, 3))
def test_the_median_code_is_exact_whatever_the_hint(codes, first, end, hints):
    expected = np.sort(codes[:, first:end])[:, (end - first) // 2]
    np.testing.assert_array_equal(median_codes(codes, first, end, hints), expected)


@given(recipes, st.integers(0, 2**31), st.integers(100, 5000))
def test_processing_matches_scipy(recipe, seed, points):
    rng = np.random.default_rng(seed)
    mz = 1000 + np.cumsum(rng.uniform(0.1, 1, points))
    values = rng.gamma(0.3, 100, points).astype(np.float32) - 5
    expected = reference.process(mz, values, recipe)
    found = CpuProfiles(one(values, mz), recipe).spectra().intensity
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * expected.max())


@given(
    recipes, arrays(np.float32, st.integers(1, 200), elements=st.integers(0, 6), fill=st.nothing())
)
def test_peaks_match_scipy_among_ties(recipe, values):
    found = profile_peaks(one(values), recipe).mz
    np.testing.assert_array_equal(found, reference.peak_points(values, recipe))


@given(st.integers(1, 700), st.integers(1, 300), st.integers(0, 2**31))
def test_tophat_is_exactly_scipys_at_any_length_and_window(points, half, seed):
    values = np.random.default_rng(seed).normal(size=points).cumsum().astype(np.float32)
    found, scratch = np.empty_like(values), top_hat_scratch(points, half)
    scratch[:] = np.nan
    top_hat(values, found, half, scratch)
    opened = ndimage.grey_opening(values, 2 * half + 1, mode="nearest")
    np.testing.assert_array_equal(found, values - opened)


def test_ends_can_be_peaks_and_the_leftmost_of_equals_wins():
    values = [5, 0, 0, 0, 3, 3, 0, 0, 0, 0, 0, 0, 4]
    peaks = profile_peaks(one(values), Recipe(peak_half_window_points=2))
    assert (peaks.mz.tolist(), peaks.intensity.tolist()) == ([0, 4, 12], [5, 3, 4])


def test_tophat_and_the_trapezoid_divisor():
    recipe = Recipe(smoothing_half_window_points=0, baseline_half_window_points=1)
    processed = CpuProfiles(one([2, 2, 6, 2, 3, 3, 3], mz=[0, 1, 2, 5, 6, 7, 8]), recipe)
    assert processed.tic.tolist() == [8]
    assert processed.spectra().intensity.tolist() == [0, 0, 0.5, 0, 0, 0, 0]


def test_unusable_pixels_become_zeros_with_no_peaks():
    rows = [[], [0] * 40, [3.7] * 40, [1, np.nan, 2], [1, np.inf, 2], [0, 9, 0, 0]]
    processed = CpuProfiles(Spectra.from_rows([one(row)[0] for row in rows]), Recipe())
    np.testing.assert_array_equal(processed.tic, [0, 0, 0, np.nan, np.nan, 9])
    assert processed.peaks().lengths.tolist() == [0, 0, 0, 0, 0, 1]
    assert not processed.spectra().intensity[:-4].any()


def test_centroids_are_only_scaled():
    mz = [100.0, 100.5, 300.0, 700.0]
    peaks = Centroids(one([1, 3, 0, 4], mz)).peaks()
    assert peaks.mz.tolist() == [100.0, 100.5, 700.0]
    assert peaks.intensity.tolist() == [0.125, 0.375, 0.5]


def test_a_feature_is_its_tallest_peak_or_else_the_spectrum():
    spectrum = one([1, 2, 3, 4], mz=[900, 1000, 1100, 1200])
    peaks = one([7, 9, 5], mz=[999.0, 1000.9, 1001.1])
    features = Features.around(np.array([800, 1000, 1002, 1150.0]), tolerance=0.002)
    assert read_features(spectrum, peaks, features, interpolate=True).tolist() == [[0, 9, 5, 3.5]]
    assert read_features(spectrum, peaks, features, interpolate=False).tolist() == [[0, 9, 5, 0]]


def test_the_doctors_self_test():
    assert 0 < reference.self_test(Device("cpu", 1)) < 1e-5
