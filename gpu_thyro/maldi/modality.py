"""MALDI imaging, as the workflow sees it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import pandas as pd

from gpu_thyro.compute.device import Device
from gpu_thyro.learn.dataset import Dataset, Records
from gpu_thyro.learn.folds import Folds
from gpu_thyro.maldi.passes import CUDA_LIBRARIES, CellMaps, RiskMaps
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.modality.analyses import Metrics, Training
from gpu_thyro.modality.contract import Fit, FitNeeds, Modality, Simulated, risk_table
from gpu_thyro.modality.evidence import NoduleEvidence
from gpu_thyro.modality.inputs import FileInputs, Problems, StudyContext, Suggestion
from gpu_thyro.modality.passes import FilePass, ScoredFile
from gpu_thyro.modality.results import Result
from gpu_thyro.stats.drift import Features
from gpu_thyro.study.table import Table

if TYPE_CHECKING:
    from gpu_thyro.learn.trainers import Backend
    from gpu_thyro.maldi.auto.model import AutoModel
    from gpu_thyro.maldi.paper.model import MaldiModel
    from gpu_thyro.modality.panels import Output

EitherModel: TypeAlias = "MaldiModel | AutoModel"


class Maldi(Modality[MaldiSettings, Records, "EitherModel"]):
    name = "maldi"
    title = "MALDI imaging"
    version = 7
    settings_type = MaldiSettings
    column_keys = frozenset({"file", "mask"})
    location_keys = column_keys | {"spectra", "verify_checksum"}
    cuda_libraries = CUDA_LIBRARIES

    @property
    def model_type(self) -> "type[EitherModel]":
        from gpu_thyro.maldi.auto.model import AutoModel
        from gpu_thyro.maldi.paper.model import MaldiModel

        return cast(Any, MaldiModel | AutoModel)

    def inspect(
        self, settings: MaldiSettings, context: "StudyContext[EitherModel]", problems: Problems
    ) -> FileInputs:
        from gpu_thyro.maldi.sources import find_cubes

        return find_cubes(settings, context, problems)

    def fit(
        self, settings: MaldiSettings, training: Dataset[Records], inner: Folds, backend: "Backend"
    ) -> "Fit[EitherModel]":
        from gpu_thyro.maldi.auto import fitting as auto
        from gpu_thyro.maldi.paper import fitting as paper

        fit_model = auto.fit_model if settings.method == "auto" else paper.fit_model
        return cast("Fit[EitherModel]", fit_model(settings, training, inner, backend.trainer))

    def predict(self, model: "EitherModel", data: Dataset[Records]) -> pd.DataFrame:
        return risk_table(map(model.assess, data.extracts))

    def features(self, model: "EitherModel", data: Dataset[Records]) -> Sequence[Features]:
        return [model.features(record) for record in data.extracts]

    def fit_needs(self, settings: MaldiSettings) -> FitNeeds:
        library = "numba" if settings.classifier == "forest" else "sklearn"
        return FitNeeds(library, can_use_cuml=True)

    def passes(self, settings: MaldiSettings) -> "Sequence[FilePass[ScoredFile[Any]]]":
        maps = CellMaps if settings.method == "auto" else RiskMaps
        return [maps(settings.for_extract())]

    def paper_protocol(
        self,
        settings: MaldiSettings,
        training: "Training[Records, EitherModel]",
        others: Dataset[Records],
    ) -> Callable[[], Metrics]:
        from gpu_thyro.maldi.paper_protocol import select_then_validate

        return partial(select_then_validate, settings, training, others)

    def outputs(
        self, settings: MaldiSettings, result: "Result[Records, Any]"
    ) -> "Iterable[Output]":
        from gpu_thyro.maldi.auto import outputs as auto
        from gpu_thyro.maldi.paper import outputs as paper

        return (auto.outputs if settings.method == "auto" else paper.outputs)(settings, result)

    def evidence(
        self, model: "EitherModel", result: Result[Records, Any]
    ) -> Iterable[NoduleEvidence]:
        from gpu_thyro.maldi.evidence import evidence

        return evidence(model, result)

    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        from gpu_thyro.maldi.sources import suggest

        return suggest(table, columns)

    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> Simulated:
        from gpu_thyro.maldi.simulate import simulate_cubes

        return simulate_cubes(folder, samples, outcomes, seed)

    def self_test(self, device: Device) -> float:
        from gpu_thyro.maldi.reference import self_test

        return self_test(device)
