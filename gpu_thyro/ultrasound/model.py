"""A fitted ultrasound model: the network, and its recalibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gpu_thyro.errors import listing
from gpu_thyro.learn.calibration import Sigmoid
from gpu_thyro.modality.protocol import Record, Risk
from gpu_thyro.ultrasound.network import ROOT, Network
from gpu_thyro.ultrasound.rates import YOUNG_UP_TO_YEARS
from gpu_thyro.ultrasound.vocabulary import TERMS, in_words

_PLACE_OF = {name: place for place, name in enumerate(TERMS)}


@dataclass(frozen=True)
class Observations:
    """Samples by the vocabulary's terms; and by being young, and male. Unobserved is NaN."""

    findings: np.ndarray
    traits: np.ndarray

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        findings, ages, males = (
            np.array([own[0][name] for own in records]) for name in ("findings", "age", "is_male")
        )
        young = np.where(np.isnan(ages), np.nan, ages < YOUNG_UP_TO_YEARS + 1)
        return cls(findings, np.c_[young, males])

    def of_terms(self, network: Network) -> np.ndarray:
        return self.findings[:, [_PLACE_OF[term] for term in network.terms.tolist()]]

    def log_odds(self, network: Network) -> np.ndarray:
        return network.log_odds(self.of_terms(network), self.traits)


@dataclass(frozen=True)
class UltrasoundModel:
    network: Network
    calibration: Sigmoid
    source: str
    """Of the tables: `cohort`, `literature` or `file`."""
    is_recalibrated: bool

    def __post_init__(self) -> None:
        if strange := set(self.network.terms.tolist()) - TERMS.keys():
            raise ValueError(f"unknown terms: {listing(sorted(strange))}")

    @cached_property
    def _suspicious_without_table(self) -> list[str]:
        suspicious = (name for name, term in TERMS.items() if (term.tirads or 0) >= 2)
        return [name for name in suspicious if name not in self.network.terms]

    def features(self, record: Record) -> dict[str, float | str]:
        sample = record[0]
        values = dict(zip(TERMS, sample["findings"].tolist(), strict=True))
        found: dict[str, float | str] = {
            in_words(term): ("absent", "present")[int(values[term])]
            for term in self.network.terms.tolist()
            if not np.isnan(values[term])
        }
        if not np.isnan(sample["age"]):
            found["age"] = float(sample["age"])
        if not np.isnan(sample["is_male"]):
            found["sex"] = ("female", "male")[int(sample["is_male"])]
        return found

    def assess(self, record: Record) -> Risk:
        seen, sample = Observations.of([record]), record[0]
        uncounted = [
            in_words(term)
            for term in self._suspicious_without_table
            if sample["findings"][_PLACE_OF[term]] == 1
        ]
        notes = {
            "no finding counts, so this is the prior": np.isnan(seen.of_terms(self.network)).all(),
            f"not counted, for want of a table: {listing(uncounted)}": uncounted,
            str(sample["doubts"]): sample["doubts"],
        }
        risk = self.calibration.probability(seen.log_odds(self.network))[0]
        return Risk(float(risk), "; ".join(note for note, holds in notes.items() if holds))

    def explain(self, record: Record) -> list[tuple[str, bool, float]]:
        """Each finding that counts, whether it is present, and its likelihood ratio."""
        network = self.network
        (states,) = Observations.of([record]).of_terms(network)
        (ratios,) = network.log_ratios(states[None])
        counts = ~np.isnan(states)
        for place in np.flatnonzero(counts & (network.wider != ROOT)):
            wider = network.wider[place]
            if states[wider] == 0:
                counts[place] = False
            elif states[place] == 1 and counts[wider]:
                # The case speaks for its wider term, and so shows its own, familiar, ratio.
                ratios[place] += ratios[wider]
                counts[wider] = False
        return [
            (str(network.terms[place]), bool(states[place]), float(np.exp(ratios[place])))
            for place in np.flatnonzero(counts)
        ]
