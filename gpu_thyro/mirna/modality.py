"""miRNA qPCR, as the workflow sees it."""

from gpu_thyro.lazy import Deferred
from gpu_thyro.mirna.settings import MirnaSettings


class Mirna:
    name = "mirna"
    title = "miRNA"
    version = 1
    settings_type = MirnaSettings
    column_keys = frozenset[str]()
    path_keys = frozenset({"files", "plate_map"})
    location_keys = path_keys | {"ignore", "aliases", "blank"}
    cuda_libraries: tuple[str, ...] = ("cupy",)

    suggest = Deferred("mirna.suggest:suggest")
    read = Deferred("mirna.reading:read_cts")
    model_type = Deferred("mirna.model:MirnaModel")
    estimator_type = Deferred("mirna.estimator:MirnaClassifier")
    training_rows = Deferred("mirna.estimator:training_rows")
    gains_from_gpu = Deferred("mirna.estimator:gains_from_gpu")
    paper_protocol = Deferred("mirna.estimator:select_then_validate")
    describe = Deferred("mirna.describe:describe")
    simulate = Deferred("mirna.simulate:simulate_plates")
    self_test = Deferred("mirna.reference:self_test")

    def sheet_columns(self, settings: MirnaSettings) -> tuple[str, ...]:
        return ()
