import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpu_thyro.stats.disclosure import coarse_range, coarse_setting
from gpu_thyro.stats.drift import differences, profile_of, shareable_profile

PATIENTS = [f"p{number}" for number in range(42)]


@given(st.lists(st.integers(-(10**9), 10**9), min_size=2, unique=True), st.integers(-12, 6))
def test_a_coarse_range_holds_every_value_and_little_more(numbers, power):
    values = np.array(numbers) * 10.0**power
    lowest, highest = coarse_range(values, np.arange(len(values)))
    assert lowest <= values.min() < values.max() <= highest
    assert highest - lowest <= 1.51 * np.ptp(values)


@pytest.mark.parametrize(("patients", "highest"), [("abcdef", 0.253), ("aaaaaf", 0.26)])
def test_an_extreme_stays_exact_only_if_five_patients_share_it(patients, highest):
    sizes = np.array([0.253] * 5 + [0.2271])
    assert coarse_setting(sizes, np.array(list(patients))) == (0.22, highest)


def test_a_profile_gives_no_rare_level_count_or_value_away():
    samples = [
        {"site": "north" if row % 2 else "south", "dose": 0.0, "age": 20 + 1.37 * row}
        for row in range(42)
    ]
    samples[0] |= {"site": "island", "dose": 4321.75, "seldom": 7.25}
    profile = shareable_profile(samples, PATIENTS)
    assert profile.samples == 40
    assert profile.levels == {"site": {"north": 20, "south": 20}}
    assert profile.numbers == {"age": (40, 48, 17), "dose": (40, 0, 0)}
    assert differences(profile, samples) == []


def test_one_patients_many_nodules_do_not_make_a_level_common():
    samples = [{"site": "island"}] * 6 + [{"site": "north"}] * 36
    assert shareable_profile(samples, ["p0"] * 6 + PATIENTS[6:]).levels == {"site": {"north": 35}}


@pytest.mark.parametrize(
    ("new", "exactly", "coarsely"),
    [
        ({"site": "island", "age": 40.0}, "0% island", "rarely island"),
        ({"age": 40.0}, "0% unknown", "rarely unknown"),
        ({"site": "north"}, "0% unknown", "0% unknown"),
        ({"site": "north", "age": 400.0}, "mean 40.5 (SD 12)", "mean 40 (SD 12)"),
    ],
)
def test_a_coarse_profile_finds_the_drift_that_an_exact_one_does(new, exactly, coarsely):
    samples = [{"site": "north", "age": 20.0 + row} for row in range(42)]
    profiles = profile_of(samples), shareable_profile(samples, PATIENTS)
    for profile, expected in zip(profiles, (exactly, coarsely), strict=True):
        assert [found["training"] for found in differences(profile, [new] * 20)] == [expected]


@pytest.mark.parametrize("others", [[], [{"site": "north"}], [{"site": "north", "age": 40.0}] * 3])
def test_one_nodule_with_an_extreme_value_is_no_drift(others):
    profile = profile_of([{"site": "north", "age": 20.0 + row % 42} for row in range(420)])
    assert differences(profile, [{"site": "island", "age": 400.0}]) == []
    assert differences(profile, [{"site": "north", "age": 400.0}, *others]) == []
