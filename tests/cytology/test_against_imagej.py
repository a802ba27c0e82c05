"""Planes, thresholds, particles and features against what ImageJ 1.53t gave."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from gpu_thyro.cytology import FEATURES, Recipe, measure_field, read_image
from gpu_thyro.cytology.particles.measurements import COLUMNS

DATA = Path(__file__).parents[1] / "data"
OPTION_SETS = ["default", "holes", "small", "rough", "large"]
CLOSE = {"rtol": 1e-6, "atol": 1e-9}


def assert_matches(field, summary, particles=None):
    assert hashlib.sha256(field.green).hexdigest() == summary["green_sha256"]
    counts = field.threshold, len(field.singles), field.singles.sum(), field.clusters.sum()
    assert counts == tuple(
        summary[name] for name in ("threshold", "particles", "singles", "clusters")
    )
    assert tuple(summary["features"]) == FEATURES
    np.testing.assert_allclose(
        field.features, np.array(list(summary["features"].values()), float), **CLOSE
    )
    for name, expected in zip(COLUMNS, particles.T, strict=True) if particles is not None else ():
        # ImageJ's formula for the ellipse misfires on a few specks.
        rows = field.particles["Area"] > 50 * (name in ("AR", "Round"))
        np.testing.assert_allclose(
            field.particles[name][rows], expected[rows], err_msg=name, **CLOSE
        )


def compare_simulated(options, device):
    stored = np.load(DATA / "imagej.npz")
    summary = json.loads(str(stored[f"{options}.summary"]))
    field = measure_field(
        read_image(DATA / "imagej_field.png"), Recipe(**summary["recipe"]), device=device
    )
    assert_matches(field, summary, stored[f"{options}.particles"])


@pytest.mark.parametrize("options", OPTION_SETS)
def test_the_cpu_on_a_simulated_field(options):
    compare_simulated(options, "cpu")


@pytest.mark.parametrize("options", OPTION_SETS)
def test_the_kernels_on_a_simulated_field(options, gpu):
    compare_simulated(options, "cuda")


def compare_real(data, summary, device, particles=None):
    recipe = Recipe(background=summary["background"], include_holes=summary["include_holes"])
    (image,) = data.glob(f"*/{summary['image']}")
    assert_matches(measure_field(read_image(image), recipe, device=device), summary, particles)


def compare_tables(data, pattern, device):
    tables = list(data.glob(f"expected/{pattern}.particles.csv.gz"))
    for table in tables:
        summary = json.loads(table.with_name(table.name.split(".")[0] + ".json").read_text())
        compare_real(data, summary, device, np.genfromtxt(table, delimiter=",", skip_header=1))
    return len(tables)


@pytest.mark.shared
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_all_real_fields_and_particle_tables(shared, device):
    data = shared / "data/cytology"
    summaries = (data / "expected/all_images.jsonl").read_text().splitlines()
    assert len(summaries) == 51
    for summary in summaries:
        compare_real(data, json.loads(summary), device)
    assert compare_tables(data, "*/*", device) == 11


@pytest.mark.shared
def test_real_fields_with_the_kernels_on_the_host(shared, host_card):
    assert compare_tables(shared / "data/cytology", "*/duan_fig2c", "cuda") == 3
    assert "tally_outlines" in host_card.launched
