"""What the report is told of one modality, or of fusion."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gpu_thyro.modality.panels import Panel


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    judged: pd.DataFrame
    """The predictions that `metrics` came from."""
    panels: list[Panel]

    def all_of(self, kind: type[Any]) -> list[Any]:
        return [panel for panel in self.panels if isinstance(panel, kind)]
