"""From models to a modality's predictions, metrics, pictures and part of the report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.files import write_csv, write_json
from gpu_thyro.modality.protocol import Results, Risk, SourceResult, pooled_risk
from gpu_thyro.report.page import Section, write_report
from gpu_thyro.stats.diagnostics import diagnostic_accuracy
from gpu_thyro.study.cohort import Sample
from gpu_thyro.study.labels import NO_CALL, Classes
from gpu_thyro.workflow.file_passes import Extracted, Fitted, apply_models
from gpu_thyro.workflow.job import Job, Outcome
from gpu_thyro.workflow.prepare import Part


class Scoring:
    """One modality's samples, each with the models that may score it."""

    def __init__(
        self,
        job: Job,
        part: Part,
        extracted: Extracted,
        models_of: Mapping[str, Sequence[Fitted]],
        classes: Classes,
        threshold: float,
    ) -> None:
        self._job, self._part, self._extracted = job, part, extracted
        self._models_of, self._classes, self._threshold = models_of, classes, threshold

    def predictions(self, sets: Mapping[str, str]) -> pd.DataFrame:
        """A row for each sample that has the modality. `sets` gives each sample's set."""
        having = self._extracted.records.keys() | self._extracted.losses.keys()
        samples = [sample for sample in self._job.prepared.cohort.samples if sample.name in having]
        risks = [self._risk(sample) for sample in samples]
        probabilities = np.array([risk.probability for risk in risks], float)
        return pd.DataFrame(
            {
                "sample": [sample.name for sample in samples],
                "patient": [sample.patient for sample in samples],
                "set": [sets[sample.name] for sample in samples],
                "label": [self._classes.label(self._classes.outcome(own.label)) for own in samples],
                "probability": probabilities,
                "call": self._classes.calls(probabilities, self._threshold),
                "reason": [risk.reason for risk in risks],
            }
        )

    def _risk(self, sample: Sample) -> Risk:
        loss = self._extracted.losses.get(sample.name, "")
        if sample.name not in self._extracted.records:
            return Risk.no_call(loss)
        models = [fitted.model for fitted in self._models_of[sample.name]]
        risk = pooled_risk(models, self._extracted.records[sample.name])
        notes = risk.reason, loss and "a file failed, and is listed in excluded.csv"
        return Risk(risk.probability, "; ".join(filter(None, notes)))

    def metrics(self, labelled: pd.DataFrame) -> dict[str, Any]:
        classes = self._classes
        return {
            "positive": classes.positive,
            "negative": classes.negative,
            "threshold": self._threshold,
        } | {
            name: diagnostic_accuracy(
                (rows["label"] == classes.positive).to_numpy(int),
                rows["probability"].to_numpy(),
                rows["patient"].to_numpy(str),
                self._threshold,
            )
            for name, rows in labelled.groupby("set")
        }

    def describe(
        self,
        predictions: pd.DataFrame,
        judged: pd.DataFrame,
        metrics: dict[str, Any],
        locked: Fitted,
        fold_models: Sequence[Fitted],
    ) -> Section:
        """Write the modality's folder. `judged` holds the predictions that `metrics` came from."""
        job, part, classes = self._job, self._part, self._classes
        applied = apply_models(job, part, self._extracted, self._models_of, classes)
        job.listener.stage(f"{part.modality.title}: writing results", 1)
        folder = job.output.draft / part.modality.name
        write_csv(folder / "predictions.csv", predictions)
        write_json(folder / "metrics.json", metrics)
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
            )
            for source, extract in self._extracted.extracts.items()
            for row in [row_of[source.sample]]
        ]
        results = Results(
            sources,
            classes,
            self._threshold,
            locked.model,
            [fitted.model for fitted in fold_models],
            metrics,
        )
        panels = part.modality.describe(results, part.settings, folder) if sources else []
        job.listener.progress(1)
        return Section(
            part.modality.name, part.modality.title, metrics, predictions, judged, panels
        )


def _summary(row: Mapping[str, Any]) -> str:
    result = NO_CALL if row["call"] == NO_CALL else f"risk {row['probability']:.0%}"
    return f"{result}\nlabel: {row['label']}" if row["label"] else result


def finish_with_report(job: Job, sections: list[Section]) -> Outcome:
    write_report(job.output.draft / "report.html", sections, job.excluded, job.record())
    return job.finish({section.name: section.metrics for section in sections})
