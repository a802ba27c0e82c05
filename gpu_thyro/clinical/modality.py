"""The clinical nomogram, as the workflow sees it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gpu_thyro.clinical.settings import ClinicalSettings
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import Folds
from gpu_thyro.modality.analyses import Analysis, Training
from gpu_thyro.modality.contract import Fit, Modality, Simulated
from gpu_thyro.modality.evidence import NoduleEvidence
from gpu_thyro.modality.inputs import Problems, StudyContext, Suggestion, TableInputs
from gpu_thyro.modality.results import Result
from gpu_thyro.stats.drift import Features
from gpu_thyro.study.table import Table

if TYPE_CHECKING:
    from gpu_thyro.clinical.model import ClinicalModel
    from gpu_thyro.learn.trainers import Backend
    from gpu_thyro.modality.panels import Output


class Clinical(Modality[ClinicalSettings, Rows, "ClinicalModel"]):
    name = "clinical"
    title = "Clinical nomogram"
    version = 3
    settings_type = ClinicalSettings
    weighs_patients_alike = False

    @property
    def model_type(self) -> "type[ClinicalModel]":
        from gpu_thyro.clinical.model import ClinicalModel

        return ClinicalModel

    def inspect(
        self, settings: ClinicalSettings, context: "StudyContext[ClinicalModel]", problems: Problems
    ) -> TableInputs:
        from gpu_thyro.clinical.reading import read_predictors

        return read_predictors(settings, context, problems)

    def fit(
        self, settings: ClinicalSettings, training: Dataset[Rows], inner: Folds, backend: "Backend"
    ) -> "Fit[ClinicalModel]":
        from gpu_thyro.clinical.fitting import fit_model

        return fit_model(settings, training, inner)

    def predict(self, model: "ClinicalModel", data: Dataset[Rows]) -> pd.DataFrame:
        from gpu_thyro.clinical.coding import Values
        from gpu_thyro.clinical.reasons import assess

        return assess(model, Values.of(data.extracts))

    def features(self, model: "ClinicalModel", data: Dataset[Rows]) -> Sequence[Features]:
        from gpu_thyro.clinical.coding import Values

        return model.features(Values.of(data.extracts))

    def sheet_columns(self, settings: ClinicalSettings) -> Iterable[str]:
        return settings.predictors

    def candidate_parameters(self, settings: ClinicalSettings, training: Dataset[Rows]) -> int:
        from gpu_thyro.clinical.coding import Values
        from gpu_thyro.clinical.terms import learn_coding

        return len(learn_coding(Values.of(training.extracts), settings).columns)

    def analyses(
        self, settings: ClinicalSettings, training: "Training[Rows, ClinicalModel]"
    ) -> Sequence[Analysis]:
        from gpu_thyro.clinical.analyses import cross_validated_variants, whole_cohort_variants
        from gpu_thyro.clinical.bootstrap import bootstrap

        return [
            whole_cohort_variants(settings, training.data),
            cross_validated_variants(settings, training),
            bootstrap(settings, training),
        ]

    def outputs(
        self, settings: ClinicalSettings, result: "Result[Rows, ClinicalModel]"
    ) -> "Iterable[Output]":
        from gpu_thyro.clinical.outputs import outputs

        return outputs(settings, result)

    def evidence(
        self, model: "ClinicalModel", result: "Result[Rows, ClinicalModel]"
    ) -> Iterable[NoduleEvidence]:
        from gpu_thyro.clinical.evidence import evidence

        return evidence(model, result.data)

    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        from gpu_thyro.clinical.suggest import suggest

        return suggest(table, columns)

    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> Simulated:
        from gpu_thyro.clinical.simulate import simulate_columns

        return simulate_columns(folder, samples, outcomes, seed)
