"""From a locked model to one nodule's page, and to a notebook."""

import html
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gpu_thyro
from gpu_thyro import InputError
from gpu_thyro.cli.commands import app
from gpu_thyro.learn.model_folder import load_models, save_models
from gpu_thyro.stats.contrasts import contrasts
from tests.fusion.test_studies import NAMES, cohort
from tests.studies import HERE, ROOT, charts_unrendered, table
from tests.tables import write_sheet

ODD = ["a/b", "a_b", "A_B", "../../up", "CON", "<b>=1+1"]
FOLDS = {"folds": 2, "repeats": 1, "inner_folds": 2}
CLINICAL = {"predictors": ["x", "y"], "bootstraps": 0}
unwarned = pytest.mark.filterwarnings("ignore::UserWarning")


def words_of(path):
    body = path.read_text("utf-8").split("</style>")[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    study = {
        "cohort": {"sheet": cohort(NAMES, 200).set_index("sample")},
        "validation": FOLDS,
        "mirna": {},
        "clinical": CLINICAL,
        "ultrasound": {},
    }
    with charts_unrendered():
        return gpu_thyro.run(study, tmp_path_factory.mktemp("trained") / "out", **HERE)


@pytest.fixture(scope="module")
def new():
    """The second nodule lacks miRNA, the third has a wild value, and the last had no test."""
    sheet = cohort(NAMES, 6, seed=5).drop(columns=["label", "split"]).assign(sample=ODD)
    sheet.loc[1, sheet.columns.str.startswith("hsa")] = np.nan
    sheet.loc[2, "x"] = 50
    sheet.iloc[5, 1:] = np.nan
    return sheet


@pytest.fixture(scope="module")
def scored(trained, new, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    new.to_excel(folder / "new.xlsx", index=False)
    with charts_unrendered():
        return gpu_thyro.predict(trained.out / "model", folder / "new.xlsx", folder / "out", **HERE)


@pytest.fixture(scope="module")
def model(trained):
    return gpu_thyro.load_model(trained.out / "model")


def test_each_nodule_has_a_page_of_its_own_that_names_nobody_else(scored):
    assert list(scored.pages) == ODD
    assert set(scored.pages.values()) == set((scored.out / "nodules").iterdir())
    assert len({path.name.casefold() for path in scored.pages.values()}) == len(ODD)
    assert (scored.pages["A_B"].name, scored.pages["CON"].name) == ("A_B.html", "_CON.html")
    for name, path in scored.pages.items():
        assert [other for other in ODD if other in words_of(path)] == [name]
        assert not re.search(r"\bs\d{3}\b", path.read_text("utf-8"))


def test_a_page_gives_the_result_its_evidence_and_the_validation(trained, scored, new):
    whole, lacking, wild, *_, untested = map(words_of, scored.pages.values())
    fused = scored.predictions["fusion"].iloc[1]
    assert f"{fused['probability']:.0%}, called {fused['call']}" in lacking
    assert f"the threshold of {fused['threshold']:.0%}" in lacking
    assert "Not done, or not in the sheet: miRNA." in lacking
    assert re.search(r"miRNA is the likeliest to change the call, with a chance of \d+%", lacking)
    assert "Clinical nomogram gave no call: x = 50 is outside the training range" in wild
    assert "points" not in wild
    assert "No test was done." in untested
    assert "The next test" not in whole

    scale = pd.read_csv(trained.out / "clinical/points.csv").query("predictor == 'x'")
    points = np.interp(new["x"][0], scale["value"], scale["points"])
    training = trained.features["clinical"][:180]
    medians = [training["x"][outcome::2].median() for outcome in (0, 1)]
    shown = re.search(rf"x {new['x'][0]:g}: {points:.0f} points (\S+) (\S+)", whole)
    assert list(map(float, shown.groups())) == pytest.approx(medians, abs=0.05)
    area = trained.metrics["fusion"]["cv"]["auc"]
    assert (
        "Cross-validation 90 / 90 {estimate:.2f} ({lower:.2f} to {upper:.2f})".format(**area)
        in whole
    )
    assert "ACR TI-RADS TR" in whole
    assert re.search(r"hsa-miR-10\d at -?\d\.\d\d: (not )?above", whole)


def test_the_report_says_what_testing_in_order_would_have_saved(trained):
    assert "Testing in order, and stopping once sure" in trained.report.read_text("utf-8")
    saved = pd.read_csv(trained.out / "fusion/testing_in_order.csv").query("set == 'cv'")
    accuracy = trained.metrics["fusion"]["cv"]
    every = [3 * 180, accuracy["false_negatives"], accuracy["auc"]["estimate"]]
    assert saved[["tests", "cancers_missed", "auc"]].iloc[0].tolist() == pytest.approx(every)
    assert (saved["tests"].diff()[1:] < 0).all()


def test_one_command_takes_a_one_row_sheet_to_its_page(trained, new, tmp_path):
    new[:1].assign(sample="P1").to_csv(tmp_path / "today.txt", sep="\t", index=False)
    arguments = "predict", trained.out / "model", tmp_path / "today.txt", "--workers", 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("signal.signal", lambda *_: None)
        result = CliRunner().invoke(app, list(map(str, arguments)))
    assert f"Page: {tmp_path / 'today-results/nodules/P1.html'}" in result.output
    assert "combines 3 of the model's 3 tests" in words_of(
        tmp_path / "today-results/nodules/P1.html"
    )


def test_a_model_at_chance_claims_nothing_however_well_a_new_cohort_goes(trained, tmp_path):
    locked = load_models(trained.out / "model", [*NAMES, "fusion"])
    card = locked.models["fusion"].card
    failed = {"cv": card.accuracy["cv"].model_copy(update={"beats_chance": False})}
    fusion = replace(locked.models["fusion"], card=card.model_copy(update={"accuracy": failed}))
    save_models(tmp_path, replace(locked, models=locked.models | {"fusion": fusion}))
    sheet = cohort(NAMES, 60, seed=9).assign(bethesda="III", sample=range(1000, 1060))
    outcome = gpu_thyro.predict(tmp_path / "model", sheet, tmp_path / "new", **HERE)
    assert outcome.metrics["fusion"]["new"]["auc"]["lower"] > 0.5
    avoided = pd.read_csv(outcome.out / "fusion/decisions.csv", index_col="modality")
    assert avoided.at["fusion", "surgeries_avoided"] == 0 < avoided["surgeries_avoided"].max()
    assert not (outcome.out / "fusion/testing_in_order.csv").exists()
    assert "could not be told from chance" in outcome.warnings[-1]
    assert "this model could not be told from chance" in words_of(outcome.pages["1000"])


def test_an_edited_validation_is_refused(trained, tmp_path):
    path = shutil.copytree(trained.out / "model", tmp_path / "model") / "validation.json"
    content = json.loads(path.read_text())
    content["cards"]["fusion"]["accuracy"]["cv"]["auc"][0] = 0.99
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged or edited"):
        gpu_thyro.load_model(path.parent)


def test_the_training_classes_are_kept_without_what_few_patients_had():
    outcomes, patients = np.arange(40) % 2, np.arange(40)
    samples = [
        {"noise": float(row // 2), "marker": row % 2 + row / 77, "kind": "a"} for row in patients
    ]
    samples[0] |= {"kind": "Cowden", "once": 3.0, "marker": -777.0}
    found = contrasts(samples, outcomes, patients)
    assert list(found) == ["marker", "kind", "noise"]
    assert found["kind"].shares == ({"a": 0.95}, {"a": 1.0})
    assert found["marker"].quartiles == ((0.1, 0.2, 0.4), (1.1, 1.3, 1.4))
    assert contrasts(samples, outcomes, patients % 8) == {}


@unwarned
def test_a_loaded_model_scores_a_frame_as_the_command_does(model, scored, new):
    frame = new.set_axis(list("uvwxyz"))[::-1]
    before = frame.copy()
    for test in (None, *NAMES):
        found = model.predict(frame, test=test)
        assert list(found) == ["sample", "probability", "call", "reason"]
        assert found.index.equals(frame.index)
        expected = scored.predictions[test or "fusion"].set_index("sample")
        pd.testing.assert_frame_equal(
            found.set_index("sample").loc[expected.index], expected[list(found)[1:]], rtol=1e-12
        )
        assert found.loc["z", ["call", "reason"]].tolist() == ["no-call", "no test was done"]
    assert frame.equals(before)
    assert model.predict(frame[:0]).empty


@unwarned
def test_a_frame_may_hold_any_of_pandas_types_and_name_its_plates(model, new, tmp_path):
    expected = model.predict(new)["probability"]
    typed = new.convert_dtypes().astype({"x": "float32", "shape": "category"})
    assert model.predict(typed.drop(columns="sample"))["probability"].equals(expected)
    is_ct = new.columns.str.startswith("hsa")
    new.loc[:, is_ct | (new.columns == "sample")].to_csv(tmp_path / "plate.csv", index=False)
    apart = new.loc[:, ~is_ct].assign(mirna_file=tmp_path / "plate.csv")
    assert model.predict(apart)["probability"].equals(expected)


@pytest.mark.filterwarnings("error")
def test_one_test_alone_minds_no_other_tests_columns(model, new):
    expected = model.predict(new, test="ultrasound")
    for frame in (new.drop(columns="x"), new.assign(x="soon")):
        assert model.predict(frame, test="ultrasound").equals(expected)


def test_a_frames_faults_are_named(model, new):
    with pytest.warns(UserWarning, match=r"\[clinical\] is not used.*no column 'x'"):
        assert "without clinical" in model.predict(new.drop(columns="x"))["reason"][0]
    with pytest.raises(
        InputError, match="the DataFrame, row 1, column 'x': 'soon' is not a number"
    ):
        model.predict(new[:2].assign(x=[1, "soon"]))
    with pytest.raises(InputError, match="Did you mean 'mirna'"):
        model.predict(new, test="miRNAs")
    with pytest.raises(InputError, match="alone is no study"):
        gpu_thyro.check(new)


def test_a_dict_is_the_same_study_as_its_file(tmp_path):
    sheet = cohort(NAMES, 20)
    tables = '[mirna]\nfiles = "sheet.csv"\n[clinical]\npredictors = ["x", "y"]\n[ultrasound]'
    saved = gpu_thyro.extract(write_sheet(tmp_path, sheet, tables), tmp_path / "saved", **HERE)
    predictors = sheet.columns[sheet.columns.str.len() == 1]
    study = {"mirna": {}, "clinical": {"predictors": predictors}, "ultrasound": {}}
    held = gpu_thyro.extract(study | {"cohort": {"sheet": sheet}}, tmp_path / "held", **HERE)
    for name in NAMES:
        pd.testing.assert_frame_equal(held.features[name], saved.features[name])
        assert list(held.features[name]["sample"]) == list(
            table(held.out / name / "features.csv").index
        )
    assert "20 rows" in held._repr_html_()
    on_disk = study | {"cohort": {"sheet": tmp_path / "sheet.csv"}}
    assert gpu_thyro.check(on_disk).summary == gpu_thyro.check(tmp_path / "study.toml").summary


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = re.search("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    exec(example, names := {})
    assert list(names["risks"]["call"]) == ["malignant", "benign"]
    assert len(names["missed"]) == names["outcome"].metrics["clinical"]["cv"]["false_negatives"]
    assert re.search(r"calcitonin 5.2: \d+ points", words_of(names["pages"]["A"]))
    area = names["outcome"].metrics["clinical"]["cv"]["auc"]["estimate"]
    assert f"{area:.2f} (" in replace(names["outcome"], warnings=["<b>"])._repr_html_()
    assert "<b>" not in replace(names["outcome"], warnings=["<b>"])._repr_html_()
