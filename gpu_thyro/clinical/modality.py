"""The clinical nomogram, as the workflow sees it."""

from collections.abc import Iterable, Sequence
from typing import Any

from gpu_thyro.clinical import bootstrap
from gpu_thyro.clinical.describe import describe
from gpu_thyro.clinical.estimator import (
    ClinicalClassifier,
    score_both_variants,
    summarise_variants,
)
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.clinical.reading import read_predictors
from gpu_thyro.clinical.settings import ClinicalSettings
from gpu_thyro.clinical.simulate import simulate_columns
from gpu_thyro.clinical.suggest import suggest
from gpu_thyro.modality.protocol import Record


class Clinical:
    name = "clinical"
    title = "Clinical nomogram"
    version = 1
    settings_type = ClinicalSettings
    model_type: type[Any] = ClinicalModel
    estimator_type: type[Any] = ClinicalClassifier
    column_keys = path_keys = location_keys = frozenset[str]()

    read = staticmethod(read_predictors)
    compare_in_fold = staticmethod(score_both_variants)
    summarise_folds = staticmethod(summarise_variants)
    resampling_tasks = staticmethod(bootstrap.task_count)
    resample = staticmethod(bootstrap.resample)
    summarise_resamples = staticmethod(bootstrap.summarise_resamples)
    describe = staticmethod(describe)
    suggest = staticmethod(suggest)
    simulate = staticmethod(simulate_columns)

    def sheet_columns(self, settings: ClinicalSettings) -> Iterable[str]:
        return settings.predictors

    def training_rows(self, records: Sequence[Record], settings: ClinicalSettings) -> int:
        return 0
