"""The ultrasound network, as the workflow sees it."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from gpu_thyro.modality.protocol import Record, Suggestion
from gpu_thyro.study.reference import as_toml
from gpu_thyro.study.table import Table
from gpu_thyro.ultrasound.describe import describe
from gpu_thyro.ultrasound.estimator import UltrasoundClassifier, can_skip_training, untrained_model
from gpu_thyro.ultrasound.layout import HEADINGS, find_layout
from gpu_thyro.ultrasound.model import UltrasoundModel
from gpu_thyro.ultrasound.reading import read_reports
from gpu_thyro.ultrasound.settings import UltrasoundSettings
from gpu_thyro.ultrasound.simulate import simulate_reports
from gpu_thyro.ultrasound.vocabulary import CATEGORIES, TERMS
from gpu_thyro.ultrasound.wording import read_cell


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

    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        """Only columns in words: what codes mean, the user alone knows."""
        layout = find_layout(UltrasoundSettings(), table, None)
        worded = {
            own: any(read_cell(cell, category).observed for cell in table.known(own))
            and not any(
                map(str.isdigit, set(table.known(own)) - ({"0", "1"} if kind.yes else set()))
            )
            for category, kind in CATEGORIES.items()
            for own in layout.columns[category]
        }
        if not worded or not all(worded.values()):
            return None
        return Suggestion({}, [*worded, *layout.codes], [f"It reads {as_toml(list(worded))}."])

    def training_rows(self, records: Sequence[Record], settings: UltrasoundSettings) -> int:
        return 0
