"""MALDI's default method from the sheet to the files: what it writes, and that nothing leaks."""

import html
import json
import re
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor

import gpu_thyro
from gpu_thyro.learn.fold_plan import FoldPlan
from gpu_thyro.learn.folds import Folds
from gpu_thyro.maldi import ion_image, read_imzml
from gpu_thyro.maldi.auto.pictures import CONTENT_KEY
from gpu_thyro.maldi.passes import CellMaps
from gpu_thyro.maldi.simulate import SmearSimulator, write_smear, write_smear_cohort
from gpu_thyro.workflow import pipeline as run_module
from gpu_thyro.workflow.stages.plan import make_plan
from tests.datasets import as_bytes
from tests.smears import SMALL, write_mask
from tests.studies import HERE, charts_unrendered, predictions, table, write_study

CANCER, NO_CELLS = "simulated-012", "simulated-013"
TABLES = {"method": "auto", "validation": "repeats = 1", "maldi": 'mask = "mask"'}


def run_and_watch(folder, rows, **patches):
    """The output folder, the locked model and then the folds', and the models of each map."""
    models, of_maps, validate_all, draw = [], {}, run_module.validate_all, CellMaps.run

    def watch_fits(*arguments):
        (maldi,) = validated = validate_all(*arguments)
        models.extend(fitted.model for fitted in maldi.fits.values())
        return validated

    def watch_maps(self, subject, work):
        of_maps[subject.source.sample] = list(map(as_bytes, subject.models))
        return draw(self, subject, work)

    with pytest.MonkeyPatch.context() as patch, charts_unrendered():
        for name, value in {"validate_all": watch_fits, **patches}.items():
            patch.setattr(run_module, name, value)
        patch.setattr(CellMaps, "run", watch_maps)
        out = gpu_thyro.run(write_study(folder, rows, **TABLES), folder / "out", **HERE).out
    return out, models, of_maps


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Ten training smears, two for validation, and one with no cells. Only the first has a mask."""
    folder = tmp_path_factory.mktemp("smears")
    rows, truths = write_smear_cohort(folder, SMALL, 5, training=10, validation=2, without_cells=1)
    truth = truths[rows[0]["sample"]]
    mask = write_mask(folder / "mask.csv", truth.coordinates[truth.is_cell])
    return [row | {"mask": "" if number else mask} for number, row in enumerate(rows)], truths


@pytest.fixture(scope="module")
def run(tmp_path_factory, cohort):
    return run_and_watch(tmp_path_factory.mktemp("run"), cohort[0])


def test_a_smear_with_no_cells_is_a_no_call_with_its_counts(run):
    calls, qc = predictions(run[0]), table(run[0] / "maldi/qc.csv")
    assert calls.index[calls["probability"].isna()].tolist() == [NO_CELLS]
    assert calls.at[NO_CELLS, "reason"].startswith("too few cells")
    assert qc.index[qc["cell_pixels"] < 10].tolist() == [NO_CELLS]
    assert qc["recalibrated"].all()


def test_the_matrix_opens_as_anndata_and_agrees_with_the_maps_and_the_cube(run, cohort):
    pixels = anndata.read_h5ad(run[0] / f"maldi/pixels/{CANCER}.h5ad")
    np.testing.assert_array_equal(pixels.obsm["spatial"], cohort[1][CANCER].coordinates)
    mapped = pd.read_csv(run[0] / f"maldi/maps/{CANCER}.csv")["probability"]
    np.testing.assert_allclose(pixels.obs["risk"], mapped, rtol=1e-9)
    assert mapped.notna().tolist() == pixels.obs["is_cell"].tolist()
    tallest = pixels.X.sum(axis=0).argmax()
    raw = ion_image(read_imzml(cohort[0][11]["file"]), pixels.var["mz_in_cube"].iloc[tallest])
    assert np.corrcoef(pixels.X[:, tallest], raw.ravel())[0, 1] > 0.99


def test_every_cube_has_its_pictures_at_full_size(run, cohort):
    for folder in ("cells", "ions", "maps", "tic"):
        files = sorted((run[0] / "maldi" / folder).glob("*.png"))
        assert [file.stem for file in files] == list(cohort[1])
    colours = np.asarray(Image.open(run[0] / f"maldi/cells/{CANCER}.png").convert("RGB"))
    is_green = (colours == ImageColor.getrgb(CONTENT_KEY["Cells"])).all(axis=-1)
    # A pixel of the cube is 43 wide in the picture, and the key's patch 17.
    cells = table(run[0] / "maldi/qc.csv").at[CANCER, "cell_pixels"]
    assert is_green.sum() == cells * 43**2 + 17**2


def test_the_report_shows_the_ions_and_says_where_cell_finding_was_tried(run):
    text = (run[0] / "report.html").read_text()
    for words in ("Ion images", "Mean spectra", "tried on simulated smears only", "recalibrated"):
        assert words in text


def test_predict_keeps_the_models_settings_and_gives_one_smear_the_same_risk(run, cohort, tmp_path):
    pd.DataFrame(cohort[0][11:12])[["sample", "file"]].to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "new.toml").write_text('[cohort]\nsheet = "new.csv"')
    new = gpu_thyro.predict(run[0] / "model", tmp_path / "new.toml", tmp_path / "out", **HERE).out
    risk = predictions(run[0]).at[CANCER, "probability"]
    assert predictions(new)["probability"].tolist() == [risk]
    for name in (f"maldi/{kind}/{CANCER}.png" for kind in ("cells", "ions", "maps")):
        assert (new / name).read_bytes() == (run[0] / name).read_bytes()
    page = (new / f"nodules/{CANCER}.html").read_text()
    captions = re.findall(r"<figcaption>([^:.,]+)", html.unescape(page))
    assert captions == ["Each pixel's risk", "The ions that weigh most", "What the pixels hold"]
    assert '"peak_width_ppm": 2200' in json.dumps(json.loads((new / "run.json").read_text()))


def test_maps_come_from_models_that_never_saw_the_patient(run):
    out, (locked, *of_folds), of_maps = run
    for sample, fold in table(out / "folds.csv")["fold"].items():
        assert of_maps[sample] == [as_bytes(of_folds[fold - 1])]
    assert of_maps[CANCER] == [as_bytes(locked)]


def learned_parts(model):
    frame, scorer = model.cell_frame, model.scorer
    return {
        "reference": frame.panel.reference.log_mz,
        "peaks": frame.panel.mz,
        "cells": vars(frame.finder.cells),
        "blood": vars(frame.finder.blood),
        "recognition": frame.min_recognised,
        "composition": scorer.composition.usual,
        "scaling": scorer.spread,
        "slopes": scorer.slopes,
        "pixels' calibration": vars(model.pixel_calibration),
        "pooling": as_bytes(model.verdict),
    }


@pytest.mark.parametrize("has_mask", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_fold_learns_nothing_from_the_smears_that_it_holds_out(run, cohort, tmp_path, has_mask):
    """Those smears, and the validation split's, get other spectra, masks and diagnoses."""
    rows, folds = cohort[0][:11], table(run[0] / "folds.csv")["fold"]
    fold = next(number for number in (1, 2, 3) if (number != folds.iloc[0]) == has_mask)
    others = SmearSimulator(replace(SMALL, mass_error_ppm=(1500, 2500), blood=(3, 4)), seed=5)

    def altered(number, row):
        if folds.get(row["sample"], fold) != fold:
            return row
        write_smear(file := tmp_path / f"{number}.imzML", smear := others.smear(50 + number, True))
        mask = write_mask(tmp_path / f"{number}.csv", smear.truth.coordinates[smear.truth.is_cell])
        return row | {
            "file": file,
            "mask": mask,
            "label": rows[number ^ 1 if number < 10 else 1]["label"],
        }

    # The folds are pinned, since stratifying would otherwise follow the flipped labels.
    pinned = FoldPlan.deal(make_plan(run[0].with_name("study.toml"), "run").samples[:11], Folds(3))
    _, after, _ = run_and_watch(
        tmp_path,
        [altered(number, row) for number, row in enumerate(rows)],
        deal_folds=lambda _, plan: replace(pinned, samples=plan.samples),
    )
    before = run[1]
    is_same = [as_bytes(old) == as_bytes(new) for old, new in zip(before, after, strict=True)]
    assert is_same == [number == fold for number in range(4)]
    assert (
        type(before[fold].cell_frame.finder.cells).__name__ == ("Material", "MaskFilter")[has_mask]
    )
    # Every part would have shown a leak, since each changed in the model that did see them.
    old, new = learned_parts(before[0]), learned_parts(after[0])
    assert [name for name in old if repr(old[name]) == repr(new[name])] == []
