"""What a custom test learns, and how it treats values unlike those that it learned from."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from gpu_thyro.custom.modality import Custom
from gpu_thyro.custom.model import CustomModel
from gpu_thyro.custom.settings import CustomSettings
from gpu_thyro.custom.values import Values
from gpu_thyro.learn.folds import Folds, class_balanced
from gpu_thyro.learn.plain_arrays import from_arrays, to_arrays
from gpu_thyro.learn.scorers import Linear, RadialSvm, Trees
from gpu_thyro.learn.table_candidates import LogisticCandidate, TableSvmCandidate
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.learn.trees import weighted_forest
from gpu_thyro.stats.roc import auc
from tests.datasets import as_bytes, dataset_of, fit, risks_of

TEST = Custom("t")
OUTCOMES = np.arange(120) % 2
X, NEW = np.random.default_rng(0).normal(np.outer(OUTCOMES, [2, 1, 0, 0]), size=(2, 120, 4))
KINDS = {"logistic": Linear, "svm": RadialSvm, "forest": Trees}


def rows_of(numbers, keys=None):
    keys = np.empty((len(numbers), 0), str) if keys is None else np.array(keys, str)
    kinds = np.array(["number"] * numbers.shape[1] + ["levels"] * keys.shape[1])
    names = np.array([f"c{place}" for place in range(len(kinds))])
    units, is_limit = np.full(len(kinds), ""), np.zeros(numbers.shape, bool)
    return Values(names, kinds, units, numbers, keys, keys, is_limit).as_rows()


def model_of(rows, outcomes=OUTCOMES, **settings):
    return fit(TEST, CustomSettings(trees=10, **settings), dataset_of(rows, outcomes)).model


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    model = model_of(rows_of(X), classifiers=request.param)
    assert isinstance(model.risk.classifier.scorer, KINDS[request.param])
    return model


def test_each_classifier_is_plain_arrays_and_scores_a_sample_alike_in_any_batch(model):
    stored, risks = from_arrays(CustomModel, to_arrays(model)), risks_of(TEST, model, rows_of(NEW))
    assert auc(OUTCOMES, risks) > 0.85
    assert model.heaviest_first[0] == 0
    assert risks_of(TEST, stored, rows_of(NEW[7:8])) == risks[7]


def test_doubtful_numbers_get_a_reason_and_no_call_where_they_matter(model):
    highest = model.coding.ranges[0, 1]
    rows = np.zeros((5, 4))
    rows[:, 0] = highest, highest + 0.01, 1000, np.nan, highest
    rows[4, 3] = np.nan
    edge, near, far, mute, blank = TEST.predict(model, dataset_of(rows_of(rows))).itertuples(False)
    assert (edge.reason, near.probability) == ("", edge.probability)
    assert near.reason.endswith(f"so it is taken as {highest:g}")
    assert np.isnan(far.probability)
    assert "c0 = 1000 is outside the training range" in far.reason
    assert mute.reason.endswith("c0")
    assert (blank.reason, blank.probability) == (
        "imputed: c3",
        pytest.approx(edge.probability, 0.2),
    )
    nothing_weighty = rows_of(np.array([[np.nan, np.nan, np.nan, 0]]))
    assert np.isnan(risks_of(TEST, model, nothing_weighty))


def test_inner_folds_take_a_curved_classifier_where_no_line_will_do():
    outcomes, new = ((x[:, 2] * x[:, 3] > 0).astype(int) for x in (X, NEW))
    model = model_of(rows_of(X[:, 2:]), outcomes)
    assert not isinstance(model.risk.classifier.scorer, Linear)
    risks = risks_of(TEST, model, rows_of(NEW[:, 2:]))
    assert auc(new[~np.isnan(risks)], risks[~np.isnan(risks)]) > 0.9


def test_a_rare_or_unseen_level_is_never_taken_for_a_negative_one_nor_kept_by_name():
    braf = np.where(OUTCOMES & (np.arange(120) % 4 == 1), "yes", "no").astype(object)
    braf[:2] = "braf k601e"
    model = model_of(rows_of(X[:, :0], np.c_[braf, ["no"] * 120]))
    assert "k601e" not in str(to_arrays(model))
    new = [["yes", "no"], ["no", "no"], ["braf k601e", "no"], ["no", "yes"]]
    scored = TEST.predict(model, dataset_of(rows_of(X[:4, :0], new)))
    np.testing.assert_allclose(scored["probability"], [1, 1 / 3, np.nan, np.nan], atol=0.05)
    assert scored["reason"][3] == "c1 = 'yes' was rare or not seen in training"


def test_a_fit_learns_nothing_from_the_tables_other_rows():
    keys = np.where(OUTCOMES, "a", "b")[:, None]
    wide = np.c_[X, np.random.default_rng(1).normal(size=(120, 30))]
    altered = rows_of(np.r_[wide[:60], 1e3 * wide[60:]], np.r_[keys[:60], [["a longer one"]] * 60])
    models = (
        model_of(rows.take(np.arange(60)), OUTCOMES[:60]) for rows in (rows_of(wide, keys), altered)
    )
    assert as_bytes(next(models)) == as_bytes(next(models))


def test_the_regression_is_scikit_learns():
    x, weights = X - X.mean(axis=0), class_balanced(np.ones(120), OUTCOMES)
    expected = LogisticRegression(C=2**2 / 4, tol=1e-8).fit(x, OUTCOMES).coef_[0]
    found = LogisticCandidate(spread=2).train(x, OUTCOMES, weights, "sklearn")
    np.testing.assert_allclose(found.slopes, expected, atol=0.01)


def test_the_forest_votes_as_scikit_learns_does():
    expected = RandomForestClassifier(60, random_state=0).fit(X, OUTCOMES).predict_proba(NEW)[:, 1]
    found = weighted_forest(X, OUTCOMES, np.ones(120), trees=60, seed=0).score(NEW) + 0.5
    # Two forests of 60 trees differ by up to this much in their votes, on average, by chance.
    assert np.abs(found - expected).mean() < 0.07


def test_only_cuml_trains_an_svm_on_every_row_of_a_large_cohort(host_card):
    x, outcomes = np.random.default_rng(0).normal(size=(600, 2)), np.arange(600) % 2
    on_cpu, on_gpu = (
        TableSvmCandidate(1).train(x, outcomes, np.ones(600), trainer)
        for trainer in ("sklearn", "cuml")
    )
    assert len(on_cpu.support_vectors) <= 400 < len(on_gpu.support_vectors)


def test_it_fits_with_cuml(host_card):
    settings, data = CustomSettings(trees=5), dataset_of(rows_of(X), OUTCOMES)
    model = TEST.fit(settings, data, replace(Folds(), count=2), Backend("cuml", "cuda")).model
    assert host_card.launched.count("cuml") >= 4
    assert auc(OUTCOMES, risks_of(TEST, model, rows_of(NEW))) > 0.85
