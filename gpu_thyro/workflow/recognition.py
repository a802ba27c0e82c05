"""Telling a model's training patients from strangers who happen to have their IDs or values."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, repeat
from typing import NamedTuple

from scipy.special import bdtrc

from gpu_thyro.learn.model_folder import TrainingSample
from gpu_thyro.stats.drift import Features
from gpu_thyro.stats.linkage import Record, agreement_rate, chance_of_agreement
from gpu_thyro.study.patient_ids import (
    FEW,
    are_returning,
    id_key,
    is_record_number,
    share_too_many,
)

# Several tests are made, and together they should blame under 1% of cohorts of strangers.
_UNLIKELY = 0.004
_BIN_RATIOS = (1.25, 2.0)
# This many of the shared IDs are enough to show whether their data agree.
_MOST_COMPARED = 1000
# What two patients' values are assumed to agree by, until a cohort shows otherwise.
_SAME_LEVEL, _SAME_LEVELS, _SAME_NUMBER = 0.5, 0.05, 0.02


@lru_cache(maxsize=1 << 16)
def id_hash(name: str) -> str:
    return _hash(id_key(name))


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def value_hashes(modality: str, features: Features) -> Iterator[str]:
    """Yield a hash for each value, and for the bands that a slightly changed number stays in."""
    return chain.from_iterable(map(_hashes_of, repeat(modality), features, features.values()))


@lru_cache(maxsize=1 << 14)
def _hashes_of(modality: str, name: str, value: float | str) -> tuple[str, ...]:
    if isinstance(value, str):
        return (_short_hash(f"{modality} {name}={value}"),)
    # Adding zero makes -0.0 into 0.0, which is the same value.
    exact = _short_hash(f"{modality} {name}={value + 0.0}")
    if not value or not math.isfinite(value):
        return (exact,)
    bands = [math.floor(math.log(abs(value), ratio)) for ratio in _BIN_RATIOS]
    return exact, *_hashes_of_bands(modality, name, value > 0, *bands)


@lru_cache(maxsize=1 << 14)
def _hashes_of_bands(modality: str, name: str, is_positive: bool, *bands: int) -> list[str]:
    return [
        _short_hash(f"{modality} {name}~{ratio} {is_positive} {band}")
        for ratio, band in zip(_BIN_RATIOS, bands, strict=True)
    ]


def _short_hash(text: str) -> str:
    return _hash(text)[:10]


class TableRow(NamedTuple):
    """A new sample's row of one modality."""

    sample: str
    patient: str
    label: str
    features: Features
    fingerprint: str
    """The hash of its features, with its name or, if the sheet has no names, its whole row."""


def by_rows(rows: Sequence[TableRow], trained_on: Sequence[str], *, is_named: bool) -> set[str]:
    """Return the samples whose rows are in the training set, unless chance explains that many.

    This needs only the hashes that a model of format 1 has.
    """
    known = set(trained_on)
    matches = [row for row in rows if row.fingerprint in known]
    if not matches:
        return set()
    # One patient's nodules are alike, so each patient counts once.
    firsts = list({row.patient: row for row in reversed(rows)}.values())
    contents: list[Hashable] = [
        frozenset(row.features.items()) if is_named else row.fingerprint for row in firsts
    ]
    prior = min(_chance_of_same(row.features) for row in matches)
    rate, trials = agreement_rate(contents, [row.label for row in firsts], prior), len(firsts)
    matched = len({row.patient for row in matches})
    if is_named:
        trials = min(trials, len(trained_on))
    else:
        # A row without a name may match any of the training rows.
        rate = 1 - (1 - rate) ** len(trained_on)
        if len(known) == len(trained_on) and len(set(contents)) == len(contents):
            rate = 0
    if bdtrc(matched - 1, trials, rate) < _UNLIKELY:
        return {row.sample for row in matches}
    return {row.sample for row in matches if is_named and is_record_number(row.sample)}


def _chance_of_same(features: Features) -> float:
    levels = sum(map(isinstance, features.values(), repeat(str)))
    return max(_SAME_LEVEL**levels, _SAME_LEVELS) * _SAME_NUMBER ** (len(features) - levels)


def by_ids(
    new: Collection[str],
    values_of: Callable[[str], frozenset[str]],
    training: Sequence[TrainingSample],
    role: str,
) -> tuple[set[str], set[str]]:
    """Return the IDs that are training patients', and those that strangers share with them.

    `values_of` gives the `value_hashes` under one of the `new` IDs, and `role` is "patient" or
    "sample". Shared IDs are enough if strangers would hardly have them. Serial numbers need the
    data to agree as well.
    """
    samples = defaultdict(list)
    for sample in training:
        samples[getattr(sample, role)].append(sample)
    place_of = {hashed: place for place, hashed in enumerate(samples)}
    if not (shared := [name for name in new if id_hash(name) in place_of]):
        return set(), set()

    @cache
    def is_known(key: str) -> bool:
        return _hash(key) in place_of

    keys = set(map(id_key, new))
    if share_too_many(keys, is_known, _UNLIKELY) or are_returning(keys, is_known):
        return set(shared), set()
    records = [
        Record(
            frozenset(" ".join(sample.values for sample in nodules).split()),
            max(sample.outcome for sample in nodules),
        )
        for nodules in samples.values()
    ]

    def pair_of(name: str) -> tuple[int, frozenset[str]]:
        return place_of[id_hash(name)], values_of(name)

    known = set(filter(is_record_number, shared))
    some = shared[:: math.ceil(len(shared) / _MOST_COMPARED)]
    if chance_of_agreement(records, list(map(pair_of, some))) < _UNLIKELY:
        pairs = {name: pair_of(name) for name in shared}
        # A sheet may also hold some training rows beside strangers who were numbered afresh.
        changed = {
            name: pair for name, pair in pairs.items() if not pair[1] <= records[pair[0]].values
        }
        are_strangers = len(changed) >= max(FEW, len(shared) / 2) and (
            chance_of_agreement(records, list(changed.values()), partly=True) >= 10 * _UNLIKELY
        )
        known |= pairs.keys() - changed.keys() if are_strangers else pairs.keys()
    return known, set(shared) - known
