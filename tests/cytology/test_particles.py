"""The CPU's particles against hand-worked numbers, SciPy and Qhull."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from gpu_thyro.cytology import FEATURES, Recipe, measure_field
from gpu_thyro.cytology.features import GROUPS, Gates
from gpu_thyro.cytology.particles.cpu import tally_particles
from gpu_thyro.cytology.particles.measurements import measure
from gpu_thyro.cytology.threshold import default_threshold, histogram_of
from tests.fields import blank_field, simulated_field

planes = arrays(
    np.uint8,
    array_shapes(min_dims=2, max_dims=2, max_side=19),
    elements=st.integers(0, 9),
    fill=st.nothing(),
)


def particles_of(green, threshold=8, include_holes=False):
    return measure(tally_particles(np.array(green, np.uint8), threshold, include_holes))


@settings(max_examples=150)
@given(planes, st.integers(2, 6), st.booleans())
def test_particles_match_scipy(green, threshold, include_holes):
    found, mask = particles_of(green, threshold, include_holes), green <= threshold
    labels, count = ndimage.label(
        ndimage.binary_fill_holes(mask) if include_holes else mask, np.ones((3, 3))
    )
    assert len(found["Area"]) == count
    for number in range(count):
        points, values = np.argwhere(labels == number + 1), np.sort(green[labels == number + 1])
        corners = (points[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2)
        hull = ConvexHull(corners)
        spreads = np.linalg.eigvalsh(np.cov(points.T, bias=True) + np.eye(2) / 12)
        expected = {
            "YStart": points[0, 0],
            "XStart": points[0, 1],
            "Area": len(values),
            "Mean": values.mean(),
            "Median": values[len(values) // 2],
            "Mode": np.bincount(values).argmax(),
            "Solidity": len(values) / hull.volume,
            "Feret": pdist(corners[hull.vertices]).max(),
            "MinFeret": np.ptp(corners @ hull.equations[:, :2].T, axis=0).min(),
            "AR": np.sqrt(spreads[1] / spreads[0]),
        }
        assert {name: found[name][number] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("green", "length", "corners"),
    [([[1]], 4, 2), ([[1, 1, 1], [1, 9, 1], [1, 1, 1]], 12, 4), ([[1, 9], [9, 1]], 8, 4)],
    ids=["pixel", "ring", "diagonal"],
)
def test_the_perimeter_cuts_corners_and_ignores_holes(green, length, corners):
    assert particles_of(green)["Perim"] == pytest.approx([length - corners * (2 - np.sqrt(2))])


def test_a_flat_particle_has_no_skew():
    particles = particles_of([[7, 7, 7]])
    assert np.isnan([particles["Skew"], particles["Kurt"]]).all()
    assert particles["StdDev"] == [0]


def test_the_gates_are_inclusive_and_meet_at_their_border():
    gates = Gates((100, 1200), 0.5, 1200)
    particles = {
        "Area": np.array([99, 100, 500, 1200, 1201]),
        "Circ": np.array([1, 0.5, 0.49, 1, 1]),
    }
    assert gates.singles(particles).tolist() == [False, True, False, True, False]
    assert gates.clusters(particles).tolist() == [False, False, False, True, True]


def test_the_groups_have_the_papers_sizes():
    assert [int(mask.sum()) for mask in GROUPS.values()] == [14, 72, 2, 16, 56, 40, 14, 2]


@given(arrays(np.uint8, array_shapes(max_dims=2, max_side=9)))
def test_the_histogram_counts_every_pixel(plane):
    assert histogram_of(plane).tolist() == np.bincount(plane.ravel(), minlength=256).tolist()


def test_runs_are_found_in_several_blocks_alike(monkeypatch):
    green = np.random.default_rng(0).integers(0, 16, (40, 24))
    expected = particles_of(green)
    monkeypatch.setattr("gpu_thyro.cytology.particles.runs._RUNS_AT_ONCE", 10)
    np.testing.assert_equal(particles_of(green), expected)


def test_the_threshold_of_a_flat_histogram():
    assert default_threshold(np.bincount([0, 7, 255], minlength=256)) == 128


@pytest.mark.parametrize("deviation", [0, 1, 3, 12, 40])
@pytest.mark.parametrize("grain", [1, 2])
def test_an_empty_or_noisy_field_yields_no_nuclei(deviation, grain):
    rgb = blank_field(deviation=deviation).repeat(grain, 0).repeat(grain, 1)
    field = measure_field(rgb, device="cpu")
    assert (field.is_empty, field.nuclei, len(field.particles["Area"])) == (True, 0, 0)
    assert field.features[:2].tolist() == [0, 0]
    assert np.isnan(field.features[2:]).all()


@pytest.mark.parametrize("deviation", [1, 3])
def test_one_nucleus_in_a_large_field_is_found(deviation):
    rgb, (y, x) = blank_field(deviation=deviation, size=(1360, 1024)), np.ogrid[:1024, :1360]
    rgb[np.hypot(x - 700, y - 500) < 12] = (90, 70, 140)
    field = measure_field(rgb, device="cpu")
    features = dict(zip(FEATURES, field.features, strict=True))
    assert (features["mid.Count"], field.nuclei) == (1, 1)
    assert np.isnan([features["single.Area.sd"], features["cluster.Area.mean"]]).all()


def test_gates_in_micrometres_carry_over_to_another_camera():
    recipe = Recipe(single_area_um2=(6, 75))
    coarse, fine = (
        measure_field(
            simulated_field(3, zoom=zoom), recipe, pixel_size_um=0.25 / zoom, device="cpu"
        )
        for zoom in (1, 2)
    )
    assert coarse.singles.sum() == fine.singles.sum() > 5
    sizes = np.isin(
        FEATURES,
        ("single.Area.mean", "single.Feret.mean", "single.RawIntDen.mean", "mid.TotalArea"),
    )
    np.testing.assert_allclose(coarse.features[sizes], fine.features[sizes], rtol=0.04)
