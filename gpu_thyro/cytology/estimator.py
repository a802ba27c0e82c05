"""The combined model over all 86 features: what it holds, and how it is fitted inside a fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpu_thyro.cytology.cases import POWERS, Case, stacked
from gpu_thyro.cytology.features import FEATURES
from gpu_thyro.cytology.settings import PIXEL_SIZE_RATIO, CytologySettings
from gpu_thyro.learn.classifier import RiskModel, TunedClassifier
from gpu_thyro.learn.folds import CannotFitError
from gpu_thyro.learn.imputation import MedianImputation
from gpu_thyro.learn.trainers import ENSEMBLES
from gpu_thyro.modality.estimator import RecordClassifier
from gpu_thyro.modality.protocol import Arrays, Record, Risk
from gpu_thyro.stats.means import mean_of_defined


@dataclass(frozen=True)
class CytologyModel:
    imputation: MedianImputation
    min_nuclei: int
    knows_power: np.ndarray
    """Whether training had fields of each of `POWERS`."""
    pixel_sizes: np.ndarray
    """For each of `POWERS`, the least and greatest in training; NaN where no limit applies."""
    risk: RiskModel

    @property
    def by_power(self) -> bool:
        return not self.knows_power[-1]

    def refusal(self, extract: Arrays) -> str | None:
        """Why this file's fields cannot be scored, if they cannot."""
        power = str(extract["power"]) * self.by_power
        if not self.knows_power[POWERS.index(power)]:
            kind = f"{power}-power fields" if power else "fields without a magnification"
            return f"the model was not trained on {kind}"
        size, (least, greatest) = extract["pixel_size_um"], self.pixel_sizes[POWERS.index(power)]
        if size < least / PIXEL_SIZE_RATIO or size > greatest * PIXEL_SIZE_RATIO:
            return (
                f"a pixel is {size:g} um, and the model's gates are in pixels of "
                f"{np.clip(size, least, greatest):g} um; train with gates in micrometres"
            )
        return None

    def features(self, record: Record) -> dict[str, float]:
        case = Case.of([own for own in record if not self.refusal(own)], by_power=self.by_power)
        means = zip(FEATURES, mean_of_defined(case.values).tolist(), strict=True)
        return {name: own for name, own in means if np.isfinite(own)}

    def assess(self, record: Record) -> Risk:
        """One risk from all of a case's fields."""
        refusals = [self.refusal(extract) for extract in record]
        usable = [extract for extract, reason in zip(record, refusals, strict=True) if not reason]
        reasons = "; ".join(dict.fromkeys(filter(None, refusals)))
        if not usable:
            return Risk.no_call(reasons)
        case = Case.of(usable, by_power=self.by_power)
        if not is_adequate(case, self.min_nuclei):
            return Risk.no_call(
                f"too few cells: {case.nuclei} nuclei, and {self.min_nuclei} are needed"
            )
        notes = [f"scored from {len(usable)} of {len(record)} files ({reasons})"] if reasons else []
        for power, is_known in zip(("mid", "high"), self.knows_power, strict=False):
            if is_known and power not in case.powers:
                notes.append(f"no usable {power}-power field")
                # It gives 72 of the 86 features.
                if power == "high":
                    return Risk.no_call(notes[-1])
        risk = self.risk.sample_risk(self.imputation.apply(case.combined_rows()))
        return Risk(risk, "; ".join(notes))


def is_adequate(case: Case, min_nuclei: int) -> bool:
    return len(case.values) > 0 and case.nuclei >= min_nuclei


class CytologyClassifier(RecordClassifier[CytologySettings]):
    """Imputation, the choice among tree ensembles, and calibration, from cases' extracts."""

    def fit(self, records: Sequence[Record], outcomes: np.ndarray, patients: np.ndarray) -> Self:
        settings, cases = self.settings, [Case.of(record) for record in records]
        kept = np.flatnonzero([is_adequate(case, settings.min_nuclei) for case in cases])
        if len(set(outcomes[kept])) < 2:
            raise CannotFitError("a class has no case with enough cells (see min_nuclei)")
        x, block = stacked([cases[number].combined_rows() for number in kept])
        samples, imputation = kept[block], MedianImputation.of(x)
        classifier = TunedClassifier(
            candidates=[
                ENSEMBLES[name](settings.trees, self.seed) for name in settings.classifiers
            ],
            subset_sizes=None,
            inner_folds=self.inner_folds,
            seed=self.seed,
            trainer=self.trainer,
        ).fit(imputation.apply(x), outcomes[samples], patients[samples], samples)

        extracts = [extract for number in kept.tolist() for extract in records[number]]
        sizes = [
            [float(extract["pixel_size_um"]) for extract in extracts if extract["power"] == power]
            for power in POWERS
        ]
        # fmin and fmax pass over the sizes that are unknown.
        limits = np.array(
            [[end.reduce(own, initial=np.nan) for end in (np.fmin, np.fmax)] for own in sizes]
        )
        self.model_ = CytologyModel(
            imputation,
            settings.min_nuclei,
            knows_power=np.array([bool(own) for own in sizes]),
            pixel_sizes=np.full_like(limits, np.nan) if settings.in_micrometres else limits,
            risk=classifier.model_,
        )
        self.inner_risks_ = classifier.held_out_risks(len(records))
        return self


def training_rows(records: Sequence[Record], settings: CytologySettings) -> int:
    fields = sum(len(extract["counts"]) for record in records for extract in record)
    return fields if "forest" in settings.classifiers else 0
