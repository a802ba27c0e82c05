"""All that is known of one nodule, as its own page is told it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gpu_thyro.learn.model_card import ModelCard
from gpu_thyro.modality.evidence import NoduleEvidence
from gpu_thyro.modality.percentages import risk_percent, threshold_percent


@dataclass(frozen=True, eq=False)
class LockedTest:
    """One of the model's tests, or their fusion. All nodules' pages share it."""

    title: str
    threshold: float
    card: ModelCard | None

    @cached_property
    def is_at_chance(self) -> bool:
        return self.card is not None and self.card.is_at_chance

    @cached_property
    def threshold_percent(self) -> str:
        return threshold_percent(self.threshold)


class Tested(NamedTuple):
    """One test's result for the nodule, or the fused one."""

    test: LockedTest
    probability: float
    reason: str = ""
    evidence: NoduleEvidence = NoduleEvidence()

    @property
    def is_called(self) -> bool:
        return not math.isnan(self.probability)

    @property
    def is_positive(self) -> bool:
        return self.probability >= self.test.threshold

    @property
    def risk_percent(self) -> str:
        return risk_percent(self.probability, self.test.threshold) if self.is_called else ""


class NextTest(NamedTuple):
    title: str
    chance: float
    """That it would change the call; NaN if that cannot be estimated."""


class Nodule(NamedTuple):
    name: str
    particulars: Mapping[str, str]
    """What the sheet says of it, such as its patient, by heading."""
    lead: Tested
    """The result that the page states: the fused one, or else one of `tests`."""
    is_fused: bool
    tests: Sequence[Tested]
    not_done: Sequence[str]
    """The titles of the model's other tests."""
    doubts: Sequence[str]
    """Those that are no single test's `reason`."""
    next_tests: Sequence[NextTest]
