"""A plan: the study as it was understood, which every later stage reads."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from gpu_thyro.hashing import CONTENT
from gpu_thyro.learn.folds import MIN_PATIENTS_PER_CLASS, patients_per_class
from gpu_thyro.modality.contract import Modality
from gpu_thyro.modality.inputs import (
    Batches,
    FileInputs,
    TableInputs,
)
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.columns import cytology_by_sample
from gpu_thyro.study.cytology_categories import INDETERMINATE
from gpu_thyro.study.labels import Classes
from gpu_thyro.study.levels import holds_cytology
from gpu_thyro.study.sample import Sample
from gpu_thyro.study.settings import Settings
from gpu_thyro.study.study_file import Study
from gpu_thyro.study.table import plain_name
from gpu_thyro.workflow.review import SizeReview
from gpu_thyro.workflow.study_columns import (
    modality_columns,
)

Purpose = Literal["check", "extract", "run", "predict"]
FOR_TRAINING: tuple[Purpose, ...] = ("check", "run")


@dataclass(frozen=True)
class Part:
    """One modality of a study, with its settings and what it found to work on."""

    modality: Modality[Any, Any, Any]
    settings: Settings
    inputs: FileInputs | TableInputs
    batches: Batches = field(default_factory=dict)
    """Its own batches, beside the cohort's: each sample's "plate", or the "batch" that it names."""
    size: SizeReview | None = None
    """Riley's minimum sample size, in `check` and `run`, for a modality to which it applies."""


@dataclass
class Plan:
    study: Study
    cohort: Cohort
    purpose: Purpose
    classes: Classes | None = None
    parts: list[Part] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    subgroups: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """The samples' names, by column and level."""
    is_untrained: bool = False
    """Whether `run` does without training, for want of labels."""
    unused_titles: list[str] = field(default_factory=list)
    """In `predict`, the model's modalities that the cohort has no data for."""
    known_patients: frozenset[str] = frozenset()
    """In `predict`, the patients that the model was trained on. They are scored, but not judged."""
    fingerprint: str = CONTENT
    """The hash by which the models know their training files."""

    @property
    def is_for_training(self) -> bool:
        return self.purpose in FOR_TRAINING

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The cohort's samples as in a `Dataset`, in the order of the sheet.

        Beside `patient`, `outcome` and `set`, each has its `site` and `batch` (empty if unknown),
        its `date` (the first day of a month or year; NaT if unknown), its `diagnosis` as written,
        and whether its cytology `is_indeterminate`.
        """
        is_trained = self.is_for_training and not self.is_untrained
        samples, classes, cytology = self.cohort.samples, self.classes, self.cytology
        labels = {sample.label for sample in samples}
        outcome_of = {label: classes.outcome(label) if classes else None for label in labels}

        def set_of(sample: Sample) -> str:
            if outcome_of[sample.label] is None or not is_trained:
                return "new"
            return "cv" if sample.split == "train" else "validation"

        columns = {
            "sample": [sample.name for sample in samples],
            "patient": [sample.patient for sample in samples],
            "outcome": [outcome_of[sample.label] for sample in samples],
            "set": list(map(set_of, samples)),
            "site": [sample.site for sample in samples],
            "batch": [sample.batch for sample in samples],
            "date": [sample.dates[0].first if sample.dates else None for sample in samples],
            "diagnosis": [sample.label for sample in samples],
            "is_indeterminate": [cytology.get(sample.name) in INDETERMINATE for sample in samples],
        }
        table = pd.DataFrame(columns).astype({"outcome": float, "date": "datetime64[s]"})
        return table.set_index("sample")

    @cached_property
    def cytology(self) -> dict[str, str]:
        """The cytology category of each sample that has one, from the cohort or a predictor."""
        table = self.cohort.table
        used = set(map(plain_name, modality_columns(self.study)))
        predictors = [column for column in table.columns if plain_name(column) in used]
        return cytology_by_sample(
            self.cohort, *(name for name in predictors if holds_cytology(name, table.known(name)))
        )

    @property
    def source_files(self) -> list[Path]:
        """The files of all the modalities that extract files one by one."""
        inputs = (part.inputs for part in self.parts if isinstance(part.inputs, FileInputs))
        return [path for each in inputs for source in each.sources for path in source.paths]

    def require_classes(self) -> Classes:
        assert self.classes is not None, "only `extract` and `check` go without labels"
        return self.classes

    def shortage(self, title: str, samples: pd.DataFrame) -> str | None:
        """Why the training samples among these are too few, if they are."""
        training = samples[samples["set"] == "cv"]
        counts = patients_per_class(training["outcome"].to_numpy(), training["patient"].to_numpy())
        if self.classes is None or min(counts) >= MIN_PATIENTS_PER_CLASS:
            return None
        return (
            f"{self.cohort.table.path}: too few patients to train {title} on: {counts[0]} "
            f"{self.classes.negative!r} and {counts[1]} {self.classes.positive!r}. "
            f"Each class needs at least {MIN_PATIENTS_PER_CLASS}."
        )
