"""The ultrasound network, as the workflow sees it."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from gpu_thyro.modality.protocol import Record
from gpu_thyro.ultrasound.describe import describe
from gpu_thyro.ultrasound.estimator import UltrasoundClassifier, can_skip_training, untrained_model
from gpu_thyro.ultrasound.layout import HEADINGS
from gpu_thyro.ultrasound.model import UltrasoundModel
from gpu_thyro.ultrasound.reading import read_reports
from gpu_thyro.ultrasound.settings import UltrasoundSettings
from gpu_thyro.ultrasound.simulate import simulate_reports
from gpu_thyro.ultrasound.vocabulary import TERMS


class Ultrasound:
    name = "ultrasound"
    title = "Ultrasound network"
    version = 1
    settings_type = UltrasoundSettings
    model_type: type[Any] = UltrasoundModel
    estimator_type: type[Any] = UltrasoundClassifier
    column_keys = frozenset[str]()
    path_keys = frozenset({"tables_file", "ratings"})
    location_keys = frozenset({"columns", "codes", "ratings"})

    read = staticmethod(read_reports)
    can_skip_training = staticmethod(can_skip_training)
    untrained_model = staticmethod(untrained_model)
    describe = staticmethod(describe)
    simulate = staticmethod(simulate_reports)

    def sheet_columns(self, settings: UltrasoundSettings) -> Iterable[str]:
        named = chain(*settings.columns.values(), settings.codes, settings.ratings or ())
        return chain(*HEADINGS.values(), TERMS, named)

    def training_rows(self, records: Sequence[Record], settings: UltrasoundSettings) -> int:
        return 0
