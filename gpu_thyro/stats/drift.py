"""Whether a new cohort's features are like those that a model was trained on."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from gpu_thyro.stats.disclosure import LEAST_PATIENTS, coarse_count, is_rare, second_digit

Features = Mapping[str, float | str]

# A difference must be both large and unlikely by chance, allowing for the number of features.
_FALSE_ALARMS, _LEAST_SHIFT_SD, _LEAST_SHIFT_SHARE = 0.01, 0.8, 0.3
_UNKNOWN = "unknown"


class Profile(BaseModel):
    samples: int = 0
    numbers: dict[str, tuple[int, float, float]] = {}
    """The count, mean and standard deviation of each numeric feature."""
    levels: dict[str, dict[str, int]] = {}
    is_coarse: bool = False
    """Whether counts are rounded and rare levels left out, as in `shareable_profile`."""


def profile_of(samples: Sequence[Features]) -> Profile:
    """Summarise each feature over the samples. A sample with no features is not counted."""
    values = defaultdict(list)
    for sample in samples:
        for name, value in sample.items():
            values[name].append(value)
    profile = Profile(samples=sum(map(bool, samples)))
    for name, observed in sorted(values.items()):
        if isinstance(observed[0], str):
            profile.levels[name] = dict(sorted(Counter(map(str, observed)).items()))
        else:
            numbers = np.array(observed, float)
            spread = float(numbers.std(ddof=1)) if len(observed) > 1 else 0.0
            profile.numbers[name] = len(observed), float(numbers.mean()), spread
    return profile


def shareable_profile(samples: Sequence[Features], patients: Sequence[str]) -> Profile:
    """A profile without the levels, counts and values that only a few patients have."""
    having = defaultdict[str, list[tuple[float | str, str]]](list)
    for sample, patient in zip(samples, patients, strict=True):
        for name, value in sample.items():
            having[name].append((value, patient))

    def is_common(name: str, level: str | None = None) -> bool:
        return not is_rare(patient for value, patient in having[name] if level in (None, value))

    exact = profile_of(samples)
    profile = Profile(samples=coarse_count(exact.samples), is_coarse=True)
    for name in filter(is_common, exact.levels):
        profile.levels[name] = {
            level: coarse_count(count)
            for level, count in exact.levels[name].items()
            if is_common(name, level)
        }
        # Stated outright, since what is left over also holds the rare levels.
        unknown = exact.samples - len(having[name]) + exact.levels[name].get(_UNKNOWN, 0)
        if unknown >= LEAST_PATIENTS:
            profile.levels[name][_UNKNOWN] = coarse_count(unknown)
    for name in filter(is_common, exact.numbers):
        count, mean, spread = exact.numbers[name]
        ((usual, _),) = Counter(value for value, _ in having[name]).most_common(1)
        # Where all but a few patients have one value, the mean and spread give theirs away.
        if not spread or is_rare(patient for value, patient in having[name] if value != usual):
            mean = spread = 0.0
        else:
            digits = -round(np.log10(second_digit(spread)))
            mean, spread = round(mean, digits), round(spread, digits)
        profile.numbers[name] = coarse_count(count), mean, spread
    return profile


def differences(training: Profile, samples: Sequence[Features]) -> list[dict[str, Any]]:
    """List the features that have drifted, each with its value in `training` and `here`."""
    # These are imported late, because `check` loads this module and must start quickly.
    from scipy.special import stdtr

    from gpu_thyro.stats.p_values import fisher_test_of_excess

    here, found = profile_of(samples), list[tuple[str, ...]]()
    # One nodule is no cohort. Each test judges a nodule's own values, and says so in its reason.
    if here.samples < 2 or not training.samples or not (training.numbers or training.levels):
        return []
    chance = _FALSE_ALARMS / (len(training.numbers) + len(training.levels))
    for name in training.numbers.keys() & here.numbers.keys():
        (count, mean, spread), (new_count, new_mean, new_spread) = (
            training.numbers[name],
            here.numbers[name],
        )
        shift = abs(new_mean - mean)
        error = np.sqrt(spread**2 / count + max(spread, new_spread) ** 2 / new_count)
        if (
            spread
            # Among several values an outlier widens the error, but a lone one has no spread.
            and new_count > 1
            and shift > _LEAST_SHIFT_SD * spread
            and 2 * stdtr(count - 1, -shift / error) < chance
        ):
            found.append((name, f"mean {mean:.3g} (SD {spread:.2g})", f"mean {new_mean:.3g}"))
    for name in (*training.numbers, *training.levels):
        before, after = _counts(training, name), _counts(here, name)
        # A level that a coarse profile leaves out may have had a few patients.
        rare = after.keys() - before.keys() if training.is_coarse else set()
        before.update(dict.fromkeys(rare, LEAST_PATIENTS - 1))
        shifts = {
            level: after[level] / here.samples - before[level] / training.samples for level in after
        }
        level = max(sorted(shifts), key=shifts.__getitem__)
        if shifts[level] < _LEAST_SHIFT_SHARE:
            continue
        counts = after[level], here.samples, before[level], training.samples
        if 2 * fisher_test_of_excess(*counts) < chance:
            was = "rarely" if level in rare else f"{before[level] / training.samples:.0%}"
            found.append((name, f"{was} {level}", f"{after[level] / here.samples:.0%} {level}"))
    return [dict(zip(("feature", "training", "here"), row, strict=True)) for row in sorted(found)]


def _counts(profile: Profile, name: str) -> Counter[str]:
    known = {"known": profile.numbers[name][0]} if name in profile.numbers else {}
    counts = Counter(profile.levels.get(name, known))
    if known or not profile.is_coarse:
        counts[_UNKNOWN] += profile.samples - counts.total()
    return counts
