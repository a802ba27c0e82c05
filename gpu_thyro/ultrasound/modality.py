"""The ultrasound network, as the workflow sees it."""

from gpu_thyro.lazy import Deferred
from gpu_thyro.ultrasound.settings import UltrasoundSettings


class Ultrasound:
    name = "ultrasound"
    title = "Ultrasound network"
    version = 1
    settings_type = UltrasoundSettings
    column_keys = frozenset[str]()
    path_keys = frozenset({"tables_file", "ratings"})
    location_keys = frozenset({"columns", "codes", "ratings"})

    suggest = Deferred("ultrasound.layout:suggest")
    sheet_columns = Deferred("ultrasound.layout:sheet_columns")
    read = Deferred("ultrasound.reading:read_reports")
    model_type = Deferred("ultrasound.model:UltrasoundModel")
    estimator_type = Deferred("ultrasound.estimator:UltrasoundClassifier")
    untrained_model = Deferred("ultrasound.estimator:untrained_model")
    describe = Deferred("ultrasound.describe:describe")
    simulate = Deferred("ultrasound.simulate:simulate_reports")

    def can_skip_training(self, settings: UltrasoundSettings) -> bool:
        return settings.tables != "cohort"
