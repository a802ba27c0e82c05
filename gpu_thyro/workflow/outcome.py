"""What a command returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from gpu_thyro.study.cohort import Exclusion


@dataclass(frozen=True)
class Outcome:
    """What a command left behind. In Jupyter it shows its results."""

    out: Path
    report: Path | None
    metrics: dict[str, dict[str, Any]] = field(repr=False)
    """Each test's `metrics.json`, by its name. `fusion` comes first where there is one."""
    failed: list["Exclusion"]
    """The files that could not be used."""
    warnings: list[str]
    predictions: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False, compare=False)
    """Each test's `predictions.csv`. `extract` has none."""
    features: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False, compare=False)
    """Each test's `features.csv`."""
    pages: dict[str, Path] = field(default_factory=dict, repr=False)
    """From `predict`, each nodule's page, by its name."""
    summary: list[str] = field(default_factory=list, repr=False)
    """Each test's accuracy in words, as the command line prints it."""

    def _repr_html_(self) -> str:
        from gpu_thyro.report.notebook import outcome_html

        return outcome_html(self)
