"""The three scikit-learn classifiers: its own checks, and that they are what a study fits."""

import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpu_thyro import NoCallWarning
from gpu_thyro.clinical import NomogramClassifier
from gpu_thyro.learn.dataset import Dataset
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.mirna import MirnaClassifier
from gpu_thyro.ultrasound import NetworkClassifier
from gpu_thyro.ultrasound.simulate import simulate_reports
from gpu_thyro.workflow.stages.plan import make_plan
from tests.datasets import as_bytes
from tests.tables import clinical_sheet, cohort_of, ct_sheet, write_sheet

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CLASSIFIERS = {
    "clinical": NomogramClassifier,
    "ultrasound": NetworkClassifier,
    "mirna": MirnaClassifier,
}


# The checks feed unnamed random numbers, which are no findings and no Cts. These two turn them into
# such on their way to the reader. All else, from validation to calls, is the classifier's own.
class NetworkOnNumbers(NetworkClassifier):
    def _read(self, frame, *others):
        x = frame.to_numpy(float)
        findings = {
            "margin": np.where(x[:, 0] > 0.5, "spiculated", "smooth"),
            "echogenicity": np.where(x[:, -1] > 0.5, "hypoechoic", "isoechoic"),
        }
        return super()._read(pd.DataFrame(findings), *others)


class MirnaOnNumbers(MirnaClassifier):
    def _read(self, frame, *others):
        cts = (25 + np.arcsinh(frame.astype(float))).set_axis(range(frame.shape[1]), axis=1)
        return super()._read(cts.add_prefix("miR-").assign(U6=20), *others)


@parametrize_with_checks(
    [
        NomogramClassifier(inner_folds=2),
        NetworkOnNumbers(inner_folds=2),
        MirnaOnNumbers(inner_folds=2, normalisers=1, non_detects=(), min_amplified=0.5),
    ],
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def reports(count=60):
    columns, _ = simulate_reports(None, cohort_of(count)["sample"], np.arange(count) % 2, seed=0)
    sheet = cohort_of(count).assign(**columns)
    sheet.loc[::7, ["age", "calcification"]] = None, "possible microcalcifications"
    return sheet


def cts():
    """One marker is often not detected, which the cycler writes as 40."""
    sheet = ct_sheet(30, 8)
    sheet.iloc[2:12:2, 2] = 40
    sheet.iloc[3, 4] = np.nan
    return sheet


STUDIES = {
    "clinical": (
        clinical_sheet,
        'predictors = ["age", "tsh", "bethesda", "hoarse", "size"]\nlog = ["tsh"]\nmodel = "auto"',
        {"log": ["tsh"], "model": "auto"},
    ),
    "ultrasound": (reports, "prevalence = 0.1", {"prevalence": 0.1}),
    "mirna": (cts, 'files = "sheet.csv"\nmin_amplified = 0.8', {"min_amplified": 0.8}),
}
each_classifier = pytest.mark.parametrize("name", CLASSIFIERS)


def nodules(name):
    sheet = STUDIES[name][0]().set_index("sample")
    return sheet.drop(columns="label"), sheet["label"]


@each_classifier
def test_a_study_fits_this_class_and_gets_the_same_model_and_reasons(name, tmp_path, monkeypatch):
    make_sheet, keys, parameters = STUDIES[name]
    sheet = make_sheet().assign(patient=lambda rows: rows.index // 2)
    plan = make_plan(write_sheet(tmp_path, sheet, f"[{name}]\n{keys}"), "run")
    (part,), (x, y) = plan.parts, nodules(name)
    data = Dataset(plan.samples.loc[list(part.inputs.samples)], part.inputs.rows)
    ours = CLASSIFIERS[name](**parameters, inner_folds=3, random_state=4).fit(
        x, y, sheet["patient"]
    )

    fit = part.modality.fit(part.settings, data, Folds(3, seed=4), Backend())
    assert as_bytes(ours.model_) == as_bytes(fit.model)
    np.testing.assert_array_equal(ours.inner_risks_, fit.inner_risks)
    expected = part.modality.predict(fit.model, data)
    found = pickle.loads(pickle.dumps(ours)).assess(x)
    assert found.index.equals(x.index)
    assert found["reason"].any()
    for column in expected:
        np.testing.assert_array_equal(found[column], expected[column])


@pytest.mark.parametrize(
    ("name", "for_files_and_report"),
    [
        ("clinical", {"predictors", "bootstraps", "low_risk", "high_risk"}),
        ("ultrasound", {"ratings"}),
        ("mirna", {"files", "plate_map", "targets", "ignore", "calibrator"}),
    ],
)
def test_every_key_that_a_fit_may_read_is_a_documented_parameter(name, for_files_and_report):
    kind = CLASSIFIERS[name]
    defaults, keys = kind().get_params(), kind._modality.settings_type.model_fields
    of_wells = {"replicate_spread_cycles", "ntc_margin_cycles"}
    assert keys.keys() - defaults.keys() - of_wells == for_files_and_report
    for key in keys.keys() & defaults.keys():
        assert (defaults[key] or None) == (keys[key].get_default(call_default_factory=True) or None)
    documented = re.findall(r"^(\w+) :", inspect.getdoc(kind).split("Attributes")[0], re.M)
    assert documented == list(inspect.signature(kind).parameters)


@each_classifier
def test_it_is_tuned_and_validated_by_patient_in_a_pipeline(name):
    (x, y), classifier = nodules(name), CLASSIFIERS[name](inner_folds=2)
    patients = np.arange(len(x)) // 2
    pipeline = Pipeline([("copy", FunctionTransformer(pd.DataFrame.copy)), ("risk", classifier)])
    search = GridSearchCV(
        pipeline,
        {"risk__random_state": np.arange(1)},
        scoring="roc_auc",
        cv=GroupKFold(2),
        error_score="raise",
    )
    assert search.fit(x, y, groups=patients, risk__patients=patients).best_score_ > 0.7


def test_a_no_call_is_named_and_gets_the_prevalence_only_where_a_number_is_needed():
    x, y = nodules("clinical")
    fitted = NomogramClassifier().fit(x[1:], y[1:])
    new = x[:3].assign(age=[50, 5000, 50])
    new.iloc[2] = None
    found = fitted.assess(new)
    assert (found["call"] == "no-call").tolist() == [False, True, True]
    assert "check the value and its unit" in found["reason"].iloc[1]
    with pytest.warns(NoCallWarning, match="2 nodules of 3"):
        risks = fitted.predict_proba(new)[:, 1]
    assert risks.tolist() == [found["probability"].iloc[0], 40 / 79, 40 / 79]
    assert fitted.predict(new)[1:].tolist() == ["malignant"] * 2


@each_classifier
def test_a_blank_row_is_scored_alike_alone_and_among_others(name):
    x, y = nodules(name)
    fitted, new = CLASSIFIERS[name](inner_folds=2).fit(x, y), x.reindex(["blank", x.index[0]])
    pd.testing.assert_frame_equal(fitted.assess(new[:1]), fitted.assess(new)[:1])


def test_a_decimal_comma_in_one_column_does_not_regroup_anothers_numbers():
    x, y = nodules("clinical")
    fitted = NomogramClassifier().fit(x[["age", "tsh"]], y)
    point, comma = (pd.DataFrame({"age": [age], "tsh": [1.234]}) for age in (50.5, "50,5"))
    pd.testing.assert_frame_equal(fitted.assess(comma), fitted.assess(point))


def test_the_mirna_tree_shows_its_delta_cts_and_rules():
    x = pd.DataFrame({"miR-21": [24, 28] * 10, "U6": 20, "cel-miR-39": 15})
    fitted = MirnaClassifier(normalisers="U6", inner_folds=2).fit(x, [1, 0] * 10)
    new = x[:3].assign(U6=[21, 20, "Undetermined"])
    np.testing.assert_array_equal(fitted.delta_cts(new)["miR-21 vs U6"], [-3, -8, np.nan])
    assert fitted.rules()["rule"].tolist() == [f"(miR-21 vs U6) {side} -6.00" for side in "≤>"]


def test_the_disease_is_positive_whichever_way_the_labels_sort():
    x, y = nodules("ultrasound")
    usual, named, stated = (
        NetworkClassifier(tables="literature", positive=positive).fit(x, y.map(labels))
        for labels, positive in (
            ({"benign": 0, "malignant": 1}, None),
            ({"benign": "goitre", "malignant": "carcinoma"}, None),
            ({"benign": "b", "malignant": "a"}, "a"),
        )
    )
    for other in (named, stated):
        np.testing.assert_array_equal(other.predict_proba(x), usual.predict_proba(x)[:, ::-1])
        np.testing.assert_array_equal(other.predict(x) == other.positive_, usual.predict(x))


def test_codes_are_levels_by_name_or_by_dtype_and_findings_by_their_meanings():
    x, y = nodules("clinical")
    x = x[["age"]].assign(lobe=np.arange(80) % 3)
    named = NomogramClassifier(categorical=x.columns[1:]).fit(x, y).coefficients()
    assert named.index.tolist() == ["Intercept", "age", "lobe=1", "lobe=2"]
    assert NomogramClassifier().fit(x.astype({"lobe": "category"}), y).coefficients().equals(named)
    network = NetworkClassifier(codes={"lobe": {1: "intrinsic vascularity"}}).fit(x, y)
    assert network.likelihood_ratios()["term"].tolist() == ["intrinsic_vascularity"]


@pytest.mark.parametrize(
    ("name", "parameters", "change", "message"),
    [
        ("clinical", {"knots": 9}, {}, "NomogramClassifier: knots = 9 is not allowed"),
        ("clinical", {"threshold": 20}, {}, "threshold = 20 is not allowed"),
        ("clinical", {"positive": "ill"}, {}, "'ill' is not one of the classes"),
        ("clinical", {}, {"age": [*range(79), "old"]}, "row 79, column 'age': 'old' is not a"),
        ("ultrasound", {}, {"margin": 2}, "'margin' holds the codes 2"),
        ("mirna", {}, {"hsa-miR-100": -1.5}, "'-1.5' is not a Ct"),
        ("mirna", {}, {"miR-100": 25}, "another column is the same assay"),
        ("mirna", {"normalisers": ["U6"]}, {}, "the target 'U6'"),
    ],
)
def test_what_is_wrong_is_named(name, parameters, change, message):
    x, y = nodules(name)
    with pytest.raises(ValueError, match=message):
        CLASSIFIERS[name](**parameters).fit(x.assign(**change), y)


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs/scikit-learn.md").read_text()
    notebook = {}
    for cell in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(cell, notebook)
    assert min(notebook["aucs"].values()) > 0.7
    assert notebook["results"]["call"].tolist() == ["malignant", "benign", "no-call"]
    assert '"calls": ["benign", "malignant"]' in Path("calculator.html").read_text(encoding="utf-8")
