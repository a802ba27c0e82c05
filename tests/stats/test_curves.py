import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from gpu_thyro.stats.curves import (
    calibration,
    net_benefit,
    positives_needed,
    threshold_for_sensitivity,
)
from gpu_thyro.stats.diagnostics import diagnostic_accuracy
from gpu_thyro.stats.logistic import fit_logistic, fit_logistics
from gpu_thyro.stats.two_by_two import Counts, table_statistics
from tests.held_out import held_out


def test_calibration_matches_statsmodels_with_patients_as_clusters():
    rng = np.random.default_rng(0)
    patients, log_odds = np.arange(300) // 3, rng.normal(0, 2, 300)
    outcomes = (rng.random(300) < expit(0.4 + 0.6 * log_odds)).astype(int)
    found = calibration(held_out(outcomes, expit(log_odds), patients))
    for name, x, offset in (
        ("slope", sm.add_constant(log_odds), None),
        ("intercept", np.ones(300), log_odds),
    ):
        model = sm.GLM(outcomes, x, sm.families.Binomial(), offset=offset)
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": patients, "use_correction": False})
        margin = np.diff(fit.conf_int()[-1])[0] / 2 * np.sqrt(100 / 99)
        expected = fit.params[-1] + np.array([0, -margin, margin])
        assert list(found[name].values()) == pytest.approx(expected, abs=1e-6)
    assert found["brier"]["estimate"] == pytest.approx(np.mean((expit(log_odds) - outcomes) ** 2))
    assert [own["n"] for own in found["bins"]] == [30] * 10


def test_a_separated_or_aliased_fit_has_no_result():
    x, ones = np.arange(6.0), np.ones(6)
    assert fit_logistic(np.c_[ones, x], (x > 2).astype(int)) is None
    assert fit_logistic(np.c_[ones, x, 0.1 * x], np.arange(6) % 2) is None


def test_net_benefit_by_hand():
    outcomes, risks = np.array([1, 1, 0, 0, 0]), np.array([0.9, 0.3, 0.6, 0.2, 0.1])
    assert net_benefit(outcomes, risks, np.array([0.2, 0.5])) == pytest.approx([1.5 / 5, 0])


@pytest.mark.parametrize("target", [0.8, 0.92])
def test_a_threshold_keeps_its_sensitivity_on_new_samples(target):
    rng, outcomes = np.random.default_rng(0), np.arange(80) % 2
    cuts = [
        threshold_for_sensitivity(outcomes, expit(rng.normal(2.0 * outcomes)), target)
        for _ in range(400)
    ]
    assert target <= np.mean(rng.normal(2, 1, (500, 1)) >= logit(cuts)) < target + 0.04


def test_a_slope_is_withheld_with_too_few_cancers():
    rng = np.random.default_rng(0)
    for cancers, is_withheld in ((19, True), (20, False)):
        outcomes = (np.arange(80) < cancers).astype(int)
        slope = calibration(held_out(outcomes, expit(rng.normal(outcomes))))["slope"]
        assert np.isnan(slope["estimate"]) == is_withheld


def test_a_target_sensitivity_needs_its_odds_in_cancers():
    assert [positives_needed(target) for target in (0.8, 0.9, 0.92, 0.95)] == [4, 9, 12, 19]


@given(st.tuples(*[st.integers(0, 4)] * 4))
def test_every_interval_holds_its_estimate(cells):
    counts = Counts(*cells)
    found = table_statistics(counts)
    for own in (own for own in found.values() if isinstance(own, dict)):
        assert not own["lower"] > own["estimate"] + 1e-12
        assert not own["upper"] < own["estimate"] - 1e-12
    if flagged := counts.true_positives + counts.false_positives:
        assert found["ppv"]["estimate"] == pytest.approx(counts.true_positives / flagged)
        assert 0 <= found["ppv"]["lower"] <= found["ppv"]["upper"] <= 1


def test_flagging_everything_rules_nothing_out():
    outcomes = np.arange(100) % 2
    found = diagnostic_accuracy(held_out(outcomes, np.full(100, 0.6)))
    assert (found["sensitivity"]["estimate"], found["rule_out"]["meets"]) == (1, False)


@pytest.mark.parametrize("is_fractional", [False, True])
@pytest.mark.parametrize("tolerance", [1e-9, 1e-3])
def test_a_batch_of_fits_solves_each_ones_score_equations(is_fractional, tolerance):
    rng = np.random.default_rng(0)
    x, offset = np.c_[np.ones(3000), rng.normal(size=(3000, 3))], rng.normal(size=3000)
    risks, weights = expit(x.sum(axis=1)), rng.integers(3, size=(12, 3000))
    outcomes = risks if is_fractional else rng.random(3000) < risks
    for design in (x, np.tile(x, (12, 1, 1))):
        fits = fit_logistics(
            design, outcomes, np.eye(4), weights, offset=offset, tolerance=tolerance
        )
        log_odds = fits.coefficients @ x.T + offset
        scores = (weights * (outcomes - expit(log_odds))) @ x - fits.coefficients
        assert fits.is_fitted.all()
        assert np.abs(scores).max() < 100 * tolerance**2 + 1e-9
        losses = weights * (np.logaddexp(0, log_odds) - outcomes * log_odds)
        assert fits.deviance == pytest.approx(2 * losses.sum(axis=1), 1e-10)


@pytest.mark.parametrize("shift", [-9, -6, 6, 9])
def test_grossly_miscalibrated_risks_have_an_intercept_that_undoes_the_shift(shift):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=200)
    outcomes = (rng.random(200) < expit(log_odds)).astype(int)
    true, shifted = (
        calibration(held_out(outcomes, expit(log_odds + by)))["intercept"]["estimate"]
        for by in (0, shift)
    )
    assert shifted == pytest.approx(true - shift, abs=1e-3)
