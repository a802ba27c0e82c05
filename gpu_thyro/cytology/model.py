"""What the models of both methods share, and the paper's: trees over all 86 features."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from gpu_thyro.cytology.cases import POWERS, Case, is_same_size, power_of
from gpu_thyro.cytology.features import FEATURES
from gpu_thyro.cytology.settings import PIXEL_SIZE_RATIO
from gpu_thyro.learn.classifier import RiskModel
from gpu_thyro.learn.dataset import Arrays, Record
from gpu_thyro.learn.imputation import MedianImputation
from gpu_thyro.modality.contract import Risk
from gpu_thyro.stats.means import mean_of_defined


class CytologyModel(ABC):
    min_nuclei: int
    knows_power: np.ndarray
    """Whether training had fields of each of `POWERS`."""

    @abstractmethod
    def means_of(self, record: Record) -> dict[str, float]:
        """Each feature's mean over the fields of files that it does not refuse."""

    @abstractmethod
    def risk_of(self, record: Record) -> tuple[Risk, np.ndarray]:
        """The risk from files that it does not refuse, and the magnification of each field used."""

    @property
    def by_power(self) -> bool:
        """Whether the training sheet gave magnifications, so that new fields need one too."""
        return not self.knows_power[-1]

    def was_trained_with(self, digests: tuple[str, ...]) -> bool:
        """Whether its training extracts depended on the assets that have these digests."""
        return not digests

    def refusal(self, extract: Arrays) -> str | None:
        """Return the reason that a file's fields cannot be scored, or None if they can."""
        power = power_of(extract, self.by_power)
        if not self.knows_power[POWERS.index(power)]:
            kind = f"{power}-power fields" if power else "fields without a magnification"
            return f"the model was not trained on {kind}"
        return None

    def features(self, record: Record) -> dict[str, float]:
        means = self.means_of([extract for extract in record if not self.refusal(extract)])
        return {name: mean for name, mean in means.items() if np.isfinite(mean)}

    def assess(self, record: Record) -> Risk:
        """One risk from all of a case's fields."""
        refusals = [self.refusal(extract) for extract in record]
        usable = [extract for extract, reason in zip(record, refusals, strict=True) if not reason]
        reasons = "; ".join(dict.fromkeys(filter(None, refusals)))
        if not usable:
            return Risk.no_call(reasons)
        risk, powers = self.risk_of(usable)
        if np.isnan(risk.probability):
            return risk
        notes = [f"scored from {len(usable)} of {len(record)} files ({reasons})"] if reasons else []
        for power, is_known in zip(("mid", "high"), self.knows_power, strict=False):
            if is_known and power not in powers:
                notes.append(f"no usable {power}-power field")
                # High power gives most of the features.
                if power == "high":
                    return Risk.no_call(notes[-1])
        return Risk(risk.probability, "; ".join(filter(None, [*notes, risk.reason])))


@dataclass(frozen=True)
class PaperModel(CytologyModel):
    imputation: MedianImputation
    min_nuclei: int
    knows_power: np.ndarray
    pixel_sizes: np.ndarray
    """The least and greatest training pixel size for each of `POWERS`, or NaN for no limit."""
    risk: RiskModel
    overruled_sizes: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The pixel sizes that training images' headers gave, where the study stated another."""

    def refusal(self, extract: Arrays) -> str | None:
        if reason := super().refusal(extract):
            return reason
        size = extract["pixel_size_um"]
        if not extract["is_size_given"] and is_same_size(self.overruled_sizes, float(size)).any():
            return (
                f"its header says that a pixel is {size:g} um, which the training study corrected; "
                "give the right size as pixel_size_um, in [cytology] or in a column of the sheet"
            )
        least, greatest = self.pixel_sizes[POWERS.index(power_of(extract, self.by_power))]
        if size < least / PIXEL_SIZE_RATIO or size > greatest * PIXEL_SIZE_RATIO:
            return (
                f"a pixel is {size:g} um, and the model's gates are in pixels of "
                f"{np.clip(size, least, greatest):g} um; train with gates in micrometres"
            )
        return None

    def means_of(self, record: Record) -> dict[str, float]:
        case = Case.of(record, by_power=self.by_power)
        return dict(zip(FEATURES, mean_of_defined(case.values).tolist(), strict=True))

    def risk_of(self, record: Record) -> tuple[Risk, np.ndarray]:
        case = Case.of(record, by_power=self.by_power)
        if not is_adequate(case, self.min_nuclei):
            shortage = f"too few cells: {case.nuclei} nuclei, and {self.min_nuclei} are needed"
            return Risk.no_call(shortage), case.powers
        return Risk(self.risk.sample_risk(self.imputation.apply(case.combined_rows()))), case.powers


def is_adequate(case: Case, min_nuclei: int) -> bool:
    return len(case.values) > 0 and case.nuclei >= min_nuclei
