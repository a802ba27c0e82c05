"""Simulated input against what MALDIquant and caret made of it."""

from pathlib import Path

import numpy as np
import pytest

from tests.cubes import write_cube
from tests.oracles import assert_matches_caret, assert_matches_maldiquant

DATA = Path(__file__).parents[1] / "data"


def compare(folder, result, device):
    stored = np.load(DATA / "maldiquant.npz")
    paths = [
        write_cube(folder / f"{number}.imzML", counts, stored["axes"][number % 2])
        for number, counts in enumerate(stored["counts"])
    ]
    expected = {name.split(".")[1]: stored[name] for name in stored if name.startswith(result)}
    assert_matches_maldiquant(paths, expected, device)


@pytest.mark.parametrize("result", ["pixels", "means"])
def test_the_cpu_matches_maldiquant(tmp_path, result):
    compare(tmp_path, result, "cpu")


@pytest.mark.parametrize("result", ["pixels", "means"])
def test_the_kernels_match_maldiquant(tmp_path, result, gpu):
    compare(tmp_path, result, "cuda")


def test_ranking_and_decisions_match_caret():
    stored = np.load(DATA / "caret.npz")
    assert_matches_caret(*(stored[key] for key in ("x", "outcomes", "is_training", "plan")), stored)
