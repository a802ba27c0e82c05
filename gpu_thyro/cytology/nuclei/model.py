"""A fitted model of the default method: how it reads a case's nuclei, and how it scores them."""

import math
from dataclasses import dataclass

import numpy as np

from gpu_thyro.cytology.cases import power_of
from gpu_thyro.cytology.model import CytologyModel
from gpu_thyro.cytology.nuclei.cases import Case, comparable_rows
from gpu_thyro.cytology.nuclei.features import FEATURES, NEEDS, Likeness
from gpu_thyro.cytology.nuclei.groups import LEAST_FOLLICULAR_GROUP
from gpu_thyro.cytology.nuclei.learning import Scorer
from gpu_thyro.cytology.nuclei.object_filter import ObjectFilter, filtered
from gpu_thyro.cytology.nuclei.ruler import Ruler
from gpu_thyro.learn.dataset import Arrays, Record
from gpu_thyro.modality.contract import Risk

_BETHESDA_GROUPS = 6
_WITHOUT = {
    Likeness.NOTHING: "scored without sizes or texture: its scale may not be the training images'",
    Likeness.UNIT: "scored without texture: its pixel size is not the training images'",
}


@dataclass(frozen=True)
class Reading:
    """What was learned, without any diagnosis, of how to turn a case's objects into features."""

    object_filter: ObjectFilter | None
    rulers: tuple[Ruler, ...]
    """One for each of `POWERS`."""
    likeness: int
    """The `Likeness` of nearly all the training cases, which limits the features that are used."""

    def case_of(self, record: Record, *, by_power: bool) -> Case:
        kept = [filtered(extract, self.object_filter) for extract in record]
        return Case.of(kept, self.rulers, by_power=by_power)


@dataclass(frozen=True)
class NucleiModel(CytologyModel):
    reading: Reading
    min_nuclei: int
    min_groups: int
    knows_power: np.ndarray
    scorers: tuple[Scorer, ...]
    """One for each `Likeness` up to that of the training cases."""
    segmenter: tuple[str, ...]
    """The digests of the network that found the training nuclei, or none if another tool did."""
    stated_pixel_size_um: float = math.nan
    """The one size that the training study stated for all its images, if it did."""

    def was_trained_with(self, digests: tuple[str, ...]) -> bool:
        return digests == self.segmenter

    def means_of(self, record: Record) -> dict[str, float]:
        means = self.reading.case_of(record, by_power=self.by_power).means()
        return dict(zip(FEATURES, self.readable(means).tolist(), strict=True))

    def readable(self, features: np.ndarray) -> np.ndarray:
        """Blank the features on which the training cases could not be compared."""
        return np.where(self.reading.likeness >= NEEDS, features, np.nan)

    def risk_of(self, record: Record) -> tuple[Risk, np.ndarray]:
        case = self.reading.case_of(record, by_power=self.by_power)
        if shortage := case.shortage(self.min_nuclei, self.min_groups):
            return Risk.no_call(shortage), case.powers
        notes = [_WITHOUT[case.likeness]] if case.likeness < self.reading.likeness else []
        is_whole_specimen = any(extract["is_whole_slide"] for extract in record)
        if is_whole_specimen and case.follicular_groups < _BETHESDA_GROUPS:
            notes.append(
                f"scant: {case.follicular_groups} groups of {LEAST_FOLLICULAR_GROUP} nuclei or "
                f"more, where Bethesda asks a benign specimen for {_BETHESDA_GROUPS}"
            )
        risk = self._scorer(case.likeness).risk(case.combined_rows(), case.nuclei)
        return Risk(risk, "; ".join(notes)), case.powers

    def log_odds(self, features: np.ndarray, areas_px: np.ndarray, extract: Arrays) -> np.ndarray:
        """The log-odds of each row of one file's features, as of a case with only such fields."""
        power = power_of(extract, self.by_power)
        values, likeness = comparable_rows(features, areas_px, extract, self.reading.rulers, power)
        scorer = self._scorer(likeness)
        calibration = scorer.calibration
        return calibration.slope * scorer.classifier.score(values) + calibration.intercept

    def _scorer(self, likeness: Likeness) -> Scorer:
        return self.scorers[min(likeness, self.reading.likeness)]
