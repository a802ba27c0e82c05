"""A model folder and the calculator are made to be shared."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import gpu_thyro
from gpu_thyro.clinical import ClinicalSettings
from gpu_thyro.clinical.coding import Values
from gpu_thyro.clinical.modality import Clinical
from gpu_thyro.clinical.variants import fit_variants
from gpu_thyro.cytology import CytologySettings
from gpu_thyro.cytology.modality import Cytology
from gpu_thyro.files import sealed
from gpu_thyro.learn.plain_arrays import from_arrays, to_arrays
from gpu_thyro.maldi.paper.model import MaldiModel
from gpu_thyro.workflow.stages.plan import make_plan
from tests.datasets import dataset_of, fit
from tests.studies import HERE, files_of
from tests.tables import clinical_sheet, ct_sheet, run_sheet, write_sheet

COUNT = 60
CLINICAL = """[clinical]
predictors = ["age", "marker", "syndrome", "dose", "once", "hoarse"]
model = "selected"
bootstraps = 0
"""
UNPOOLED = "pool_rare_levels = false\n"
MIRNA = '[mirna]\nfiles = "secret_cts.csv"\nnormalisers = 2'
PLANTED_NUMBERS = (97.3125, 11.8125, 4321.75, 777.125)
PLANTED_WORDS = ("secret", "cowden")


def planted_sheet():
    """Only `age` and `marker` predict. Each of the planted values belongs to one patient."""
    sheet, sick = clinical_sheet(COUNT), np.arange(COUNT) % 2
    sheet["sample"] = "secret-" + sheet["sample"]
    sheet["age"] = (sheet["age"] + 25 * sick).clip(20, 90).astype(float)
    sheet["marker"] = np.where((np.arange(COUNT) % 10 < 2) ^ sick, "raised", "normal")
    sheet["hoarse"] = np.where(np.arange(COUNT) // 2 % 2, "yes", "no")
    sheet = sheet.assign(syndrome="sporadic", dose=0.0, once=np.nan)
    sheet.loc[[1, 2], "age"] = PLANTED_NUMBERS[:2]
    sheet.loc[[3, 4], ["dose", "once"]] = [[PLANTED_NUMBERS[2], np.nan], [0, PLANTED_NUMBERS[3]]]
    sheet.loc[5, "syndrome"] = "Cowden"
    return sheet


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, sheet = tmp_path_factory.mktemp("planted"), planted_sheet()
    cts = ct_sheet(COUNT, targets=6).assign(sample=sheet["sample"]).drop(columns="label")
    cts.to_csv(folder / "secret_cts.csv", index=False)
    return run_sheet(folder, sheet, CLINICAL + MIRNA), cts.drop(columns="sample").to_numpy()


def shared_content(out):
    """All the text and all the numbers in the model folder and the calculator."""
    texts = [
        path.read_text() for path in (*out.glob("model/*.json"), out / "clinical/calculator.html")
    ]
    numbers = [float(found) for found in re.findall(r"\d+\.\d+", " ".join(texts))]
    for path in out.glob("model/*.npz"):
        for array in np.load(path).values():
            (texts if array.dtype.kind == "U" else numbers).extend(array.ravel().tolist())
    return " ".join(texts).casefold(), np.array(numbers, float)


def test_no_planted_value_is_in_the_model_or_the_calculator(trained):
    outcome, cts = trained
    text, numbers = shared_content(outcome.out)
    assert "marker" in text
    assert not [word for word in PLANTED_WORDS if word in text]
    extremes = np.r_[PLANTED_NUMBERS, cts.min(axis=0), cts.max(axis=0)]
    assert not np.isclose(numbers[:, None], extremes, rtol=1e-6).any()
    # One checksum for each of the model's five files, and so none for a patient.
    assert len(set(re.findall("[0-9a-f]{32,}", text))) == 5
    assert all(
        COUNT not in array.shape
        for path in outcome.out.glob("model/*.npz")
        for array in np.load(path).values()
    )


def test_sharing_changes_no_risk_and_puts_no_training_sample_out_of_range(tmp_path):
    sheet = planted_sheet()
    rows = make_plan(write_sheet(tmp_path, sheet, CLINICAL), "check").parts[0].inputs.rows
    outcomes, values = np.arange(COUNT) % 2, Values.of(rows)
    for variant in ("full", "selected"):
        exact = fit_variants(values, outcomes, "auto").model(variant)
        settings = ClinicalSettings(model=variant, pool_rare_levels=False)
        locked = fit(Clinical(), settings, dataset_of(rows, outcomes)).model
        np.testing.assert_allclose(locked.risks(values), exact.risks(values), rtol=1e-12)
        assert not locked.score(values).is_outside.any()
        assert locked.coding.ranges[0].tolist() == [10, 100]
        assert ("Cowden" in locked.coding.level_names) == (variant == "full")


def test_the_bootstrap_still_tries_the_predictors_that_the_model_forgets(tmp_path):
    found = {}
    for variant in ("full", "selected"):
        settings = CLINICAL.replace("selected", variant).replace("= 0", "= 20") + UNPOOLED
        (tmp_path / variant).mkdir()
        outcome = run_sheet(tmp_path / variant, planted_sheet(), settings)
        found[variant] = outcome.metrics["clinical"]["bootstrap"]
    assert found["selected"]["share_kept"].keys() >= {"age", "syndrome", "dose"}
    np.testing.assert_equal(found["selected"], found["full"])


def test_a_frame_of_peaks_holds_no_heights_and_counts_only_selected_peaks(finished):
    model = from_arrays(MaldiModel, np.load(finished / "model/maldi.npz"))
    frame = model.frame
    assert sorted(frame.mean_height) == list(range(1, len(frame.features) + 1))
    assert np.flatnonzero(~np.isnan(frame.frequency)).tolist() == sorted(model.risk.columns)


def test_a_feature_of_one_case_and_its_pixel_size_stay_out_of_a_cytology_model(monkeypatch):
    values = np.random.default_rng(0).normal(np.arange(10)[:, None] % 2, size=(10, 2))
    values[:, 1] = [777.125] + [np.nan] * 9
    facts = {"power": "", "header_size_um": np.nan, "is_size_given": True}
    records = [
        [{"row": row[None], "pixel_size_um": 0.2531 if place else 0.2271, **facts}]
        for place, row in enumerate(values)
    ]

    def case_of(record):
        rows = record[0]["row"]
        return SimpleNamespace(values=rows, nuclei=100, combined_rows=lambda: rows)

    monkeypatch.setattr("gpu_thyro.cytology.fitting.Case.of", case_of)
    settings = CytologySettings(method="paper", trees=3, classifiers=["forest"])
    model = fit(Cytology(), settings, dataset_of(records, np.arange(10) % 2)).model
    assert model.pixel_sizes[-1].tolist() == [0.22, 0.2531]
    numbers = [array.ravel() for array in to_arrays(model).values() if array.dtype == float]
    assert not np.isclose(np.concatenate(numbers), 777.125).any()


def test_a_rare_level_that_the_model_needs_is_pointed_out(tmp_path):
    outcome = run_sheet(tmp_path, planted_sheet(), CLINICAL.replace("selected", "full") + UNPOOLED)
    assert any("5 patients have: syndrome = Cowden" in text for text in outcome.warnings)
    assert "cowden" not in (outcome.out / "model/model.json").read_text().casefold()


@pytest.mark.parametrize("record", ["beside", "absent", "of another model", "damaged"])
def test_training_patients_are_known_only_by_the_models_record(trained, tmp_path, record):
    out = trained[0].out
    model = shutil.copytree(out / "model", tmp_path / "renamed")
    text = files_of(out)["training_record.json"].decode()
    if record == "of another model":
        other = json.loads(text) | {"model": "0" * 32}
        del other["checksum"]
        text = json.dumps(sealed(other))
    elif record == "damaged":
        text = text.replace("clinical", "clinicel")
    if record != "absent":
        (tmp_path / "training_record.json").write_text(text)
    study = write_sheet(tmp_path / "new", planted_sheet()[:4], "")
    said = " ".join(gpu_thyro.predict(model, study, tmp_path / "new/out", **HERE).warnings)
    assert ("trained on 4 patients" in said) == (record == "beside")
    assert ("Could not check for training patients" in said) == (record != "beside")


def test_without_labels_the_record_is_not_missed(trained, tmp_path):
    model = shutil.copytree(trained[0].out / "model", tmp_path / "model")
    study = write_sheet(tmp_path, planted_sheet()[:4].drop(columns="label"), "")
    said = " ".join(gpu_thyro.predict(model, study, tmp_path / "out", **HERE).warnings)
    assert "training patients" not in said
