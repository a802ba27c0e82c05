"""From models to a modality's predictions, pictures and part of the report."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any, Self

import numpy as np
import pandas as pd

from gpu_thyro.files import write_csv, write_json
from gpu_thyro.learn.folds import splits_of
from gpu_thyro.modality.panels import Caution
from gpu_thyro.modality.protocol import Results, Risk, SourceResult, pooled_risk
from gpu_thyro.report.section import Section
from gpu_thyro.study.labels import NO_CALL, Classes
from gpu_thyro.workflow.file_passes import Extracted, apply_models
from gpu_thyro.workflow.fitting import Fitted
from gpu_thyro.workflow.job import Job
from gpu_thyro.workflow.judging import Scored, called_risks, metrics_of, prediction_table
from gpu_thyro.workflow.prepare import Part, Prepared

_LOCKED = 0


@dataclass(frozen=True)
class Roles:
    """Who scores each sample, and whether its score counts. The same for every modality."""

    sets: Mapping[str, str]
    fits: Mapping[str, Sequence[int]]
    """0 is the locked fit, and the splits' follow in order."""
    trained_on: Collection[str] = ()
    """Patients that the locked fit has seen, yet must score."""

    @classmethod
    def in_run(cls, prepared: Prepared, plan: np.ndarray) -> Self:
        """No sample, labelled or not, is scored by a model that has seen its patient."""
        blind_to, planned, samples = defaultdict(list), prepared.training, prepared.cohort.samples
        for fit, (_, held) in enumerate(splits_of(plan), start=1):
            for patient in {planned[row].patient for row in held}:
                blind_to[patient].append(fit)
        sets = {
            own.name: "new" if not own.label else "cv" if own.split == "train" else "validation"
            for own in samples
        }
        return cls(sets, {own.name: blind_to.get(own.patient, [_LOCKED]) for own in samples})

    @classmethod
    def all_new(cls, prepared: Prepared, trained_on: Collection[str] = ()) -> Self:
        names = [sample.name for sample in prepared.cohort.samples]
        return cls(dict.fromkeys(names, "new"), dict.fromkeys(names, (_LOCKED,)), trained_on)

    def judged(self, predictions: pd.DataFrame) -> pd.DataFrame:
        is_known = predictions["patient"].isin(self.trained_on)
        return predictions[(predictions["label"] != "") & ~is_known]


@dataclass(frozen=True)
class Assessed:
    """A modality's results. The lists have an entry for each fit."""

    section: Section
    risks: Sequence[Mapping[str, float]]
    """Of the samples that the fit called."""
    inner: Sequence[Mapping[str, float]] = ()
    """Of its training samples, each from an inner fold that held it out."""


class Scoring:
    """One modality's samples, each scored by the fits that its role allows."""

    def __init__(
        self,
        job: Job,
        part: Part,
        extracted: Extracted,
        fits: Sequence[Fitted | None],
        roles: Roles,
        classes: Classes,
    ) -> None:
        self._job, self._part, self._extracted, self._classes = job, part, extracted, classes
        self._locked, self._fold_models = fits[_LOCKED], [own.model for own in fits[1:] if own]
        assert self._locked is not None
        self.risks: list[dict[str, float]] = [{} for _ in fits]
        self._fits_of = {
            sample: {number: own for number in roles.fits[sample] if (own := fits[number])}
            for sample in extracted.records.keys() | extracted.losses.keys()
        }
        scored = {sample: self._score(sample) for sample in self._fits_of}
        self._predictions = prediction_table(job.prepared, classes, scored, roles.sets)
        self._judged = roles.judged(self._predictions)
        self.metrics = metrics_of(job.prepared, classes, self._judged, self._locked.threshold)

    def _score(self, sample: str) -> Scored:
        loss, fits = self._extracted.losses.get(sample, ""), self._fits_of[sample]
        threshold = mean(own.threshold for own in fits.values()) if fits else math.nan
        if sample not in self._extracted.records:
            return Scored(Risk.no_call(loss), threshold)
        risks = [own.model.assess(self._extracted.records[sample]) for own in fits.values()]
        for number, own in zip(fits, risks, strict=True):
            if not math.isnan(own.probability):
                self.risks[number][sample] = own.probability
        risk = pooled_risk(risks)
        notes = risk.reason, loss and "a file failed, and is listed in excluded.csv"
        return Scored(Risk(risk.probability, "; ".join(filter(None, notes))), threshold)

    def describe(self) -> Section:
        """Write the modality's folder."""
        job, part, classes, modality = self._job, self._part, self._classes, self._part.modality
        fits_of = {sample: list(own.values()) for sample, own in self._fits_of.items()}
        applied = apply_models(job, part, self._extracted, fits_of, classes)
        job.listener.stage(f"{modality.title}: writing results", 1)
        folder, predictions = job.output.draft / modality.name, self._predictions
        write_csv(folder / "predictions.csv", predictions)
        write_json(folder / "metrics.json", self.metrics)
        row_of = {row["sample"]: row for row in predictions.to_dict("records")}
        sources = [
            SourceResult(
                source,
                extract,
                row["patient"],
                classes.outcome(row["label"]),
                row["set"] == "cv",
                applied.get(source),
                _summary(row),
                row["probability"],
                [fitted.model for fitted in fits_of[source.sample]],
            )
            for source, extract in self._extracted.extracts.items()
            for row in [row_of[source.sample]]
        ]
        results = Results(
            sources,
            classes,
            self._locked and self._locked.model,
            self._fold_models,
            self.metrics,
            part.reading and part.reading.detail,
            called_risks(predictions, self._judged, classes),
        )
        panels = modality.describe(results, part.settings, folder) if sources else []
        for caution in (own for own in panels if isinstance(own, Caution)):
            job.warn(f"[{modality.name}] {caution.text}")
        job.listener.progress(1)
        return Section(
            modality.name, modality.title, self.metrics, predictions, self._judged, panels
        )


def _summary(row: Mapping[str, Any]) -> str:
    result = NO_CALL if row["call"] == NO_CALL else f"risk {row['probability']:.0%}"
    return f"{result}\nlabel: {row['label']}" if row["label"] else result
