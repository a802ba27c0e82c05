import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, xlogy
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gpu_thyro.learn.calibration import fit_sigmoid, fit_sigmoids
from gpu_thyro.learn.classifier import TunedClassifier
from gpu_thyro.learn.pls import fit_pls
from gpu_thyro.learn.trainers import SvmCandidate
from gpu_thyro.stats.roc import auc

GRID = [SvmCandidate(cost, gamma) for cost in (0.1, 10) for gamma in (0.001, 0.11)]


def cohort(seed, rows, shift, features=60, prevalence=0.5):
    rng = np.random.default_rng(seed)
    outcomes = (np.arange(rows) < prevalence * rows).astype(int)
    signal = shift * outcomes[:, None] * (np.arange(features) < 5)
    return rng.normal(size=(rows, features)) + signal, outcomes


def risks_of(tuned, x):
    return tuned.model_.row_risks(x[:, tuned.model_.columns])


class AsEstimator(ClassifierMixin, BaseEstimator):
    """Lets scikit-learn check that refitting, pickling, row order and subsets change nothing."""

    def fit(self, X, y):
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, outcomes = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError("Only binary classification is supported, and not one class or many.")
        self.tuned_ = TunedClassifier().fit(x, outcomes)
        return self

    def predict_proba(self, X):
        check_is_fitted(self)
        risks = risks_of(self.tuned_, validate_data(self, X, dtype=np.float64, reset=False))
        return np.column_stack([1 - risks, risks])

    def predict(self, X):
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@parametrize_with_checks([AsEstimator()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("candidate", [SvmCandidate(0.1, 0.001), SvmCandidate(0.1, 0.01)])
def test_a_heavily_penalised_svm_gives_risks_that_fit_new_patients(candidate, seed):
    x, outcomes = cohort(seed, 60 + 7 * seed, 1.0, features=5, prevalence=0.4)
    fitted = TunedClassifier([candidate], subset_sizes=None).fit(x, outcomes)
    new, _ = cohort(seed + 100, 2000, 1.0, features=5, prevalence=0.4)
    assert risks_of(fitted, new).mean() == pytest.approx(0.4, abs=0.1)


def test_pls_matches_scikit_learn():
    x, outcomes = cohort(0, 30, 1.0)
    model = fit_pls(x, outcomes, np.ones(30), components=3)
    peer = PLSRegression(3).fit(x, outcomes)
    np.testing.assert_allclose(model.coefficients / model.scaling.deviation, peer.coef_[0])


def test_a_pls_weight_acts_as_repeating_the_row():
    x, outcomes = cohort(0, 20, 1.0)
    copies = np.arange(20) % 3 + 1
    weighted = fit_pls(x, outcomes, copies.astype(float), 3)
    repeated = fit_pls(x.repeat(copies, 0), outcomes.repeat(copies), np.ones(copies.sum()), 3)
    slopes = [model.coefficients / model.scaling.deviation for model in (weighted, repeated)]
    np.testing.assert_allclose(*slopes)


def test_constant_and_repeated_columns_do_no_harm():
    x, outcomes = cohort(0, 20, 3.0, features=1)
    model = TunedClassifier().fit(np.c_[np.full(20, 0.1), x, x], outcomes)
    assert auc(outcomes, risks_of(model, np.c_[np.full(20, 0.1), x, x])) > 0.9


def test_calibration_recovers_a_known_curve():
    rng = np.random.default_rng(0)
    scores = rng.normal(3, 2, 20_000)
    outcomes = (rng.random(20_000) < expit(0.8 * scores - 3)).astype(int)
    sigmoid, _ = fit_sigmoid(scores, outcomes, np.ones(20_000))
    assert (sigmoid.slope, sigmoid.intercept) == pytest.approx((0.8, -3), abs=0.1)


@pytest.mark.parametrize("shift", [-3, 0, 0.5, 3, 50])
@pytest.mark.parametrize("rows", [4, 30, 500])
def test_calibration_finds_the_least_loss_with_a_rising_slope(shift, rows):
    rng, outcomes = np.random.default_rng(rows), np.arange(rows) % 2
    scores = 7 + 0.01 * (rng.standard_t(2, rows) + shift * outcomes)
    targets = np.where(outcomes, rows / 2 + 1, 1) / (rows / 2 + 2)
    standard = (scores - scores.mean()) / scores.std()

    def loss(risks):
        return -np.mean(xlogy(targets, risks) + xlogy(1 - targets, 1 - risks))

    best = minimize(
        lambda line: loss(expit(line[0] * standard + line[1]).clip(1e-15, 1 - 1e-15)),
        [1, 0],
        bounds=[(0.1, None), (None, None)],
        tol=1e-13,
    )
    sigmoid, least = fit_sigmoid(scores, outcomes, np.ones(rows))
    assert least == pytest.approx(best.fun, abs=1e-8)
    np.testing.assert_allclose(
        sigmoid.probability(scores), expit(np.polyval(best.x, standard)), atol=1e-5
    )


def test_calibrations_that_are_fitted_together_do_not_affect_each_other():
    outcomes, weights = np.arange(30) % 2, np.linspace(0.2, 1, 30)
    scores = np.random.default_rng(0).normal(np.outer([2, -2, 0, 9], outcomes), np.c_[[1, 1, 0, 1]])
    for row, (sigmoid, loss) in zip(scores, fit_sigmoids(scores, outcomes, weights), strict=True):
        alone, least = fit_sigmoid(row, outcomes, weights)
        expected = alone.slope, alone.intercept, least
        assert (sigmoid.slope, sigmoid.intercept, loss) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("scores", [[4.0, 3, 2, 1], [1.0, 1, 1, 1], [0, 1e-12, 0, 0]])
def test_calibration_never_reverses_the_order(scores):
    sigmoid, _ = fit_sigmoid(np.array(scores), np.array([0, 0, 1, 1]), np.ones(4))
    assert sigmoid.slope > 0


def test_noise_earns_no_confidence():
    new, _ = cohort(99, 200, 0.0, features=200)
    risks = [
        risks_of(TunedClassifier(GRID).fit(*cohort(seed, 32, 0.0, features=200)), new)
        for seed in range(10)
    ]
    assert np.mean(np.abs(np.array(risks) - 0.5)) < 0.15


def test_risks_are_calibrated_on_new_patients_of_an_unbalanced_cohort():
    new, outcomes = cohort(99, 2000, 1.0, prevalence=0.25)
    for seed in range(3):
        model = TunedClassifier(GRID).fit(*cohort(seed, 160, 1.0, prevalence=0.25))
        risks = risks_of(model, new)
        assert auc(outcomes, risks) > 0.85
        assert risks.mean() == pytest.approx(0.25, abs=0.06)


def test_many_rows_of_one_patient_cannot_vouch_for_each_other():
    x, outcomes = cohort(0, 16, 0.0)
    patients = np.repeat(np.arange(16), 15)
    pixels = x[patients] + np.random.default_rng(1).normal(0, 0.1, (240, 60))
    grouped = TunedClassifier(GRID).fit(pixels, outcomes[patients], patients, patients)
    ungrouped = TunedClassifier(GRID).fit(pixels, outcomes[patients])
    assert np.abs(risks_of(ungrouped, pixels) - 0.5).max() > 0.48
    assert np.abs(risks_of(grouped, pixels) - 0.5).max() < 0.4
