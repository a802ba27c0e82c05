"""The contract with a modality whose input is tables, each holding many samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from gpu_thyro.modality.protocol import Arrays, Findings, Modality
from gpu_thyro.study.cohort import Cohort, Exclusion
from gpu_thyro.study.settings import AnySettings


@dataclass(frozen=True)
class Surroundings:
    """The rest of the study, as a reader may need it."""

    folder: Path
    """The study file's."""
    cohort: Cohort
    other_columns: frozenset[str]
    """The plain names of the columns that the cohort or another modality uses."""
    positive: str
    """The label that counts as disease, if that is known."""
    is_alone: bool
    """Whether the study has no other modality."""
    model: Any = None
    """In `predict`, the locked model."""


@dataclass(frozen=True)
class Reading:
    """The samples that have the modality. A sample's record is its row of each array."""

    samples: list[str]
    rows: Arrays
    common: Arrays = field(default_factory=dict)
    """Part of every record, such as the columns' names."""
    files: tuple[Path, ...] = ()
    """What was read, besides the sheet."""
    settled: Mapping[str, Any] = field(default_factory=dict)
    """Settings left to the files to decide, which the model then keeps."""
    left_out: tuple[Exclusion, ...] = ()
    detail: Any = None
    """For `describe` alone. No model sees it."""


@runtime_checkable
class TableModality(Modality[AnySettings], Protocol):
    path_keys: frozenset[str]
    """The settings that name one cohort's files, and so are not kept in a model."""

    def sheet_columns(self, settings: AnySettings, /) -> Iterable[str]:
        """The columns of the sheet that it would use."""

    def read(
        self, settings: AnySettings, surroundings: Surroundings, findings: Findings, /
    ) -> Reading:
        """Turn text into values, learning nothing from them. May raise `InputError`."""
