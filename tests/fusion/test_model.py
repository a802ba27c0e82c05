"""The stack alone, on risks drawn from known distributions."""

import numpy as np
import pytest
from scipy.special import expit, logit

from gpu_thyro.fusion.model import fit_fusion
from gpu_thyro.stats.roc import auc


def calibrated(outcomes, separations, rng):
    """Each test's true posterior, for scores that are normal in each class."""
    separations = np.array(separations)
    scores = rng.normal(np.outer(outcomes - 0.5, separations))
    return expit(logit(outcomes.mean()) + separations * scores)


def fitted(risks, outcomes):
    return fit_fusion([f"test {own}" for own in range(risks.shape[1])], risks, outcomes)


OUTCOMES = (np.arange(6000) % 3 == 0).astype(int)


def test_independent_tests_get_bayes_weights_and_copies_share_one():
    risks = calibrated(OUTCOMES, [1.2, 1.0], np.random.default_rng(0))
    model = fitted(risks[:, [0, 1, 1]], OUTCOMES)
    np.testing.assert_allclose(model.weights, [1, 0.5, 0.5], atol=0.07)
    assert model.intercept == pytest.approx(logit(1 / 3), abs=0.05)


def test_a_test_that_points_the_wrong_way_is_ignored_and_never_reversed():
    risks = calibrated(OUTCOMES, [1.2, 1.0], np.random.default_rng(0))
    assert fitted(np.c_[risks[:, 0], 1 - risks[:, 1]], OUTCOMES).weights[1] == 0


def test_who_was_tested_is_no_predictor():
    """A useless test, done on nine cancers in ten and one benign nodule in ten."""
    rng = np.random.default_rng(0)
    is_tested = rng.random(len(OUTCOMES)) < 0.1 + 0.8 * OUTCOMES
    useless = expit(logit(OUTCOMES[is_tested].mean()) + rng.normal(0, 0.1, (len(OUTCOMES), 2)))
    risks = np.c_[np.where(is_tested, useless[:, 0], np.nan), useless[:, 1]]
    assert auc(OUTCOMES, is_tested * 1.0) > 0.85
    assert auc(OUTCOMES, fitted(risks, OUTCOMES).risks(risks)) == pytest.approx(0.5, abs=0.02)


def test_a_missing_test_adds_nothing_and_with_none_there_is_no_call():
    model = fitted(calibrated(OUTCOMES, [1.2, 1.0], np.random.default_rng(0)), OUTCOMES)
    rows = np.array([[0.8, np.nan], [0.8, expit(model.centres[1])], [np.nan, np.nan]])
    alone, neutral, neither = model.risks(rows)
    assert (alone, np.isnan(neither)) == (pytest.approx(neutral), True)
