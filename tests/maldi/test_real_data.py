"""Public spectra, and files from other software, against MALDIquant's and caret's results."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from pyimzml.ImzMLParser import ImzMLParser

from gpu_thyro import DamagedFileError, FileWarning
from gpu_thyro.maldi import read_imzml
from tests.cubes import extracted
from tests.oracles import assert_matches_caret, assert_matches_maldiquant, read_caret_folder

pytestmark = pytest.mark.shared

# Pixels, then the first pixel's points and intensity sum, then whether it holds centroids.
WRITERS = {
    "standard_continuous": (9, 8399, 121.8503904, False),
    "standard_processed": (9, 8399, 121.8503904, False),
    "m2aia_tof_profile": (20, 10463, 201904725, False),
    "cardinal_profile": (9, 1199, 22.92018732, False),
    "cardinal_centroid": (40, 388, 57.02493974, True),
    "maldiquant_profile": (6, 1199, 29.38092011, False),
    "maldiquant_peaks": (9, 9, 6.847733915, True),
    "pyimzml_centroid": (8, 946, 6806088239, True),
    "rmsi2_processed": (6, 840, 539305.1084, False),
    "pyimzml_zlib": (3, 4000, 7842109, False),
    "pyimzml_int32": (3, 4000, 7842109, False),
    "pyimzml_int64": (3, 4000, 7842109, False),
}
FOLDER_OF_RESULT = {
    "serum_pixels": "serum",
    "serum_mean": "serum",
    "bacteria_mean": "bacteria",
    "bacteria_relaxed": "bacteria",
    "standard_processed": "writers",
    "m2aia_tof_profile": "writers",
}


@pytest.fixture
def data(shared):
    return shared / "data/maldi"


def test_nothing_in_the_folders_is_left_untested(data):
    assert {path.stem for path in (data / "writers").glob("*.imzML")} == set(WRITERS)
    assert {path.stem for path in (data / "expected").glob("*.npz")} == set(FOLDER_OF_RESULT)


@pytest.mark.filterwarnings("ignore::UserWarning:pyimzml")
@pytest.mark.parametrize("name", WRITERS)
def test_each_writers_file(data, name):
    pixels, points, total, is_centroid = WRITERS[name]
    path = data / f"writers/{name}.imzML"
    cube = read_imzml(path)
    mz, intensity = cube.spectrum(0)
    assert (len(cube), len(mz), len(intensity)) == (pixels, points, points)
    assert intensity.sum(dtype=float) == pytest.approx(total, rel=1e-9)
    with ImzMLParser(str(path).replace("zlib", "int32")) as peer:
        assert cube.coordinates.tolist() == [list(position[:2]) for position in peer.coordinates]
        for pixel in range(pixels):
            np.testing.assert_array_equal(cube.spectrum(pixel), peer.getspectrum(pixel))
    for level in ("mean", "pixel"):
        result = extracted(path, level=level)
        assert result.is_centroid == is_centroid
        assert len(result.row_peaks.mz) > 0
        assert np.isfinite(result.mean.intensity).all()


def test_each_quirk_has_its_outcome(data):
    named = {"truncated_ibd.imzML": "pixel 3 (x=2, y=2)", "offsets_na.imzML": "pixel 2 (x=1, y=2)"}
    for name, expected in json.loads((data / "quirks/expected.json").read_text()).items():
        if expected["outcome"] == "refuse":
            with pytest.raises(DamagedFileError, match=name) as refusal:
                read_imzml(data / "quirks" / name)
            assert named.get(name, "UUID") in str(refusal.value)
            continue
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            cube = read_imzml(data / "quirks" / name)
            spectra = [cube.spectrum(pixel) for pixel in range(len(cube))]
        wanted = [FileWarning] * (expected["outcome"] == "read_with_warning")
        assert [warning.category for warning in caught] == wanted, name
        assert cube.coordinates.tolist() == expected["xy"]
        for rows in (spectra, cube.read(np.arange(len(cube))).rows()):
            assert [mz.tolist() for mz, _ in rows] == expected["mz"]
            assert [values.tolist() for _, values in rows] == expected["intensity"]
        result = extracted(data / "quirks" / name)
        assert result.usable_pixels == (2 if name == "empty_pixel.imzML" else 4)
        assert np.isfinite(result.mean.intensity).all()


def compare_with_maldiquant(data, name, device):
    expected = np.load(data / f"expected/{name}.npz")
    paths = [data / FOLDER_OF_RESULT[name] / file for file in dict.fromkeys(expected["files"])]
    assert_matches_maldiquant(paths, expected, device, false_zeros=3 * (name == "serum_mean"))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", FOLDER_OF_RESULT)
def test_peaks_bins_and_matrices_match_maldiquant(data, name, device):
    compare_with_maldiquant(data, name, device)


@pytest.mark.parametrize("name", ["serum_mean", "standard_processed", "m2aia_tof_profile"])
def test_kernels_executed_on_the_host_match_maldiquant(data, name, host_card):
    compare_with_maldiquant(data, name, "cuda")
    assert host_card.launched


@pytest.mark.parametrize(("result", "sheet"), [("model", "cohort"), ("model_null", "cohort_null")])
def test_ranking_and_decisions_match_caret(data, result, sheet):
    x = pd.read_csv(data / "expected/bacteria_matrix.csv", float_precision="round_trip").to_numpy()
    cohort = pd.read_csv(data / f"bacteria/{sheet}.csv")
    is_training = (cohort["split"] == "train").to_numpy()
    plan = cohort.loc[is_training, ["fold1", "fold2"]].to_numpy(int).T
    outcomes = (cohort["label"] == "odd").to_numpy(int)
    assert_matches_caret(
        x, outcomes, is_training, plan, read_caret_folder(data / "expected" / result)
    )
