"""The Bayesian network: age and sex above the disease, and a yes-or-no node for each term below.

A term that is a special case of a wider term is also its child, so that the two count only once.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from gpu_thyro.stats.roots import root_between
from gpu_thyro.ultrasound.rates import Rates
from gpu_thyro.ultrasound.vocabulary import TERMS

ROOT = -1
# Rates pooled from different studies can make a case look commoner than the term that holds it.
_MOST_OF_WIDER = 0.99


@dataclass(frozen=True)
class Network:
    terms: np.ndarray
    wider: np.ndarray
    """The index in `terms` of each term's wider term, or `ROOT` if it has none."""
    chances: np.ndarray
    """The probability of each term in each class, given that its wider term, if any, is present."""
    risks: np.ndarray
    """The prior risk of malignancy, indexed by whether the patient is young and whether male."""
    shares: np.ndarray
    """The share of patients who are young, and the share who are male."""
    counts_once: bool = False
    """Whether terms that are read from one observation count once. In format 1 they do not."""

    @classmethod
    def of(cls, rates: Rates) -> Self:
        is_known = ~np.isnan(rates.terms).any(axis=1)
        terms = [name for name, known in zip(TERMS, is_known, strict=True) if known]
        place_of = {name: place for place, name in enumerate(terms)}
        wider = np.array([place_of.get(TERMS[name].within, ROOT) for name in terms], int)
        chances = rates.terms[is_known]
        is_case = wider != ROOT
        chances[is_case] = np.minimum(chances[is_case] / chances[wider[is_case]], _MOST_OF_WIDER)
        return cls(
            np.array(terms, str), wider, chances, rates.risks, rates.shares, counts_once=True
        )

    @property
    def marginals(self) -> np.ndarray:
        """The probability that each term is present, as an array of terms by classes."""
        return self.chances * np.where(self.wider[:, None] == ROOT, 1, self.chances[self.wider])

    @property
    def prevalence(self) -> float:
        return float(self.priors(np.full((1, 2), np.nan))[0])

    def at_prevalence(self, prevalence: float) -> "Network":
        def shifted(by: float) -> Network:
            return replace(self, risks=expit(logit(self.risks) + by))

        return shifted(root_between(lambda by: shifted(by).prevalence - prevalence, -50, 50))

    def priors(self, traits: np.ndarray) -> np.ndarray:
        young, male = np.where(np.isnan(traits), self.shares, traits).T
        return np.einsum("an,sn,as->n", [1 - young, young], [1 - male, male], self.risks)

    def log_ratios(self, findings: np.ndarray) -> np.ndarray:
        """Return each finding's log likelihood ratio given earlier ones, as samples by terms."""
        ratios = np.zeros(findings.shape)
        beliefs = np.tile(self.chances, (len(findings), 1, 1))
        for place in np.flatnonzero(~np.isnan(findings).all(axis=0)):
            rows, wider = np.flatnonzero(~np.isnan(findings[:, place])), self.wider[place]
            is_present = findings[rows, place, None] == 1
            chance = self.chances[place] * (1 if wider == ROOT else beliefs[rows, wider])
            likelihood = np.where(is_present, chance, 1 - chance)
            ratios[rows, place] = np.log(likelihood[:, 1] / likelihood[:, 0])
            beliefs[rows, place] = is_present
            if wider != ROOT:
                still = beliefs[rows, wider] * (1 - self.chances[place]) / likelihood
                beliefs[rows, wider] = np.where(is_present, 1, still)
        return ratios

    def log_odds(self, findings: np.ndarray, traits: np.ndarray) -> np.ndarray:
        return logit(self.priors(traits)) + self.log_ratios(findings).sum(axis=1)
