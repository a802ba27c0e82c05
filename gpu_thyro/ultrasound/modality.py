"""The ultrasound network, as the workflow sees it."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import Folds
from gpu_thyro.modality.contract import Fit, Modality, Simulated
from gpu_thyro.modality.evidence import NoduleEvidence
from gpu_thyro.modality.inputs import Problems, StudyContext, Suggestion, TableInputs
from gpu_thyro.modality.results import Result
from gpu_thyro.stats.drift import Features
from gpu_thyro.study.grades import TIRADS, tirads_grade
from gpu_thyro.study.table import Table
from gpu_thyro.ultrasound.settings import UltrasoundSettings

if TYPE_CHECKING:
    from gpu_thyro.learn.trainers import Backend
    from gpu_thyro.modality.panels import Output
    from gpu_thyro.ultrasound.detail import Detail
    from gpu_thyro.ultrasound.model import UltrasoundModel


class Ultrasound(Modality[UltrasoundSettings, Rows, "UltrasoundModel"]):
    name = "ultrasound"
    title = "Ultrasound network"
    version = 2
    settings_type = UltrasoundSettings
    weighs_patients_alike = False
    path_keys = frozenset({"tables_file", "ratings"})
    location_keys = frozenset({"columns", "codes", "ratings"})

    @property
    def model_type(self) -> "type[UltrasoundModel]":
        from gpu_thyro.ultrasound.model import UltrasoundModel

        return UltrasoundModel

    def inspect(
        self,
        settings: UltrasoundSettings,
        context: "StudyContext[UltrasoundModel]",
        problems: Problems,
    ) -> TableInputs:
        from gpu_thyro.ultrasound.reading import read_reports

        return read_reports(settings, context, problems)

    def fit(
        self,
        settings: UltrasoundSettings,
        training: Dataset[Rows],
        inner: Folds,
        backend: "Backend",
    ) -> "Fit[UltrasoundModel]":
        from gpu_thyro.ultrasound.fitting import fit_model

        return fit_model(settings, training, inner)

    def predict(self, model: "UltrasoundModel", data: Dataset[Rows]) -> pd.DataFrame:
        return model.assess(data.extracts)

    def features(self, model: "UltrasoundModel", data: Dataset[Rows]) -> Sequence[Features]:
        return model.features(data.extracts)

    def sheet_columns(self, settings: UltrasoundSettings) -> Iterable[str]:
        from gpu_thyro.ultrasound.layout import sheet_columns

        return sheet_columns(settings)

    def assumed_prevalence(
        self, settings: UltrasoundSettings, model: "UltrasoundModel"
    ) -> float | None:
        return settings.prevalence if model.is_recalibrated else model.network.prevalence

    def comparators(self, samples: Sequence[str], detail: "Detail") -> dict[str, pd.Series]:
        levels = detail.tirads.loc[list(samples), "tirads_level"].dropna()
        return {TIRADS: levels.map(cache(tirads_grade))}

    def can_skip_training(self, settings: UltrasoundSettings) -> bool:
        return settings.tables != "cohort"

    def untrained_model(
        self, settings: UltrasoundSettings, data: Dataset[Rows]
    ) -> "UltrasoundModel":
        from gpu_thyro.ultrasound.fitting import untrained_model

        return untrained_model(settings, data.extracts)

    def outputs(
        self, settings: UltrasoundSettings, result: "Result[Rows, UltrasoundModel]"
    ) -> "Iterable[Output]":
        from gpu_thyro.ultrasound.outputs import outputs

        return outputs(settings, result)

    def evidence(
        self, model: "UltrasoundModel", result: "Result[Rows, UltrasoundModel]"
    ) -> Iterable[NoduleEvidence]:
        from gpu_thyro.ultrasound.evidence import evidence

        return evidence(model, result)

    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        from gpu_thyro.ultrasound.layout import suggest

        return suggest(table, columns)

    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> Simulated:
        from gpu_thyro.ultrasound.simulate import simulate_reports

        return simulate_reports(folder, samples, outcomes, seed)
