"""Terms that are read from one observation, which must count once.

A report that says "taller than wide" also shows that the nodule is not round or oval. Multiplying
both likelihood ratios would square the evidence.
"""

from collections.abc import Collection, Iterable
from functools import cache
from itertools import product

import numpy as np

from gpu_thyro.ultrasound.network import ROOT, Network
from gpu_thyro.ultrasound.vocabulary import TERMS


def find_rivals(read_together: Iterable[Collection[str]]) -> np.ndarray:
    """Return whether each pair of the vocabulary's terms is one observation.

    It is if the two exclude each other, or if one column gives both. A term and its own special
    case are no rivals, because the network already counts the case given the term.
    """
    rivals = np.zeros((len(TERMS),) * 2, bool)
    for terms in read_together:
        is_among = np.array([name in terms for name in TERMS])
        rivals |= np.outer(is_among, is_among)
    exclude, are_nested = _relations()
    return (rivals | exclude) & ~are_nested


@cache
def _relations() -> tuple[np.ndarray, np.ndarray]:
    """Return whether each two terms exclude each other, and whether one is a case of the other."""
    exclude, holds = np.zeros((2, len(TERMS), len(TERMS)), bool)
    for (row, term), (column, (name, other)) in product(
        enumerate(TERMS.values()), enumerate(TERMS.items())
    ):
        are_alternatives = term.question == other.question and not (term.mixes and other.mixes)
        exclude[row, column] = are_alternatives or term.excludes == name
        holds[row, column] = term.within == name or row == column
    return exclude | exclude.T, holds | holds.T


def counted_once(findings: np.ndarray, rivals: np.ndarray, network: Network) -> np.ndarray:
    """Make unobserved (NaN) each absence that repeats another finding, among the network's terms.

    A term that is present stands for its absent rivals. Where none is present, the most telling
    absence stands for the others.
    """
    # As terms by samples, so that each step works on whole rows.
    is_absent, is_present = (np.ascontiguousarray(state == findings.T) for state in (0, 1))
    is_repeat = rivals.T.astype(np.float32) @ is_present > 0
    is_repeat |= is_absent[network.wider] & (network.wider != ROOT)[:, None]
    benign, malignant = np.log1p(-network.marginals.T)
    for place in np.argsort(-np.abs(malignant - benign), kind="stable"):
        is_repeat[rivals[place]] |= is_absent[place] & ~is_repeat[place]
    return np.where((is_repeat & is_absent).T, np.nan, findings)
