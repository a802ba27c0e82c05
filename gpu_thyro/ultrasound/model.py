"""A fitted ultrasound model: the network, and its recalibration."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress, pairwise
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from gpu_thyro.errors import listing
from gpu_thyro.learn.calibration import Sigmoid
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.ultrasound.network import ROOT, Network
from gpu_thyro.ultrasound.rates import YOUNG_UP_TO_YEARS
from gpu_thyro.ultrasound.rivals import counted_once
from gpu_thyro.ultrasound.vocabulary import TERMS, in_words

T = TypeVar("T")

_PLACE_OF = {name: place for place, name in enumerate(TERMS)}
_STATES, _SEXES = np.array(["absent", "present"], object), np.array(["female", "male"], object)


def _places_of(terms: Iterable[str]) -> np.ndarray:
    return np.array([_PLACE_OF[term] for term in terms], int)


@dataclass(frozen=True)
class Explanations:
    """The findings that affect some samples' risks, as arrays with one entry for each finding."""

    sample_count: int
    samples: np.ndarray
    """The row of each finding's sample, in rising order."""
    terms: np.ndarray
    is_present: np.ndarray
    likelihood_ratios: np.ndarray

    def by_sample(self, describe: Callable[[str, bool, float], T]) -> list[list[T]]:
        """Describe each sample's findings by term, state and ratio, the weightiest first."""
        order = np.lexsort((-np.abs(np.log(self.likelihood_ratios)), self.samples))
        columns = (self.terms, self.is_present, self.likelihood_ratios)
        described = list(map(cache(describe), *(column[order].tolist() for column in columns)))
        ends = np.searchsorted(self.samples, np.arange(self.sample_count + 1)).tolist()
        return [described[start:end] for start, end in pairwise(ends)]


@dataclass(frozen=True)
class Observations:
    """What was seen of each sample: 1 for yes, 0 for no, and NaN where it is not known."""

    findings: np.ndarray
    """The findings, as samples by the vocabulary's terms."""
    traits: np.ndarray
    """Two columns: whether the patient is young, and whether male."""
    rivals: np.ndarray
    """Whether each pair of terms is read from one observation."""

    @classmethod
    def of(cls, rows: Rows) -> Self:
        findings, ages, males = rows["findings"], rows["age"], rows["is_male"]
        young = np.where(np.isnan(ages), np.nan, ages < YOUNG_UP_TO_YEARS + 1)
        return cls(findings, np.c_[young, males], rows.common["rivals"])

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, findings=self.findings[rows], traits=self.traits[rows])

    def of_terms(self, network: Network) -> np.ndarray:
        """Return the evidence that the network is given, as samples by its terms."""
        places = _places_of(network.terms.tolist())
        findings, rivals = self.findings[:, places], self.rivals[np.ix_(places, places)]
        return counted_once(findings, rivals, network) if network.counts_once else findings

    def log_odds(self, network: Network) -> np.ndarray:
        return network.log_odds(self.of_terms(network), self.traits)


@dataclass(frozen=True)
class UltrasoundModel:
    network: Network
    calibration: Sigmoid
    source: str
    """Where the network's tables came from: `cohort`, `literature` or `file`."""
    is_recalibrated: bool

    def __post_init__(self) -> None:
        if strange := set(self.network.terms.tolist()) - TERMS.keys():
            raise ValueError(f"unknown terms: {listing(sorted(strange))}")

    @cached_property
    def _suspicious_without_table(self) -> list[str]:
        suspicious = (name for name, term in TERMS.items() if (term.tirads or 0) >= 2)
        return [name for name in suspicious if name not in self.network.terms]

    def features(self, rows: Rows) -> list[dict[str, float | str]]:
        terms, findings = self.network.terms.tolist(), rows["findings"]
        names = [*map(in_words, terms), "age", "sex"]
        numbers = np.c_[findings[:, _places_of(terms)], rows["age"], rows["is_male"]]
        values = _STATES[(numbers == 1).astype(int)]
        values[:, -2] = numbers[:, -2]
        values[:, -1] = _SEXES[(numbers[:, -1] == 1).astype(int)]
        return [
            dict(compress(zip(names, row, strict=True), is_known))
            for row, is_known in zip(values.tolist(), (~np.isnan(numbers)).tolist(), strict=True)
        ]

    def assess(self, rows: Rows) -> pd.DataFrame:
        """Return each sample's `probability` and `reason`."""
        seen, untabled = Observations.of(rows), self._suspicious_without_table
        states = seen.of_terms(self.network)
        risks = self.calibration.probability(self.network.log_odds(states, seen.traits))
        is_prior = np.isnan(states).all(axis=1)
        is_uncounted = seen.findings[:, _places_of(untabled)] == 1
        reasons = rows["doubts"].tolist()
        for row in np.flatnonzero(is_prior | is_uncounted.any(axis=1)).tolist():
            notes = ["no finding counts, so this is the prior"] if is_prior[row] else []
            if uncounted := listing(map(in_words, compress(untabled, is_uncounted[row]))):
                notes.append(f"not counted, for want of a table: {uncounted}")
            reasons[row] = "; ".join(filter(None, [*notes, reasons[row]]))
        return pd.DataFrame({"probability": risks, "reason": reasons})

    def explain(self, rows: Rows) -> Explanations:
        network = self.network
        states = Observations.of(rows).of_terms(network)
        ratios, counts = network.log_ratios(states), ~np.isnan(states)
        for place in np.flatnonzero(network.wider != ROOT):
            wider = network.wider[place]
            counts[:, place] &= states[:, wider] != 0
            # A special case absorbs its wider term, so it shows its familiar overall ratio.
            absorbs = counts[:, place] & (states[:, place] == 1) & counts[:, wider]
            ratios[absorbs, place] += ratios[absorbs, wider]
            counts[absorbs, wider] = False
        samples, places = np.nonzero(counts)
        terms = network.terms.astype(object)[places]
        return Explanations(len(rows), samples, terms, states[counts] == 1, np.exp(ratios[counts]))
