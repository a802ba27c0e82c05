"""miRNA qPCR, as the workflow sees it."""

from collections.abc import Iterable, Sequence
from typing import Any

from gpu_thyro.mirna.assays import is_assay_name
from gpu_thyro.mirna.describe import describe
from gpu_thyro.mirna.estimator import MirnaClassifier, select_then_validate
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.mirna.reading import read_cts
from gpu_thyro.mirna.reference import self_test
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.mirna.simulate import simulate_plates
from gpu_thyro.modality.protocol import Record, Suggestion
from gpu_thyro.study.table import Table

# Samples times targets: about a second's ranking on one core. Not measured on a GPU.
_GPU_MIN_CTS = 250_000


class Mirna:
    name = "mirna"
    title = "miRNA"
    version = 1
    settings_type = MirnaSettings
    model_type: type[Any] = MirnaModel
    estimator_type: type[Any] = MirnaClassifier
    column_keys = frozenset[str]()
    path_keys = frozenset({"files", "plate_map"})
    location_keys = path_keys | {"ignore", "aliases", "blank"}
    cuda_libraries: tuple[str, ...] = ("cupy",)

    read = staticmethod(read_cts)
    paper_protocol = staticmethod(select_then_validate)
    describe = staticmethod(describe)
    simulate = staticmethod(simulate_plates)
    self_test = staticmethod(self_test)

    def sheet_columns(self, settings: MirnaSettings) -> Iterable[str]:
        return ()

    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        assays = list(filter(is_assay_name, columns))
        settings: dict[str, Any] = {"files": table.path}
        if others := [own for own in table.columns if own not in assays]:
            settings["ignore"] = others
        return Suggestion(settings, assays) if len(assays) > 1 else None

    def training_rows(self, records: Sequence[Record], settings: MirnaSettings) -> int:
        return len(records) if settings.classifier == "forest" else 0

    def gains_from_gpu(self, records: Sequence[Record], settings: MirnaSettings) -> bool:
        return len(records) * len(records[0][0]["assays"]) >= _GPU_MIN_CTS
