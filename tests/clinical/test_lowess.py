import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from gpu_thyro.clinical.lowess import lowess


def local_line(x, y, centre):
    """One local fit, straight from the definition in R's `clowess`."""
    distances = np.abs(x - centre)
    shares = distances / max(np.sort(distances)[max(2, int(2 / 3 * len(x) + 1e-7)) - 1], 1e-300)
    weights = (1 - shares.clip(max=1) ** 3) ** 3 * (shares <= 0.999)
    mean, level = np.average(x, weights=weights), np.average(y, weights=weights)
    spread = np.average((x - mean) ** 2, weights=weights)
    if spread <= (0.001 * np.ptp(x)) ** 2:
        return level
    return level + np.average((x - mean) * y, weights=weights) / spread * (centre - mean)


@settings(max_examples=60)
@given(
    st.integers(0, 999),
    st.integers(2, 3000),
    st.sampled_from([-25, -6, 0, 12]),
    st.sampled_from([0.3, 1, 10]),
    st.sampled_from([0, 9]),
)
def test_running_sums_give_the_local_lines(seed, samples, centre, spread, decimals):
    """The risks may be tied, or crowded against 0 or 1 with a few far from the rest."""
    rng = np.random.default_rng(seed)
    x = np.sort(expit(np.r_[0.5, rng.normal(centre, spread, samples - 1).round(decimals)]))
    y = (rng.random(samples) < 0.1 + 0.8 * x).astype(int)
    expected = [local_line(x, y, end) for end in x[[0, -1]]]
    assert lowess(x, y, x[[0, -1]]) == pytest.approx(expected, abs=1e-7)
