"""The stack alone, on risks drawn from known distributions."""

import numpy as np
import pytest
from scipy.special import expit, logit

from gpu_thyro.fusion.model import fit_fusion
from gpu_thyro.stats.curves import calibration
from tests.held_out import held_out


def calibrated(outcomes, separations, rng):
    """Each test's true posterior, for scores that are normal in each class."""
    separations = np.array(separations)
    scores = rng.normal(np.outer(outcomes - 0.5, separations))
    return expit(logit(outcomes.mean()) + separations * scores)


def fitted(risks, outcomes):
    return fit_fusion([f"test {own}" for own in range(risks.shape[1])], risks, outcomes)


OUTCOMES = (np.arange(6000) % 3 == 0).astype(int)


def slope_of(risks, outcomes):
    return calibration(held_out(outcomes, risks))["slope"]["estimate"]


def test_independent_tests_get_bayes_weights_and_copies_share_one():
    risks = calibrated(OUTCOMES, [1.2, 1.0], np.random.default_rng(0))
    (weights,), (intercept,) = fitted(risks[:, [0, 1, 1]], OUTCOMES).stacks_for(
        np.ones((1, 3), bool)
    )
    np.testing.assert_allclose(weights, [1, 0.5, 0.5], atol=0.07)
    assert intercept == pytest.approx(logit(1 / 3), abs=0.05)


def test_with_one_of_two_copies_missing_the_risk_is_still_calibrated():
    training, new = (calibrated(OUTCOMES, [1.2], np.random.default_rng(seed)) for seed in (0, 1))
    model = fitted(training[:, [0, 0]], OUTCOMES)
    for second in (new, np.full_like(new, np.nan)):
        assert slope_of(model.risks(np.c_[new, second]), OUTCOMES) == pytest.approx(1, abs=0.1)


def test_a_test_that_points_the_wrong_way_is_ignored_and_never_reversed():
    risks = calibrated(OUTCOMES, [1.2, 1.0], np.random.default_rng(0))
    assert not fitted(np.c_[risks[:, 0], 1 - risks[:, 1]], OUTCOMES).weights[:, 1].any()


def test_selective_testing_is_calibrated_and_lacking_the_test_is_no_reassurance():
    """A test done on two cancers in three and on one benign nodule in three."""
    rng = np.random.default_rng(0)
    is_tested = rng.random(len(OUTCOMES)) < (1 + OUTCOMES) / 3
    risks = calibrated(OUTCOMES, [1.0, 1.0], rng)
    risks[~is_tested, 1] = np.nan
    risks[is_tested, 1:] = calibrated(OUTCOMES[is_tested], [1.0], rng)
    model = fitted(risks, OUTCOMES)
    assert model.risks(risks)[is_tested].mean() == pytest.approx(
        OUTCOMES[is_tested].mean(), abs=0.01
    )
    nobody_tested = np.c_[risks[:, 0], np.full(len(risks), np.nan)]
    assert model.risks(nobody_tested).mean() == pytest.approx(1 / 3, abs=0.01)


def test_tests_that_no_nodule_had_together_are_added_up_and_with_none_there_is_no_call():
    risks = calibrated(OUTCOMES, [1.2, 1.0], np.random.default_rng(0))
    risks[:3000, 0] = risks[3000:, 1] = np.nan
    both, neither = fitted(risks, OUTCOMES).risks(np.array([[0.5, 0.5], [np.nan, np.nan]]))
    assert (both, np.isnan(neither)) == (pytest.approx(2 / 3, abs=0.02), True)


@pytest.mark.parametrize("cases", [9, 1500, 2970])
@pytest.mark.parametrize("sure", [0, 1, [0, 1, 1]])
def test_a_test_that_is_sure_and_wrong_is_still_centred_on_the_prevalence(cases, sure):
    outcomes, risks = (np.arange(3000) < cases).astype(int), np.resize(sure, (3000, 1)) * 1.0
    (centre,) = fit_fusion(["a"], risks, outcomes).centres
    log_odds = logit(risks.clip(0.001, 0.999)) - centre + logit(cases / 3000)
    assert expit(log_odds).mean() == pytest.approx(cases / 3000, rel=1e-9)
