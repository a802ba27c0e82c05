"""Altering held-out patients must change nothing that was fitted."""

import json
from dataclasses import replace

import numpy as np
import pytest

from gpu_thyro.learn.fold_plan import FoldPlan
from gpu_thyro.learn.folds import Folds
from gpu_thyro.maldi.passes import RiskMaps
from gpu_thyro.workflow import pipeline as run_module
from gpu_thyro.workflow.stages.plan import make_plan
from tests.cubes import AXIS, patient_spectra, write_cube
from tests.datasets import as_bytes
from tests.studies import files_of, predictions, run_rows, table


def disturbed(folder, rows, samples):
    """New cubes, of the other class, with peaks and a mass range that no other cube has."""
    axis = AXIS[40:] * 1.001
    new_peak = 900 * np.exp(-0.5 * ((axis - 14500) / 12) ** 2)

    def cube(number, row):
        spectra = patient_spectra(300 + number, row["label"] == "benign", axis=axis) + new_peak
        return write_cube(folder / f"{number}.imzML", spectra, axis)

    return [
        row | {"file": cube(number, row)} if row["sample"] in samples else row
        for number, row in enumerate(rows)
    ]


@pytest.fixture
def fits(monkeypatch):
    """Each run's locked model and fold models."""
    seen, validate_all = [], run_module.validate_all

    def spy(*arguments):
        (maldi,) = validated = validate_all(*arguments)
        seen.append([as_bytes(fitted.model) for fitted in maldi.fits.values()])
        return validated

    monkeypatch.setattr(run_module, "validate_all", spy)
    return seen


@pytest.mark.parametrize("level", ["mean", "pixel"])
def test_a_fold_learns_nothing_from_the_patients_that_it_holds_out(
    tmp_path, rows, fits, monkeypatch, level
):
    training = rows[:10]
    tables = {"maldi": f'level = "{level}"', "validation": "repeats = 1"}
    folds = table(run_rows(tmp_path / "before", training, **tables) / "folds.csv")["fold"]
    held_out = set(folds.index[folds == 1])

    # The folds are pinned, since stratifying would otherwise follow the flipped labels.
    pinned = FoldPlan.deal(make_plan(tmp_path / "before/study.toml", "run").samples, Folds(3))
    assert (pinned.numbers + 1).tolist() == [folds.tolist()]
    monkeypatch.setattr(
        run_module, "deal_folds", lambda _, plan: replace(pinned, samples=plan.samples)
    )
    flip = {"benign": "malignant", "malignant": "benign"}
    altered = [
        row | {"label": flip[row["label"]]} if row["sample"] in held_out else row
        for row in disturbed(tmp_path, training, held_out)
    ]
    run_rows(tmp_path / "after", altered, **tables)
    unchanged = [before == after for before, after in zip(*fits, strict=True)]
    assert unchanged == [False, True, False, False]


def test_the_validation_split_reaches_no_model(tmp_path, rows, finished):
    altered = disturbed(tmp_path, rows, {row["sample"] for row in rows[10:]})
    out = run_rows(tmp_path, altered[:10] + [row | {"label": "benign"} for row in altered[10:]])
    after, before = files_of(out), files_of(finished)
    for name in ("model/maldi.npz", "model/model.json", "folds.csv", "maldi/maps/s00.csv"):
        assert after[name] == before[name]
    assert predictions(out)[:10].equals(predictions(finished)[:10])
    assert after["maldi/features.csv"] != before["maldi/features.csv"]


def test_maps_come_from_models_that_never_saw_the_patient(tmp_path, rows, fits, monkeypatch):
    used, draw_map = {}, RiskMaps.run

    def spy(self, subject, work):
        used[subject.source.sample] = [as_bytes(model) for model in subject.models]
        return draw_map(self, subject, work)

    monkeypatch.setattr(RiskMaps, "run", spy)
    second_nodule = rows[10] | {"patient": "p00", "split": "train"}
    unlabelled_nodule = rows[11] | {"patient": "p01", "split": "train", "label": ""}
    out = run_rows(tmp_path, [*rows[:10], second_nodule, unlabelled_nodule, rows[12]])

    ((locked, *fold_models),) = fits
    folds = table(out / "folds.csv")
    assert (folds.groupby(["patient", "repeat"])["fold"].nunique() == 1).all()
    for sample, held in folds.groupby("sample"):
        assert used[sample] == [fold_models[i] for i in 3 * held["repeat"] + held["fold"] - 4]
    assert (used["s11"], used["s12"]) == (used["s01"], [locked])


def test_shuffled_labels_score_at_chance(resumable, rows):
    training = [row | {"split": "train"} for row in rows[:12]]
    out = run_rows(resumable, training, validation="permutations = 30")
    shuffled = json.loads((out / "maldi/metrics.json").read_text())["permutations"]
    assert shuffled["n"] == 30
    assert 0.35 <= shuffled["mean_auc"] <= 0.58
    assert shuffled["p_value"] == (1 + shuffled["aucs"].count(1.0)) / 31
