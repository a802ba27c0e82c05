"""miRNA qPCR, as the workflow sees it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gpu_thyro.compute.device import Device
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import Folds
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.modality.analyses import Analysis, Metrics, Training
from gpu_thyro.modality.contract import Fit, FitNeeds, Modality, Simulated
from gpu_thyro.modality.evidence import NoduleEvidence
from gpu_thyro.modality.inputs import Problems, StudyContext, Suggestion, TableInputs
from gpu_thyro.modality.results import Result
from gpu_thyro.stats.drift import Features
from gpu_thyro.study.table import Table

if TYPE_CHECKING:
    from gpu_thyro.learn.trainers import Backend
    from gpu_thyro.mirna.model import MirnaModel
    from gpu_thyro.modality.panels import Output


class Mirna(Modality[MirnaSettings, Rows, "MirnaModel"]):
    name = "mirna"
    title = "miRNA"
    version = 3
    settings_type = MirnaSettings
    path_keys = frozenset({"files", "plate_map"})
    location_keys = path_keys | {"ignore", "aliases", "blank"}
    cuda_libraries = ("cupy",)

    @property
    def model_type(self) -> "type[MirnaModel]":
        from gpu_thyro.mirna.model import MirnaModel

        return MirnaModel

    def inspect(
        self, settings: MirnaSettings, context: "StudyContext[MirnaModel]", problems: Problems
    ) -> TableInputs:
        from gpu_thyro.mirna.reading import read_cts

        return read_cts(settings, context, problems)

    def fit(
        self, settings: MirnaSettings, training: Dataset[Rows], inner: Folds, backend: "Backend"
    ) -> "Fit[MirnaModel]":
        from gpu_thyro.mirna.fitting import fit_model

        return fit_model(settings, training, inner, backend)

    def predict(self, model: "MirnaModel", data: Dataset[Rows]) -> pd.DataFrame:
        return model.assess(data.extracts)

    def features(self, model: "MirnaModel", data: Dataset[Rows]) -> Sequence[Features]:
        return model.features(data.extracts)

    def fit_needs(self, settings: MirnaSettings) -> FitNeeds:
        return FitNeeds("numba", can_use_cuml=settings.classifier == "forest", has_kernels=True)

    def analyses(
        self, settings: MirnaSettings, training: "Training[Rows, MirnaModel]"
    ) -> Sequence[Analysis]:
        from gpu_thyro.mirna.analyses import cohort_ranking

        return [cohort_ranking(settings, training.data)]

    def paper_protocol(
        self, settings: MirnaSettings, training: "Training[Rows, MirnaModel]", others: Dataset[Rows]
    ) -> Callable[[], Metrics]:
        from gpu_thyro.mirna.analyses import select_then_validate

        return partial(select_then_validate, settings, training)

    def outputs(
        self, settings: MirnaSettings, result: "Result[Rows, MirnaModel]"
    ) -> "Iterable[Output]":
        from gpu_thyro.mirna.outputs import outputs

        return outputs(settings, result)

    def evidence(
        self, model: "MirnaModel", result: "Result[Rows, MirnaModel]"
    ) -> Iterable[NoduleEvidence]:
        from gpu_thyro.mirna.evidence import evidence

        return evidence(model, result.data)

    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        from gpu_thyro.mirna.suggest import suggest

        return suggest(table, columns)

    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> Simulated:
        from gpu_thyro.mirna.simulate import simulate_plates

        return simulate_plates(folder, samples, outcomes, seed)

    def self_test(self, device: Device) -> float:
        from gpu_thyro.mirna.reference import self_test

        return self_test(device)
