"""The contract between the workflow and a modality: extract, fit, apply, describe."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, runtime_checkable

import numpy as np

from gpu_thyro.compute.device import Device
from gpu_thyro.files import FileDigest
from gpu_thyro.lazy import Deferred
from gpu_thyro.learn.folds import Split
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.labels import Classes
from gpu_thyro.study.settings import AnySettings, Settings
from gpu_thyro.study.table import Table

if TYPE_CHECKING:
    from gpu_thyro.modality.panels import Panel

Arrays = Mapping[str, np.ndarray]
"""A stored result. Text is held as arrays of strings."""

Record = Sequence[Arrays]
"""One sample's extracts, one per source."""

Progress = Callable[[float], None]
"""Told what share of a source is done."""


@dataclass(frozen=True)
class Source:
    """One unit of extraction: a file that the sheet names, with the files that go with it."""

    sample: str
    file: str
    """As the sheet spells it."""
    row: int
    paths: tuple[Path, ...]
    """Everything that the result depends on. The first is the file itself."""
    measurement: Path
    """The one among `paths` that holds the measured values, and so identifies them."""
    details: tuple[tuple[str, Any], ...] = ()
    """What else the sheet says of this file, where the result depends on it."""


@dataclass(frozen=True)
class Workspace:
    """What a pass over one source has to work with."""

    device: Device
    progress: Progress = lambda share: None
    digests: Mapping[Path, FileDigest] = field(default_factory=dict)
    memo: Path | None = None
    """An `.npz` file in which to keep what was costly to learn of this very source."""
    pieces: Sequence[Arrays] = ()
    """In order, what `Splits` has done of the pass already."""


@dataclass(frozen=True)
class Piece:
    number: int
    of: int


@dataclass
class Findings:
    """What a look at the sheet and the sources' headers showed."""

    problems: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    """Why the sources cannot be pooled. No obstacle to `predict`, which takes each alone."""
    damaged: dict[Source, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Extraction:
    arrays: Arrays
    device: str
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Risk:
    probability: float
    reason: str = ""

    @classmethod
    def no_call(cls, reason: str) -> Self:
        return cls(math.nan, reason)


class Model(Protocol):
    """A fitted model: a frozen dataclass of plain arrays (see `learn.plain_arrays`)."""

    def assess(self, record: Record) -> Risk: ...

    def features(self, record: Record) -> Mapping[str, float | str]:
        """What it reads of a sample, by name. What is unknown is left out."""


def pooled_risk(risks: Sequence[Risk]) -> Risk:
    """The mean of those that are calls."""
    called = [risk for risk in risks if not math.isnan(risk.probability)]
    if not called:
        return (
            risks[0] if risks else Risk.no_call("its fold had too few usable samples to train on")
        )
    return Risk(sum(risk.probability for risk in called) / len(called), called[0].reason)


@dataclass(frozen=True)
class Labelled:
    """Training samples."""

    records: Sequence[Record]
    outcomes: np.ndarray
    patients: np.ndarray


class Estimator(Protocol):
    """Holds everything that is learned from other samples. Raises `CannotFitError`."""

    @property
    def model_(self) -> Model: ...

    @property
    def inner_risks_(self) -> np.ndarray:
        """Each training sample's risk from the inner fold that held it out; NaN for a no-call."""

    def fit(
        self, records: Sequence[Record], outcomes: np.ndarray, patients: np.ndarray
    ) -> Self: ...


@dataclass(frozen=True)
class SourceResult:
    source: Source
    extract: Arrays
    patient: str = ""
    outcome: int | None = None
    is_training: bool = False
    applied: Arrays | None = None
    summary: str = ""
    """The sample's result in a few words, for captions."""
    risk: float = math.nan
    models: Sequence[Any] = ()
    """Those that scored it."""


@dataclass(frozen=True)
class Results:
    """What there is to describe. After `extract` there are no classes and no models."""

    sources: list[SourceResult]
    classes: Classes | None = None
    locked: Any = None
    fold_models: Sequence[Any] = ()
    """Empty when the locked model came from another cohort."""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    detail: Any = None
    """What a modality that reads tables kept from its reading."""
    risks: Any = None
    """A data frame by called sample: `risk`, `patient`, and `outcome` if it may be judged."""


@dataclass(frozen=True)
class Suggestion:
    settings: dict[str, Any]
    columns: Sequence[str]
    """Those that no other modality should take."""
    remarks: Sequence[str] = ()


class Modality(Protocol, Generic[AnySettings]):
    name: str
    title: str
    version: int
    """Part of every stored result's key. Raise it when a result's meaning changes."""
    settings_type: type[AnySettings]
    model_type: Deferred
    estimator_type: Deferred
    """A `RecordClassifier`."""
    column_keys: frozenset[str]
    """The settings that can name the sheet's columns."""
    location_keys: frozenset[str]
    """Those, and others that say how data are stored. `predict` takes the rest from the model."""

    def describe(self, results: Results, settings: AnySettings, folder: Path) -> "list[Panel]":
        """Write the modality's own tables and pictures, and return its part of the report."""

    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        """For `init`: its table of the study, if any of these columns seem to be its own."""

    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> tuple[dict[str, list[str]], dict[str, Any]]:
        """Write simulated files. Returns the sheet's columns and the study's table for them."""


@runtime_checkable
class HasKernels(Protocol):
    cuda_libraries: tuple[str, ...]
    """What its CUDA path imports. Without one of them it runs on the CPU."""

    def self_test(self, device: Device) -> float:
        """The largest relative difference from a reference, on simulated input."""


class FileModality(Modality[AnySettings], HasKernels, Protocol):
    """One with files for each sample. For one that reads tables, see `tabular`."""

    needs_every_file: bool
    """Whether one failed file costs a sample that has others."""

    def sources(self, settings: AnySettings, cohort: Cohort, findings: Findings) -> list[Source]:
        """What the sheet names, adding its mistakes to `findings`."""

    def inspect(
        self, sources: Sequence[Source], settings: AnySettings, findings: Findings, thorough: bool
    ) -> None:
        """Look at headers only. `thorough` may take seconds, and a run does not need it."""

    def extract_settings(self, settings: AnySettings, /) -> Settings:
        """The settings that an extract depends on."""

    def extract(self, source: Source, settings: AnySettings, work: Workspace) -> Extraction:
        """One source's small result, seeing no other sample. Raises `DamagedFileError`."""


@runtime_checkable
class FollowsPaper(Protocol):
    """A modality whose paper let held-out samples help to build the model."""

    def paper_protocol(
        self,
        settings: Any,
        training: Labelled,
        others: Sequence[Record],
        splits: Sequence[Split],
        seed: int,
    ) -> dict[str, Any]:
        """What the paper's own protocol would claim: at least an `auc` and an `accuracy`.

        `others` are the cohort's remaining samples. Raises `CannotFitError`.
        """


@runtime_checkable
class UsesTrainer(Protocol):
    """A modality whose classifiers come from scikit-learn or cuML."""

    def training_rows(self, records: Sequence[Record], settings: Any) -> int:
        """About how many rows an SVM or a forest would train on; 0 if it has neither."""


@runtime_checkable
class FitsOnGpu(Protocol):
    """A modality with kernels in its estimator, whose results are the same on each device."""

    def gains_from_gpu(self, records: Sequence[Record], settings: Any) -> bool: ...


@runtime_checkable
class Applies(Protocol):
    """A modality that makes something of a file and models together, in a second pass."""

    def apply(
        self,
        source: Source,
        extract: Arrays,
        settings: Any,
        models: Sequence[Any],
        classes: Classes,
        work: Workspace,
    ) -> Extraction:
        """Averaged over `models`."""


@runtime_checkable
class Splits(Protocol):
    """A modality whose passes over a large file several workers can share, with the same result."""

    def can_split(self, source: Source, settings: Any) -> bool: ...

    def extract_piece(
        self, source: Source, settings: Any, piece: Piece, work: Workspace
    ) -> Extraction: ...

    def apply_piece(
        self,
        source: Source,
        extract: Arrays,
        settings: Any,
        models: Sequence[Any],
        piece: Piece,
        work: Workspace,
    ) -> Extraction: ...


@runtime_checkable
class Compares(Protocol):
    """A modality with side analyses, which run on the outer folds and are never locked."""

    def compare_in_fold(
        self, settings: Any, training: Labelled, held: Sequence[Record], seed: int
    ) -> Arrays:
        """One fold's part. The held-out samples come without their labels."""

    def summarise_folds(
        self, folds: Sequence[Arrays], splits: Sequence[Split], training: Labelled
    ) -> dict[str, Any]:
        """Entries for `metrics.json`."""


@runtime_checkable
class Resamples(Protocol):
    """A modality that also validates its locked model by the bootstrap, in parts."""

    def resampling_tasks(self, settings: Any) -> int: ...

    def resample(
        self, settings: Any, training: Labelled, locked: Any, number: int, seed: int
    ) -> Arrays: ...

    def summarise_resamples(
        self, training: Labelled, locked: Any, parts: Sequence[Arrays]
    ) -> dict[str, Any]:
        """Entries for `metrics.json`."""


@runtime_checkable
class SkipsTraining(Protocol):
    """A modality that can make a model with no labels."""

    def can_skip_training(self, settings: Any) -> bool: ...

    def untrained_model(self, settings: Any, record: Record) -> Model: ...
