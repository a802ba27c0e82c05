"""From models to a modality's predictions, metrics, pictures and part of the report."""

import math
from collections.abc import Mapping, Sequence
from statistics import mean
from typing import Any

import pandas as pd

from gpu_thyro.files import write_csv, write_json
from gpu_thyro.modality.panels import Caution
from gpu_thyro.modality.protocol import Results, Risk, SourceResult, pooled_risk
from gpu_thyro.report.page import Section, write_report
from gpu_thyro.study.labels import NO_CALL, Classes
from gpu_thyro.workflow.file_passes import Extracted, apply_models
from gpu_thyro.workflow.file_tasks import Fitted
from gpu_thyro.workflow.job import Job, Outcome
from gpu_thyro.workflow.judging import Scored, called_risks, metrics_of, prediction_table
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
    ) -> None:
        self._job, self._part, self._extracted = job, part, extracted
        self._models_of, self._classes = models_of, classes

    def predictions(self, sets: Mapping[str, str]) -> pd.DataFrame:
        """A row for each sample that has the modality. `sets` gives each sample's set."""
        having = self._extracted.records.keys() | self._extracted.losses.keys()
        scored = {sample: self._score(sample) for sample in having}
        return prediction_table(self._job.prepared, self._classes, scored, sets)

    def _score(self, sample: str) -> Scored:
        loss, models = self._extracted.losses.get(sample, ""), self._models_of[sample]
        threshold = mean(fitted.threshold for fitted in models) if models else math.nan
        if sample not in self._extracted.records:
            return Scored(Risk.no_call(loss), threshold)
        risk = pooled_risk([fitted.model for fitted in models], self._extracted.records[sample])
        notes = risk.reason, loss and "a file failed, and is listed in excluded.csv"
        return Scored(Risk(risk.probability, "; ".join(filter(None, notes))), threshold)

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
                row["probability"],
                [fitted.model for fitted in self._models_of[source.sample]],
            )
            for source, extract in self._extracted.extracts.items()
            for row in [row_of[source.sample]]
        ]
        results = Results(
            sources,
            classes,
            locked.model,
            [fitted.model for fitted in fold_models],
            metrics,
            part.reading and part.reading.detail,
            called_risks(predictions, judged, classes),
        )
        panels = part.modality.describe(results, part.settings, folder) if sources else []
        for caution in (own for own in panels if isinstance(own, Caution)):
            job.warn(f"[{part.modality.name}] {caution.text}")
        job.listener.progress(1)
        return Section(
            part.modality.name, part.modality.title, metrics, predictions, judged, panels
        )


def score_as_new(
    job: Job, part: Part, extracted: Extracted, model: Fitted, classes: Classes, known: set[str]
) -> Section:
    """With one model for all. Patients in `known` trained it, so they are not judged."""
    names = [sample.name for sample in job.prepared.cohort.samples]
    scoring = Scoring(job, part, extracted, dict.fromkeys(names, (model,)), classes)
    predictions = scoring.predictions(dict.fromkeys(names, "new"))
    judged = predictions[(predictions["label"] != "") & ~predictions["patient"].isin(known)]
    metrics = metrics_of(job.prepared, classes, judged, model.threshold)
    return scoring.describe(predictions, judged, metrics, model, [])


def _summary(row: Mapping[str, Any]) -> str:
    result = NO_CALL if row["call"] == NO_CALL else f"risk {row['probability']:.0%}"
    return f"{result}\nlabel: {row['label']}" if row["label"] else result


def finish_with_report(job: Job, sections: list[Section]) -> Outcome:
    write_report(job.output.draft / "report.html", sections, job.excluded, job.record())
    return job.finish({section.name: section.metrics for section in sections})
