"""What is written here only to spare an import must agree with SciPy."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from gpu_thyro.stats.p_values import (
    fisher_test,
    fisher_test_of_excess,
    mann_whitney_test,
    q_values,
)
from gpu_thyro.stats.roots import root_between

COUNTS = st.integers(0, 30)


@settings(max_examples=60)
@given(COUNTS, COUNTS, COUNTS, COUNTS)
@example(4100, 7900, 2500, 5500)
@example(3, 7, 7, 3)
def test_fishers_tests(some, rest, others, other_rest):
    table, ours = (
        [[some, rest], [others, other_rest]],
        (some, some + rest, others, others + other_rest),
    )
    assert fisher_test(*ours) == pytest.approx(stats.fisher_exact(table).pvalue, 1e-9, 0)
    expected = stats.fisher_exact(table, "greater").pvalue
    assert fisher_test_of_excess(*ours) == pytest.approx(expected, 1e-9, 0)


@settings(max_examples=60)
@given(st.integers(1, 12), st.integers(1, 12), st.sampled_from([0, 12]), st.integers(0, 99))
@example(8, 300, 12, 0)
@example(500, 300, 1, 0)
def test_the_mann_whitney_test(first, second, decimals, seed):
    rng = np.random.default_rng(seed)
    sides = rng.normal(0, 1, first).round(decimals), rng.normal(0.5, 1, second).round(decimals)
    expected = stats.mannwhitneyu(*sides).pvalue
    assert mann_whitney_test(*sides) == pytest.approx(expected, 1e-9, 0)


@settings(max_examples=30)
@given(st.lists(st.sampled_from([0, 0.01, 1]) | st.floats(0, 1), min_size=1, max_size=20))
def test_q_values(p_values):
    p_values = np.array(p_values, float)
    assert q_values(p_values) == pytest.approx(stats.false_discovery_control(p_values))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_root_is_found_on_a_rising_and_a_falling_function(sign):
    assert root_between(lambda x: sign * (x * x - 2), 0, 9) == pytest.approx(np.sqrt(2), 1e-15)
