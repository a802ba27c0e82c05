import subprocess
import sys
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import gpu_thyro
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.plain_arrays import from_arrays
from gpu_thyro.mirna import MirnaSettings
from gpu_thyro.mirna.analyses import select_then_validate
from gpu_thyro.mirna.candidates import Candidates
from gpu_thyro.mirna.modality import Mirna
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.modality.analyses import Training
from gpu_thyro.stats.roc import auc
from tests.datasets import ct_rows, dataset_of, fit, risks_of
from tests.studies import HERE, HERE_ON_CUDA, files_of, stages_of, table
from tests.tables import QUICK, ct_sheet, predict_sheet, run_sheet, write_sheet

MIRNA = '[mirna]\nfiles = "sheet.csv"'
DEFAULTS = MirnaSettings(files="none")


def rows_of(sheet):
    return ct_rows(sheet.iloc[:, 2:].to_numpy(float), list(sheet.columns[2:]))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return run_sheet(tmp_path_factory.mktemp("mirna"), ct_sheet(), MIRNA)


@pytest.fixture
def predict(trained, tmp_path):
    return lambda sheet: predict_sheet(trained, tmp_path, sheet, MIRNA, "mirna")


@pytest.fixture(scope="module")
def needed(trained):
    """The locked model's discriminators, and its normalisers."""
    used = pd.read_csv(trained.out / "mirna/markers.csv").query("in_model").groupby("role")
    return [own["target"].tolist() for _, own in used]


def test_the_papers_shape_gives_its_9625_features():
    sheet = ct_sheet(78, 96)
    sheet.iloc[:4, 2:33] = np.nan
    sheet.iloc[:3, 33] = np.nan
    candidates = Candidates.of(rows_of(sheet), DEFAULTS)
    assert (len(candidates.discriminators), len(candidates.sets)) == (55, 175)
    assert set(sheet.columns[2 + candidates.normalisers]) == set(
        sheet.iloc[:, 33:].std().nsmallest(10).index
    )


def test_a_failed_sample_does_not_cost_the_cohort_its_targets():
    sheet = ct_sheet(12)
    sheet.iloc[0, 2:] = np.nan
    assert Candidates.of(rows_of(sheet), DEFAULTS).normalisers.tolist() == list(range(6, 12))


@pytest.mark.slow
def test_noise_of_the_papers_shape_scores_at_chance_unless_selection_leaks():
    outcomes, nested, leaky = np.arange(78) % 2, [], []
    for seed in range(20):
        data = dataset_of(rows_of(ct_sheet(78, 65, effect=0, seed=seed)), outcomes)
        folds, risks = Folds(10, seed=seed).deal(outcomes, data.patients), np.empty(78)
        for fold in folds:
            model = fit(Mirna(), DEFAULTS, data.take(fold.training)).model
            risks[fold.held_out] = risks_of(Mirna(), model, data.extracts.take(fold.held_out))
        nested.append(auc(outcomes, risks))
        paper = select_then_validate(DEFAULTS, Training(data, folds, locked=None, seed=0))
        leaky.append(paper["auc"]["estimate"])
    assert 0.44 <= np.mean(nested) <= 0.56
    assert np.mean(leaky) > 0.65


def test_row_and_column_order_change_no_model(trained, tmp_path):
    sheet = ct_sheet().iloc[::-1, ::-1]
    other = files_of(run_sheet(tmp_path, sheet, MIRNA).out)
    assert other["model/mirna.npz"] == files_of(trained.out)["model/mirna.npz"]


def test_neither_order_batch_nor_a_constant_changes_a_call(predict, needed):
    sheet = ct_sheet(30, seed=1)
    expected = predict(sheet)["probability"]
    assert expected.nunique() > 1
    shifted = sheet.copy()
    shifted.iloc[:, 2:] += np.random.default_rng(0).uniform(-3, 3, (30, 1))
    alone = sheet.loc[[7], ["sample", *needed[0], *needed[1]]].assign(age=50)
    for other in (sheet.iloc[::-1, ::-1], shifted, alone):
        found = predict(other)["probability"]
        assert found.equals(expected[found.index])


def test_a_failed_normaliser_is_a_no_call_and_an_absent_marker_is_not(predict, needed):
    (marker, *_), (normaliser, *_) = needed
    sheet = ct_sheet(5, seed=1).astype(object)
    sheet.loc[0, normaliser], sheet.loc[1, normaliser] = "Undetermined", 34
    sheet.loc[2, marker], sheet.loc[3, marker] = "", "Undetermined"
    found = predict(sheet)
    assert found["reason"].tolist() == [
        f"normaliser not detected: {normaliser}",
        f"normaliser far outside its training range: {normaliser}",
        f"not run: {marker}",
        f"not detected, so set to 40: {marker}",
        "",
    ]
    assert found["probability"].isna().tolist() == [True] * 3 + [False] * 2


def test_a_marker_far_outside_its_training_range_is_a_no_call_where_it_decides(predict, needed):
    cts, marker = [8.0, 38.5, 19.0, 28.0], needed[0][0]
    sheet = ct_sheet(6, seed=1).iloc[np.repeat(range(6), 4)].drop(columns="label")
    found = predict(sheet.assign(**{marker: cts * 6, "sample": [*ascii_lowercase[:24]]}))
    risks = found["probability"].to_numpy().reshape(6, 4)
    decides = np.abs(logit(risks[:, 2]) - logit(risks[:, 3])) > 1
    assert decides.any()
    assert np.isnan(risks).tolist() == [[is_so, is_so, False, False] for is_so in decides]
    is_named = found["reason"].str.match(f"delta-Ct of {marker} vs .* far outside")
    assert is_named.tolist() == [True, True, False, False] * 6


def test_a_released_model_is_guarded_by_its_ranges_of_cts():
    stored = np.load(Path(__file__).parents[1] / "data/released/format1/model/mirna.npz")
    model = from_arrays(MirnaModel, stored)
    cts = np.tile(model.ct_ranges.mean(axis=1), (2, 1))
    cts[1, model.discriminators] = 5
    order = np.argsort(model.assays)
    risks = risks_of(Mirna(), model, ct_rows(cts[:, order], model.assays[order]))
    assert np.isnan(risks).tolist() == [False, True]


def test_a_stand_in_is_no_normaliser_and_the_model_remembers_it(tmp_path):
    sheet = ct_sheet().assign(**{"hsa-miR-999": 35.0})
    trained = run_sheet(tmp_path, sheet, MIRNA)
    assert "miR-999" not in (trained.out / "mirna/normalisers.csv").read_text()
    lone = ct_sheet(1).assign(**{"hsa-miR-100": 35.0})
    found = predict_sheet(trained, tmp_path / "new", lone, MIRNA, "mirna")
    assert found["reason"].item() == "not detected, so set to 35: hsa-miR-100"


def test_the_rules_give_the_models_risks(trained, predict):
    rules = pd.read_csv(trained.out / "mirna/rules.csv")
    by_rule = np.repeat(rules["probability"], rules["negatives"] + rules["positives"])
    assert sorted(by_rule) == pytest.approx(sorted(predict(ct_sheet())["probability"]))


def test_predict_does_not_judge_itself_on_its_training_samples(trained, tmp_path):
    study = write_sheet(tmp_path, pd.concat([ct_sheet()[:6], ct_sheet(seed=1)[6:]]), MIRNA)
    outcome = gpu_thyro.predict(trained.out / "model", study, tmp_path / "new", **HERE)
    assert outcome.metrics["mirna"]["new"]["n"] == 34


def test_fits_rank_on_the_gpu_when_asked_and_give_the_same_model(tmp_path, host_card):
    sheet, tables = ct_sheet(12, 4), MIRNA
    on_cpu = run_sheet(tmp_path / "cpu", sheet, tables).out
    on_gpu = gpu_thyro.run(
        write_sheet(tmp_path, sheet, tables), tmp_path / "out", **HERE_ON_CUDA
    ).out
    assert stages_of(on_gpu)[0]["device"] == "cuda"
    assert files_of(on_gpu)["model/mirna.npz"] == files_of(on_cpu)["model/mirna.npz"]


def test_subgroups_thresholds_and_permutations(tmp_path):
    sheet = ct_sheet(60, effect=2).assign(
        Bethesda=["III", "AUS/FLUS", "4", "FN/SFN", ""] * 12, split=["train"] * 48 + ["test"] * 12
    )
    plan = f'{QUICK}\nsubgroups = "bethesda"\ntarget_sensitivity = 0.9\npermutations = 19'
    outcome = run_sheet(tmp_path, sheet, MIRNA, validation=plan)
    metrics, calls = outcome.metrics["mirna"], table(outcome.out / "mirna/predictions.csv")
    sizes = {level: own["n"] for level, own in metrics["cv"]["subgroups"]["bethesda"].items()}
    assert sizes == {"III": 20, "IV": 19, "(unknown)": 9}
    assert metrics["permutations"]["p_value"] == 0.05
    assert ((calls["call"] == "malignant") == (calls["probability"] >= calls["threshold"])).all()
    assert metrics["cv"]["sensitivity"]["estimate"] >= 0.85

    # A fold's threshold is the one that its training patients alone would lock.
    held = table(outcome.out / "folds.csv").query("fold == 1").index
    rest = sheet[~sheet["sample"].isin(held)]
    alone = run_sheet(tmp_path / "rest", rest, MIRNA, validation=plan.replace("19", "0"))
    assert set(calls.loc[held, "threshold"]) == {alone.metrics["mirna"]["threshold"]}
    assert set(predict_sheet(outcome, tmp_path / "new", sheet, MIRNA, "mirna")["threshold"]) == {
        metrics["threshold"]
    }


def test_what_scores_and_reports_a_tree_or_a_nomogram_imports_no_heavy_library():
    modules = [
        f"{test}.{part}" for test in ("mirna", "clinical") for part in ("outputs", "evidence")
    ]
    code = "".join(f"import gpu_thyro.{module};" for module in modules)
    printed = subprocess.check_output(
        [sys.executable, "-c", f"{code}import sys;print(*sys.modules)"]
    )
    heavy = {"numba", "sklearn", "scipy.stats", "scipy.optimize", "matplotlib"}
    assert not heavy & set(printed.decode().split())
