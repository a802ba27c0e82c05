"""A lab's own test, as the workflow sees it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gpu_thyro.custom.settings import CustomSettings
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import Folds
from gpu_thyro.modality.contract import Fit, FitNeeds, Modality, Simulated
from gpu_thyro.modality.evidence import NoduleEvidence
from gpu_thyro.modality.inputs import Problems, StudyContext, Suggestion, TableInputs
from gpu_thyro.modality.results import Result
from gpu_thyro.stats.drift import Features
from gpu_thyro.study.table import Table

if TYPE_CHECKING:
    from gpu_thyro.custom.model import CustomModel
    from gpu_thyro.learn.trainers import Backend
    from gpu_thyro.modality.panels import Output

_LIBRARY_OF = {"logistic": "numpy", "svm": "sklearn", "forest": "numba"}


class Custom(Modality[CustomSettings, Rows, "CustomModel"]):
    """There is one for each `[custom.NAME]` of a study."""

    version = 1
    settings_type = CustomSettings
    path_keys = frozenset({"file", "sample"})
    location_keys = path_keys | {"columns", "ignore", "not_tested"}

    def __init__(self, name: str) -> None:
        self.name = self.title = name

    @property
    def model_type(self) -> "type[CustomModel]":
        from gpu_thyro.custom.model import CustomModel

        return CustomModel

    def inspect(
        self, settings: CustomSettings, context: "StudyContext[CustomModel]", problems: Problems
    ) -> TableInputs:
        from gpu_thyro.custom.reading import read_test

        return read_test(self.name, settings, context, problems)

    def fit(
        self, settings: CustomSettings, training: Dataset[Rows], inner: Folds, backend: "Backend"
    ) -> "Fit[CustomModel]":
        from gpu_thyro.custom.fitting import fit_model

        return fit_model(settings, training, inner, backend)

    def predict(self, model: "CustomModel", data: Dataset[Rows]) -> pd.DataFrame:
        from gpu_thyro.custom.reasons import assess

        return assess(model, model.read(data.extracts))

    def features(self, model: "CustomModel", data: Dataset[Rows]) -> Sequence[Features]:
        return model.features(model.read(data.extracts))

    def sheet_columns(self, settings: CustomSettings) -> Iterable[str]:
        return () if settings.file else settings.columns

    def fit_needs(self, settings: CustomSettings) -> FitNeeds:
        libraries = {_LIBRARY_OF[name] for name in settings.classifiers}
        return FitNeeds("+".join(sorted(libraries)), can_use_cuml=True)

    def outputs(
        self, settings: CustomSettings, result: "Result[Rows, CustomModel]"
    ) -> "Iterable[Output]":
        from gpu_thyro.custom.outputs import outputs

        return outputs(settings, result)

    def evidence(
        self, model: "CustomModel", result: "Result[Rows, CustomModel]"
    ) -> Iterable[NoduleEvidence]:
        from gpu_thyro.custom.evidence import evidence

        return evidence(model, result.data.extracts)

    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        from gpu_thyro.custom.suggest import suggest

        return suggest(table, columns)

    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> Simulated:
        from gpu_thyro.custom.simulate import simulate_mutation

        return simulate_mutation(samples, outcomes, seed)
