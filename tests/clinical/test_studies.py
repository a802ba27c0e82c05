import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss

import gpu_thyro
from gpu_thyro.clinical import ClinicalSettings, fit_nomogram
from gpu_thyro.clinical.modality import Clinical
from gpu_thyro.clinical.points import Points
from gpu_thyro.workflow.stages.plan import make_plan
from tests.datasets import dataset_of, fit
from tests.studies import HERE, table
from tests.tables import clinical_sheet, cohort_of, predict_sheet, run_sheet, write_sheet

CLINICAL = '[clinical]\npredictors = ["age", "tsh", "bethesda", "hoarse", "size"]\nbootstraps = 20'


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    sheet = clinical_sheet().replace({"size": {">4 cm": "</script> $x$ >4"}})
    return run_sheet(tmp_path_factory.mktemp("clinical"), sheet, CLINICAL)


def rows_of(folder, sheet, tables=CLINICAL, **options):
    return make_plan(write_sheet(folder, sheet, tables, **options), "check").parts[0].inputs.rows


def test_without_a_penalty_it_is_plain_logistic_regression():
    sheet = clinical_sheet(200).dropna()
    x, outcomes = sheet[["age", "tsh"]], (sheet["label"] == "malignant").astype(int)
    ours, theirs = (
        fit_nomogram(x, outcomes, penalty=0),
        sm.Logit(outcomes, sm.add_constant(x)).fit(),
    )
    np.testing.assert_allclose(ours.variants.full.coefficients, theirs.params, 1e-8)
    np.testing.assert_allclose(ours.variants.full.covariance, theirs.cov_params(), 1e-7)


@settings(max_examples=15)
@given(st.integers(-12, 12), st.integers(0, 10**6), st.permutations("abc"))
def test_neither_units_nor_the_reference_level_change_a_risk(power, shift, names):
    sheet = clinical_sheet()
    x, outcomes = sheet[["age", "tsh", "size"]], sheet["label"] == "malignant"
    renamed = x["size"].map(dict(zip(x["size"].unique(), names, strict=True)))
    other = x.assign(tsh=x["tsh"] * 10.0**power, age=shift - x["age"], size=renamed)
    fits = [fit_nomogram(own, outcomes) for own in (x, other)]
    for variant in ("full", "selected"):
        np.testing.assert_allclose(*(one.variants.model(variant).risks(one.values) for one in fits))


def test_points_add_up_to_the_risk_and_the_widest_predictor_spans_100():
    sheet = clinical_sheet()
    fitted = fit_nomogram(sheet.drop(columns=["sample", "label"]), sheet["label"] == "malignant")
    points = Points.of(fitted.variants.model("full"))
    each = points.of_samples(fitted.values)
    np.testing.assert_allclose(each.sum(1), points.total_for(points.model.risks(fitted.values)))
    np.testing.assert_allclose([*each.min(0), each.max()], [0] * 5 + [100], atol=1e-9)


def test_spellings_give_the_clean_sheets_values(tmp_path):
    sheet, rng = clinical_sheet(), np.random.default_rng(0)
    spellings = {
        "II": ["2", "Benign", "Bethesda II", "Benign (II)", "II - colloid"],
        "III": ["3", "AUS/FLUS", "iii (AUS)", "AUS-FLUS (Bethesda III)"],
        "IV": ["4.0", "FN/SFN", "Category IV", "Suspicious for follicular neoplasm (SFN)"],
        "V": ["5", "suspicious for malignancy", "V - suspicious for PTC"],
        "yes": ["Y", "TRUE", "T", "1", "present"],
        "no": ["n", "False", "f", "0", "neg"],
        "<=1 cm": ["≤1 cm", "<= 1 CM"],
    }
    messy = sheet.map(lambda cell: rng.choice(spellings[cell]) if cell in spellings else cell)
    clean = rows_of(tmp_path / "a", sheet)
    other = rows_of(tmp_path / "b", messy, sep=";", decimal=",", na_rep="n/a")
    np.testing.assert_array_equal(clean["numbers"], other["numbers"])
    np.testing.assert_array_equal(clean["keys"], other["keys"])
    assert list(other.common["kinds"]) == ["number", "number", "bethesda", "yes/no", "levels"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("4O", "row 5, column 'age': '4O' is not a number"),
        ("400 months", "is unlike the numbers"),
        ("old", "'old' is not a number"),
    ],
)
def test_a_slip_among_numbers_is_named_and_never_makes_levels(tmp_path, cell, message):
    sheet = clinical_sheet().astype({"age": str})
    sheet.loc[3, "age"] = cell
    with pytest.raises(gpu_thyro.InputError, match=message):
        rows_of(tmp_path, sheet)


def test_units_and_detection_limits_in_cells(tmp_path):
    sheet = clinical_sheet().assign(age=lambda own: own["age"].astype(str) + " y")
    sheet["tsh"] = sheet["tsh"].astype(object).mask(sheet.index == 1, "<0.01")
    rows = rows_of(tmp_path, sheet)
    assert (rows.common["units"][0], rows["numbers"][1, 1]) == ("y", 0.01)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["2", "3", "4a", "4b", "5"], "levels"),
        ("x", ["<0.1", "0.2", "0.5", "12"], "number"),
        ("x", ["2.6", "2.0 cm", "-"], "number"),
        ("cytology", ["2", "3", "4", "6"], "bethesda"),
        ("cytology", ["2", "3", "4"], "levels"),
        ("bethesda_iv", ["0", "1"], "yes/no"),
        ("x", ["T", "F"], "yes/no"),
        ("x", ["F", "N"], "levels"),
        ("sex", ["0", "1"], "levels"),
    ],
)
def test_what_a_column_is_taken_for(tmp_path, name, cells, kind):
    sheet = cohort_of(20).assign(**{name: np.resize(cells, 20)})
    assert rows_of(tmp_path, sheet, f'[clinical]\npredictors = "{name}"').common["kinds"] == kind


def test_letters_among_other_codes_stay_apart(tmp_path):
    sheet = cohort_of(20).assign(x=["F", "N", "P", "T", "Y"] * 4)
    rows = rows_of(tmp_path, sheet, '[clinical]\npredictors = "x"')
    assert len(np.unique(rows["keys"])) == 5


def test_predict_reads_a_lone_f_as_the_models_no(trained, tmp_path):
    new = clinical_sheet(3).assign(size="1-4 cm", label="")
    word, letter = (
        predict_sheet(trained, tmp_path / cell, new.assign(hoarse=cell), "[clinical]", "clinical")
        for cell in ("no", "F")
    )
    assert letter["probability"].tolist() == word["probability"].tolist()


def test_a_subgroup_has_one_level_for_each_answer(tmp_path):
    sheet = clinical_sheet(60).assign(site=["T", "TRUE", "F", "no"] * 15)
    outcome = run_sheet(tmp_path, sheet, CLINICAL, validation='repeats = 1\nsubgroups = "site"')
    levels = outcome.metrics["clinical"]["cv"]["subgroups"]["site"]
    assert {level: own["n"] for level, own in levels.items()} == {"no": 30, "yes": 30}


def test_predict_refuses_a_unit_that_cannot_be_the_models(trained, tmp_path):
    with pytest.raises(gpu_thyro.InputError, match="'age' is in 'months'"):
        predict_sheet(
            trained, tmp_path, clinical_sheet(3).assign(age="600 months"), "[clinical]", ""
        )


def test_the_label_is_no_predictor(tmp_path):
    with pytest.raises(gpu_thyro.InputError, match="'Label' is the label column"):
        rows_of(tmp_path, clinical_sheet(), '[clinical]\npredictors = ["age", "Label"]')


def test_no_row_is_dropped_and_missing_values_are_counted(trained):
    missing = clinical_sheet()["tsh"].isna()
    scored = table(trained.out / "clinical/predictions.csv")
    assert scored["probability"].notna().sum() == len(missing)
    assert list(scored["reason"].fillna("").str.contains("model without tsh")) == list(missing)
    assert pd.read_csv(trained.out / "clinical/qc.csv")["missing"].sum() == missing.sum() > 0


def test_an_unseen_level_is_a_no_call_that_names_it(trained, tmp_path):
    new = clinical_sheet(3).assign(bethesda=["III", "malignant", None], size="1-4 cm", label="")
    scored = predict_sheet(trained, tmp_path, new, "[clinical]", "clinical")
    assert list(scored["call"] == "no-call") == [False, True, False]
    assert scored["reason"].iloc[1] == "bethesda = 'malignant' was rare or not seen in training"


def test_separation_is_named_and_needs_a_penalty(tmp_path):
    sheet = clinical_sheet()
    sheet.loc[(sheet["bethesda"] == "V") & (sheet["label"] == "benign"), "bethesda"] = "IV"
    assert "only one class has bethesda = V" in " ".join(
        run_sheet(tmp_path, sheet, CLINICAL).warnings
    )
    with pytest.raises(gpu_thyro.InputError, match=r"only one class has bethesda = V"):
        run_sheet(tmp_path, sheet, CLINICAL + "\npenalty = 0")


def test_the_variant_that_wins_inner_validation_is_locked(tmp_path):
    rng, sheet, winners = np.random.default_rng(0), cohort_of(100), set()
    outcomes, patients = np.arange(100) % 2, sheet["sample"].to_numpy(str)
    for effects in [[1.2] + [0] * 11, [0.45] * 12] * 3:
        x = pd.DataFrame(rng.normal(np.outer(outcomes, effects))).add_prefix("x")
        study = f"[clinical]\npredictors = {json.dumps(list(x))}"
        training = dataset_of(rows_of(tmp_path, sheet.join(x), study), outcomes, patients)
        fits = {
            name: fit(Clinical(), ClinicalSettings(model=name), training)
            for name in ("full", "selected", "auto")
        }
        best = min(
            ("full", "selected"), key=lambda name: log_loss(outcomes, fits[name].inner_risks)
        )
        assert fits["auto"].model.variant == best
        winners.add(best)
    assert winners == {"full", "selected"}


def test_the_full_model_is_locked_by_default_with_the_selected_one_beside_it(trained):
    assert np.load(trained.out / "model/clinical.npz")["is_kept"].all()
    variants, held_out = (trained.metrics["clinical"][key] for key in ("variants", "cv"))
    assert variants["full"]["auc"]["estimate"] == pytest.approx(held_out["auc"]["estimate"])
    assert variants["selected"]["auc"] != variants["full"]["auc"]


@pytest.mark.shared
def test_the_xi_cohort(shared, tmp_path):
    outcome = gpu_thyro.run(shared / "studies/clinical_xi.toml", tmp_path, **HERE)
    held_out = outcome.metrics["clinical"]["cv"]
    assert 0.81 <= held_out["auc"]["estimate"] < 0.88
    assert 0.85 <= held_out["calibration"]["slope"]["estimate"] <= 1.15


def test_odds_ratios_are_against_the_commonest_level_where_the_first_is_rare():
    rng = np.random.default_rng(0)
    levels = rng.choice(["a", "b", "c"], 400, p=[0.03, 0.27, 0.7])
    outcomes = (rng.random(400) < np.where(levels == "b", 0.6, 0.3)).astype(int)

    def table(names):
        sheet = pd.DataFrame({"kind": pd.Series(levels).map(dict(zip("abc", names, strict=True)))})
        return fit_nomogram(sheet, outcomes, penalty=1).coefficients().query("model == 'full'")[1:]

    rare_first, common_first = table("abc"), table(["x", "w", "v"])
    assert rare_first["term"].tolist() == ["kind=b", "kind=c"]
    assert rare_first["contrast"].tolist() == ["b vs c", "a vs c"]
    assert common_first["contrast"].tolist() == ["w vs v", "x vs v"]
    figures = ["odds_ratio", "lower", "upper", "p_value"]
    np.testing.assert_allclose(rare_first[figures], common_first[figures], 1e-7)
