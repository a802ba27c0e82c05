"""Cytology, as the workflow sees it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from gpu_thyro.compute.device import Device
from gpu_thyro.cytology.passes import CUDA_LIBRARIES, Review
from gpu_thyro.cytology.settings import CytologySettings
from gpu_thyro.learn.dataset import Dataset, Records
from gpu_thyro.learn.folds import Folds
from gpu_thyro.modality.analyses import Analysis, Metrics, Training
from gpu_thyro.modality.contract import Fit, FitNeeds, Modality, Simulated, risk_table
from gpu_thyro.modality.evidence import NoduleEvidence
from gpu_thyro.modality.inputs import FileInputs, Problems, StudyContext, Suggestion
from gpu_thyro.modality.results import Result
from gpu_thyro.stats.drift import Features
from gpu_thyro.study.table import Table

if TYPE_CHECKING:
    from gpu_thyro.cytology.model import CytologyModel
    from gpu_thyro.cytology.nuclei.model import NucleiModel
    from gpu_thyro.learn.trainers import Backend
    from gpu_thyro.modality.panels import Output


class Cytology(Modality[CytologySettings, Records, "CytologyModel"]):
    name = "cytology"
    title = "Cytology"
    version = 6
    settings_type = CytologySettings
    column_keys = location_keys = frozenset(
        {"file", "magnification", "pixel_size_um", "regions", "nuclei", "marks"}
    )
    path_keys = frozenset({"marks"})
    cuda_libraries = CUDA_LIBRARIES

    @property
    def model_type(self) -> "type[CytologyModel]":
        from gpu_thyro.cytology.model import PaperModel
        from gpu_thyro.cytology.nuclei.model import NucleiModel

        return cast("type[CytologyModel]", PaperModel | NucleiModel)

    def inspect(
        self, settings: CytologySettings, context: "StudyContext[CytologyModel]", problems: Problems
    ) -> FileInputs:
        from gpu_thyro.cytology.sources import find_images

        inputs = find_images(settings, context.cohort, problems)
        if context.model is None:
            return inputs
        assets = () if settings.nuclei else inputs.extraction.dependencies.assets
        if not context.model.was_trained_with(tuple(asset.digest for asset in assets)):
            problems.warnings.append(
                "[cytology] The model's nuclei were found by another segmenter, or another "
                "release's network, so its risks may not hold. Use that one, or train it again."
            )
        if settings.method == "paper" or settings.pixel_size_um is not None:
            return inputs
        from gpu_thyro.cytology.nuclei.stated_size import with_stated_size

        return with_stated_size(inputs, settings, cast("NucleiModel", context.model), problems)

    def fit(
        self,
        settings: CytologySettings,
        training: Dataset[Records],
        inner: Folds,
        backend: "Backend",
    ) -> Fit[Any]:
        from gpu_thyro.cytology import fitting as papers
        from gpu_thyro.cytology.nuclei import fitting as ours

        fit_model = papers.fit_model if settings.method == "paper" else ours.fit_model
        return fit_model(settings, training, inner, backend.trainer)

    def predict(self, model: "CytologyModel", data: Dataset[Records]) -> pd.DataFrame:
        return risk_table(map(model.assess, data.extracts))

    def features(self, model: "CytologyModel", data: Dataset[Records]) -> Sequence[Features]:
        return [model.features(record) for record in data.extracts]

    def fit_needs(self, settings: CytologySettings) -> FitNeeds:
        library = "numpy" if settings.classifiers == ("logistic",) else "numba"
        return FitNeeds(library, can_use_cuml="forest" in settings.classifiers)

    def passes(self, settings: CytologySettings) -> Sequence[Review]:
        return () if settings.method == "paper" else (Review(),)

    def analyses(
        self, settings: CytologySettings, training: "Training[Records, CytologyModel]"
    ) -> Sequence[Analysis]:
        from gpu_thyro.cytology.colour_alone import colour_alone
        from gpu_thyro.cytology.comparisons import eight_models
        from gpu_thyro.cytology.nuclei.comparisons import each_feature_set

        compare = eight_models if settings.method == "paper" else each_feature_set
        return [compare(settings, training), colour_alone(training)]

    def paper_protocol(
        self,
        settings: CytologySettings,
        training: "Training[Records, CytologyModel]",
        others: Dataset[Records],
    ) -> Callable[[], Metrics]:
        from gpu_thyro.cytology import comparisons as papers
        from gpu_thyro.cytology.nuclei import comparisons as ours

        protocol = papers.papers_protocol if settings.method == "paper" else ours.papers_protocol
        return partial(protocol, settings, training.data, training.seed)

    def outputs(
        self, settings: CytologySettings, result: Result[Records, Any]
    ) -> "Iterable[Output]":
        from gpu_thyro.cytology import outputs as papers
        from gpu_thyro.cytology.nuclei import outputs as ours

        return (papers.outputs if settings.method == "paper" else ours.outputs)(settings, result)

    def evidence(
        self, model: "CytologyModel", result: Result[Records, Any]
    ) -> Iterable[NoduleEvidence]:
        from gpu_thyro.cytology.evidence import evidence

        return evidence(model, result)

    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        from gpu_thyro.cytology.suggest import suggest

        return suggest(table, columns)

    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> Simulated:
        from gpu_thyro.cytology.simulate import simulate_cases

        return simulate_cases(folder, samples, outcomes, seed)

    def self_test(self, device: Device) -> float:
        from gpu_thyro.cytology.reference import self_test

        return self_test(device)
