"""The clinical nomogram, as the workflow sees it."""

from gpu_thyro.clinical.settings import ClinicalSettings
from gpu_thyro.lazy import Deferred


class Clinical:
    name = "clinical"
    title = "Clinical nomogram"
    version = 1
    settings_type = ClinicalSettings
    column_keys = path_keys = location_keys = frozenset[str]()

    suggest = Deferred("clinical.suggest:suggest")
    read = Deferred("clinical.reading:read_predictors")
    model_type = Deferred("clinical.model:ClinicalModel")
    estimator_type = Deferred("clinical.estimator:ClinicalClassifier")
    compare_in_fold = Deferred("clinical.estimator:score_both_variants")
    summarise_folds = Deferred("clinical.estimator:summarise_variants")
    resampling_tasks = Deferred("clinical.bootstrap:task_count")
    resample = Deferred("clinical.bootstrap:resample")
    summarise_resamples = Deferred("clinical.bootstrap:summarise_resamples")
    describe = Deferred("clinical.describe:describe")
    simulate = Deferred("clinical.simulate:simulate_columns")

    def sheet_columns(self, settings: ClinicalSettings) -> tuple[str, ...]:
        return settings.predictors
