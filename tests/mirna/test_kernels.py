import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from gpu_thyro.mirna import ranking
from gpu_thyro.mirna.deltas import delta_cts
from gpu_thyro.mirna.ranking import LEFT_OUT, best_variants
from gpu_thyro.mirna.reference import plain_gain


def awkward(seed, samples):
    """Many ties, missing values, and labellings that leave samples out."""
    rng = np.random.default_rng(seed)
    cts, references = (rng.normal(25, 0.4, (rows, samples)).round(1) for rows in (3, 4))
    cts[rng.random(cts.shape) < 0.1] = references[rng.random(references.shape) < 0.1] = np.nan
    labellings = rng.integers(LEFT_OUT, 2, (3, samples))
    labellings[:, 0] = 1
    return cts, references, labellings


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 14))
def test_gains_match_trying_every_cut(seed, samples):
    cts, references, labellings = awkward(seed, samples)
    for labels, chosen, gains in zip(
        labellings, *best_variants(*awkward(seed, samples), "cpu"), strict=True
    ):
        rows = labels != LEFT_OUT
        values = delta_cts(references, cts[:, None])[..., rows]
        expected = np.apply_along_axis(plain_gain, 2, values, labels[rows])
        assert gains == pytest.approx(expected.max(axis=1), abs=1e-8)
        assert gains == pytest.approx(expected[range(3), chosen], abs=1e-8)


def test_a_gain_is_the_mutual_information_of_the_best_split():
    rng, outcomes = np.random.default_rng(0), np.arange(30) % 2
    cts = rng.normal(25 + outcomes)
    nats = max(mutual_info_score(outcomes, cts > cut) for cut in cts)
    found = best_variants(cts[None], np.zeros((1, 30)), outcomes[None], "cpu")[1]
    assert found.item() == pytest.approx(nats / np.log(2))


@settings(max_examples=60)
@given(
    st.integers(0, 999),
    st.integers(50, 400),
    st.integers(1, 9),
    st.sampled_from([0, 1, 3]),
    st.sampled_from([0, 1, 30]),
    st.sampled_from([0, 0.05, 0.98]),
)
def test_the_shortlist_loses_none_of_the_best(seed, samples, top, decimals, effect, missing):
    rng = np.random.default_rng(seed)
    outcomes = (rng.random(samples) < rng.uniform(0.05, 0.6)).astype(int)
    cts = 25 + rng.standard_t(3, (8, samples)) + effect * np.outer(rng.random(8), outcomes)
    cts, references = cts.round(decimals), rng.normal(20, 0.3, (12, samples)).round(decimals)
    for array in (cts, references):
        array[rng.random(array.shape) < missing] = np.nan
    labellings = np.where(rng.integers(1, 4, samples) == np.c_[:4], LEFT_OUT, outcomes)

    def best(variants, gains):
        order = np.argsort(-gains, kind="stable")[:, :top]
        return order, *(np.take_along_axis(found, order, 1) for found in (variants, gains))

    expected = best(*best_variants(cts, references, labellings, "cpu"))
    found = best(*best_variants(cts, references, labellings, "cpu", top))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("samples", [1, 33, 78, 300])
def test_cuda_gives_the_cpus_ranking_exactly(gpu, samples, monkeypatch):
    monkeypatch.setitem(ranking._CELLS_AT_ONCE, "cuda", 8 * samples)
    on_gpu, on_cpu = (best_variants(*awkward(0, samples), device) for device in ("cuda", "cpu"))
    np.testing.assert_array_equal(on_gpu, on_cpu)
