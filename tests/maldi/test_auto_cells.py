"""Finding the cells and scoring them, against the truth of simulated smears."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gpu_thyro.learn.classifier import RiskModel
from gpu_thyro.learn.folds import CannotFitError
from gpu_thyro.learn.plain_arrays import from_arrays, to_arrays
from gpu_thyro.maldi.auto import fitting
from gpu_thyro.maldi.auto.cells import CellFinder, Content, MaskFilter, SampledCube, learn_finders
from gpu_thyro.maldi.auto.materials import HAEMOGLOBIN_MZ, Material
from gpu_thyro.maldi.auto.quantiles import quantile_of_columns, quantile_of_sorted_rows
from gpu_thyro.maldi.modality import Maldi
from gpu_thyro.maldi.simulate import Proteome, SmearSimulator, write_smear
from gpu_thyro.maldi.simulated_ions import BLOOD
from gpu_thyro.stats.roc import auc
from tests.cubes import AXIS, patient_spectra, write_cube
from tests.smears import SMALL, matrix_of, risks, settled, trained, write_mask

TRAINING, NEW, WITHOUT_CELLS = slice(16), slice(16, 28), slice(28, 32)
SIMULATOR = SmearSimulator(SMALL, seed=3)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The smears' paths, truths and matrices, and their settings."""
    folder = tmp_path_factory.mktemp("smears")
    paths, truths = [folder / f"{number}.imzML" for number in range(32)], []
    for number, path in enumerate(paths):
        write_smear(path, smear := SIMULATOR.smear(number, number % 2, has_cells=number < 28))
        truths.append(smear.truth)
    settings = settled(paths[TRAINING])
    return paths, truths, [matrix_of(path, settings) for path in paths], settings


@pytest.fixture(scope="module")
def model(cohort):
    return trained(cohort[3], cohort[2][TRAINING])


def dice(model, cubes, truths):
    found = np.concatenate([model.examine(cube).contents == Content.CELLS for cube in cubes])
    true = np.concatenate([truth.is_cell for truth in truths])
    return 2 * np.sum(found & true) / (found.sum() + true.sum())


def remade(tmp_path, cohort, smear, mask=None):
    write_smear(tmp_path / "new.imzML", smear)
    return matrix_of(tmp_path / "new.imzML", cohort[3], mask)


def test_cells_and_blood_are_found_with_no_labels(cohort, model):
    _, truths, cubes, _ = cohort
    assert dice(model, cubes[NEW], truths[NEW]) >= 0.9
    contents = np.concatenate([model.examine(cube).contents for cube in cubes[NEW]])
    blood = np.concatenate([truth.amounts[:, BLOOD] for truth in truths[NEW]])
    assert (blood[contents == Content.BLOOD] > 0).all()
    assert np.mean(contents[blood > 1] >= Content.BLOOD) > 0.95


def test_cancers_are_told_by_their_markers_and_the_map_shows_the_clone(cohort, model):
    _, truths, cubes, _ = cohort
    assert auc(np.arange(12) % 2, risks(model, cubes[NEW])) >= 0.9
    assert np.abs(model.selected.mz[:3, None] / SIMULATOR.marker_mz - 1).min(axis=1).max() < 2e-3
    scores = np.concatenate([model.examine(cube).scores for cube in cubes[NEW][1::2]])
    is_clone = np.concatenate([truth.is_clone for truth in truths[NEW][1::2]])
    is_scored = ~np.isnan(scores)
    assert auc(is_clone[is_scored].astype(int), scores[is_scored]) > 0.9


def test_a_smear_with_no_cells_gets_no_call(cohort, model):
    for cube in cohort[2][WITHOUT_CELLS]:
        risk = model.assess([cube.arrays])
        assert np.isnan(risk.probability)
        assert risk.reason.startswith("too few cells")


def test_rare_cells_that_share_half_of_the_peaks_are_not_taken_for_thyrocytes():
    """The shared peaks are the tallest, as histones are, and so look the cleanest."""
    rng, kinds = np.random.default_rng(0), np.repeat([0, 1, 2], [300, 60, 1640])
    thyrocyte = np.repeat([20.0, 4.0], 21)
    patterns = np.array([thyrocyte, thyrocyte * (thyrocyte > 10), 0 * thyrocyte])
    strengths = patterns[kinds] * rng.uniform(0.5, 1.2, (2000, 1)) + rng.normal(size=(2000, 42))
    strengths = strengths.clip(min=0)
    finder = CellFinder(Material.learn(strengths, np.arange(42)), None, (), least_pixels=10)
    of_thyrocytes, of_others = (finder.cells.level(strengths[kinds == kind]) for kind in (0, 1))
    assert np.mean(of_thyrocytes > 1) > 0.95
    assert np.median(of_others) < 1
    assert finder.shortage(of_others[of_others > 1]).startswith("too few cells")


def test_cells_are_found_among_centroids_that_lack_most_of_their_peaks():
    """The picker cuts at 10. Rare cells share a third of the peaks, and noise strikes anywhere."""
    rng, kinds = np.random.default_rng(0), np.repeat([0, 1, 2], [400, 60, 1540])
    thyrocyte = rng.lognormal(np.log(15), 0.4, 48)
    patterns = np.array([thyrocyte, thyrocyte * (np.arange(48) < 16), 0 * thyrocyte])
    heights = patterns[kinds] * rng.uniform(0.4, 1, (2000, 1)) * rng.lognormal(0, 0.3, (2000, 48))
    strengths = heights * (heights > 10) + 10 * (rng.random((2000, 48)) < 0.02)
    assert np.mean(np.mean(strengths[kinds == 0] > 0, axis=1) < 0.5) > 0.3
    is_cell = Material.learn(strengths, np.arange(48), is_centroid=True).level(strengths) > 1
    assert is_cell[kinds == 0].mean() > 0.8
    assert is_cell[kinds != 0].mean() < 0.002


@pytest.mark.parametrize(("covered", "is_smear"), [(1.0, False), (0.6, True), (0.2, True)])
def test_centroids_of_a_tissue_under_blood_are_no_smear(covered, is_smear):
    """Blood suppresses the cells' 40 peaks, and the picker cuts at 10."""
    rng, cubes = np.random.default_rng(0), []
    cells, haemoglobin = rng.lognormal(np.log(25), 0.4, 40), np.array([90, 60, 400, 300])
    for _ in range(8):
        blood, has_cells = rng.exponential(1.5, (200, 1)), rng.random((200, 1)) < covered
        heights = np.c_[has_cells * cells, blood * haemoglobin] / (1 + blood)
        heights *= rng.lognormal(0, 0.2, heights.shape)
        cubes.append(SampledCube(heights * (heights > 10), None))
    panel = SimpleNamespace(mz=np.r_[np.linspace(3000, 7000, 40), HAEMOGLOBIN_MZ], is_centroid=True)
    assert (learn_finders(cubes, panel, least_pixels=10)[0] is not None) == is_smear


@pytest.mark.parametrize("rows", [1, 2, 5, 101, 1000])
def test_the_quick_quantiles_are_numpys(rows):
    values = np.random.default_rng(rows).gamma(1, 1, (rows, 7)).round(1)
    for share in (0.25, 0.5, 0.99, 1.0):
        expected = np.quantile(values, share, axis=0)
        np.testing.assert_allclose(quantile_of_columns(values, share), expected)
        np.testing.assert_allclose(quantile_of_sorted_rows(np.sort(values.T), share), expected)


def test_a_sample_is_scored_from_those_of_its_cubes_that_have_cells(cohort, model):
    adequate, empty = cohort[2][16].arrays, cohort[2][28].arrays
    risk = model.assess([empty, adequate])
    assert risk.probability == model.assess([adequate]).probability
    assert risk.reason.startswith("scored from 1 of 2 cubes")


def test_the_shift_is_each_smears_own_mass_error(cohort, model):
    _, truths, cubes, _ = cohort
    at, panel = np.array([4000.0, 7000, 12_000]), model.cell_frame.panel
    found = [panel.reading(cube).applied.in_cube(np.log(at)) - np.log(at) for cube in cubes[NEW]]
    errors = 1e6 * np.array(found) - [truth.error_ppm_at(at) for truth in truths[NEW]]
    # The reference has an error of its own, which is the same for all.
    assert np.abs(errors - errors.mean(axis=0)).max() < 100


def test_blood_hardly_moves_a_pixels_score(cohort, model, tmp_path):
    clean, bloody = (
        model.examine(remade(tmp_path, cohort, simulator.smear(41, True))).scores
        for simulator in (SmearSimulator(replace(SMALL, blood=(b, b)), seed=3) for b in (0, 1))
    )
    both = ~np.isnan(clean + bloody)
    assert np.corrcoef(clean[both], bloody[both])[0, 1] > 0.9
    assert abs(np.mean((bloody - clean)[both])) < 0.3 * clean[both].std()


def test_the_unit_of_intensity_changes_no_risk(cohort, model, tmp_path):
    smear = SIMULATOR.smear(17, True)
    normalised = smear.intensity / smear.intensity.sum(axis=1, keepdims=True).clip(min=1)
    cube = remade(tmp_path, cohort, replace(smear, intensity=normalised))
    assert risks(model, [cube]) == pytest.approx(risks(model, cohort[2][17:18]), abs=0.01)


def test_masses_too_far_off_to_correct_get_no_call_and_a_hint(cohort, model, tmp_path):
    smear = SmearSimulator(replace(SMALL, mass_error_ppm=(15_000, 15_000)), seed=3).smear(1, True)
    risk = model.assess([remade(tmp_path, cohort, smear).arrays])
    assert np.isnan(risk.probability)
    assert "check its calibration" in risk.reason


def test_a_cube_that_misses_some_of_the_masses_gets_no_call(cohort, model, tmp_path):
    smear = SIMULATOR.smear(17, True)
    short = replace(smear, mz=smear.mz[:2000], intensity=smear.intensity[:, :2000])
    assert "does not cover" in model.assess([remade(tmp_path, cohort, short).arrays]).reason


def from_mz_300(smear, is_gated):
    """Below the smear's own range, the ions are gated off, or else the matrix gives many."""
    low = np.geomspace(300, smear.mz[0], 3000, endpoint=False)
    added = 0 * low if is_gated else 30 * (3000 / low) * (1 + 30 * (np.sin(low / 9) > 0.98))
    added = np.random.default_rng(0).poisson(smear.intensity.any(axis=1)[:, None] * added)
    intensity = np.c_[added, smear.intensity].astype(np.float32)
    return replace(smear, mz=np.r_[low, smear.mz], intensity=intensity)


@pytest.mark.parametrize("is_gated", [True, False], ids=["zeros", "matrix ions"])
def test_masses_beyond_the_models_change_no_cells_and_no_risk(cohort, model, tmp_path, is_gated):
    for number in (17, 28):
        smear, usual = SIMULATOR.smear(number, number % 2, has_cells=number < 28), cohort[2][number]
        wide = remade(tmp_path, cohort, from_mz_300(smear, is_gated))
        assert abs(model.examine(wide).cell_pixels - model.examine(usual).cell_pixels) <= 1
        np.testing.assert_allclose(risks(model, [wide]), risks(model, [usual]), atol=0.01)


def test_a_cubes_own_mask_overrules(cohort, model, tmp_path):
    paths, truths, _, settings = cohort
    chosen = np.flatnonzero(truths[17].is_cell)[:12]
    mask = write_mask(tmp_path / "mask.csv", truths[17].coordinates[chosen])
    examined = model.examine(matrix_of(paths[17], settings, mask))
    assert np.flatnonzero(~np.isnan(examined.scores)).tolist() == chosen.tolist()
    assert examined.refusal is None


def test_a_few_masks_teach_the_finder_for_the_other_cubes(cohort, tmp_path):
    paths, truths, cubes, settings = cohort
    masked = [
        matrix_of(
            path, settings, write_mask(tmp_path / "mask.csv", truth.coordinates[truth.is_cell])
        )
        for path, truth in zip(paths[:4], truths, strict=False)
    ]
    model = trained(settings, masked + cubes[4:16])
    assert isinstance(model.cell_frame.finder.cells, MaskFilter)
    assert dice(model, cubes[NEW], truths[NEW]) >= 0.9
    assert np.isnan(risks(model, cubes[WITHOUT_CELLS])).all()
    stored = from_arrays(Maldi().model_type, to_arrays(model))
    np.testing.assert_array_equal(risks(stored, cubes[NEW]), risks(model, cubes[NEW]))


def test_every_pixel_is_kept_on_request_and_too_high_a_demand_says_so(cohort):
    _, _, cubes, settings = cohort
    model = trained(settings.model_copy(update={"cells": "all"}), cubes[:8])
    assert model.examine(cubes[17]).cell_pixels == cubes[17].usable_pixels
    with pytest.raises(CannotFitError, match=r'enough cells.*cells = "all"'):
        trained(settings.model_copy(update={"min_cell_pixels": 100}), cubes[:8])


def test_the_mean_spectrums_svm_can_win_and_be_stored(cohort, monkeypatch):
    _, _, cubes, settings = cohort
    monkeypatch.setattr(fitting, "_SVM_HANDICAP", -100)
    model = from_arrays(Maldi().model_type, to_arrays(trained(settings, cubes[TRAINING])))
    assert isinstance(model.verdict, RiskModel)
    assert auc(np.arange(12) % 2, risks(model, cubes[NEW])) > 0.7
    assert len(model.features([cubes[17].arrays])) == len(model.verdict.columns)


def fitted_to(tmp_path, spectra_of, training=8):
    """A model of these cubes, and four new ones."""
    paths = [write_cube(tmp_path / f"{n}.imzML", spectra_of(n)) for n in range(training + 4)]
    settings = settled(paths[:training])
    cubes = [matrix_of(path, settings) for path in paths]
    return trained(settings, cubes[:training]), cubes[training:]


@pytest.mark.parametrize("pixels", [1, 36], ids=["single spectra", "all tissue"])
def test_cubes_that_are_no_smears_keep_every_pixel(tmp_path, pixels):
    model, new = fitted_to(tmp_path, lambda number: patient_spectra(number, number % 2, pixels))
    assert [model.examine(cube).cell_pixels for cube in new] == [pixels] * 4
    assert (risks(model, new) > 0.5).tolist() == [False, True] * 2


def of_proteome(seed, peaks, number, is_present, effect=0.0):
    """Some pixels of these proteins, and some of a baseline alone."""
    proteome = Proteome.random(seed, peaks, markers=4, effect=effect)
    lesion = np.full(len(is_present), number % 2)
    present, absent = (
        each.spectra(AXIS * (1 + seed / 100), lesion, np.random.default_rng((seed, number)))
        for each in (proteome, replace(proteome, height=0 * proteome.height))
    )
    return np.where(is_present[:, None], present, absent)


def test_one_classs_own_tissue_is_not_taken_for_the_cells(tmp_path):
    """Otherwise the other class would get no calls."""
    is_tissue = np.arange(45) < 30

    def spectra_of(number):
        own = is_tissue & (number % 2 == 1 or number in (0, 2))
        return of_proteome(0, 8, number, is_tissue) + of_proteome(1, 30, number, own)

    model, new = fitted_to(tmp_path, spectra_of, training=12)
    assert not np.isnan(risks(model, new)).any()


def test_colloid_with_more_peaks_than_the_cells_loses_by_the_diagnoses(tmp_path):
    is_cell, is_colloid = np.arange(48) < 14, np.arange(48) % 3 == 0

    def spectra_of(number):
        return of_proteome(0, 16, number, is_cell, 1.5) + of_proteome(1, 37, number, is_colloid)

    paths = [write_cube(tmp_path / f"{n}.imzML", spectra_of(n)) for n in range(21)]
    settings = settled(paths)
    *cubes, new = (matrix_of(path, settings) for path in paths)
    found = trained(settings, cubes).examine(new).contents == Content.CELLS
    assert found.tolist() == is_cell.tolist()
