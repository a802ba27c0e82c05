"""The base class of every modality.

A modality declares work. It never schedules it, chooses the folds or writes a file. Its methods
import what is heavy when they are called, so that `--help` and `check` start quickly.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self

import numpy as np
import pandas as pd

from gpu_thyro.compute.device import Device
from gpu_thyro.learn.dataset import AnyExtracts, Dataset
from gpu_thyro.learn.folds import Folds, patient_weights
from gpu_thyro.modality.analyses import Analysis, Metrics, Training
from gpu_thyro.modality.evidence import NoduleEvidence, findings_of
from gpu_thyro.modality.inputs import AnyModel, Inputs, Problems, StudyContext, Suggestion
from gpu_thyro.modality.passes import FilePass, ScoredFile
from gpu_thyro.modality.results import Result
from gpu_thyro.stats.drift import Features
from gpu_thyro.study.settings import AnySettings
from gpu_thyro.study.table import Table

if TYPE_CHECKING:
    from gpu_thyro.learn.trainers import Backend
    from gpu_thyro.modality.panels import Output

Simulated = tuple[dict[str, list[str]], dict[str, Any]]
"""The columns that a simulated cohort adds to the sheet, and its table of the study file."""


class Risk(NamedTuple):
    probability: float
    reason: str = ""
    """Why there is no call, or what is doubtful about the call."""

    @classmethod
    def no_call(cls, reason: str) -> Self:
        return cls(math.nan, reason)


def risk_table(risks: Iterable[Risk]) -> pd.DataFrame:
    return pd.DataFrame(risks, columns=Risk._fields)


@dataclass(frozen=True)
class Fit(Generic[AnyModel]):
    model: AnyModel
    inner_risks: np.ndarray
    """Each training sample's risk from the inner fold that held it out; NaN for a no-call."""


@dataclass(frozen=True)
class FitNeeds:
    """What a modality's `fit` can compute with, which decides where it runs."""

    library: str = "numpy"
    """What trains its classifiers on the CPU, for `run.json`. Several are joined by a plus."""
    can_use_cuml: bool = False
    has_kernels: bool = False


class Modality(ABC, Generic[AnySettings, AnyExtracts, AnyModel]):
    """One kind of test. Its model is a frozen dataclass that `learn.plain_arrays` can store."""

    name: str
    title: str
    version: int
    """Part of every cache key. Raise it when the meaning of a cached result changes."""
    settings_type: type[AnySettings]
    weighs_patients_alike: bool = True
    """Whether its calibration gives each patient the same total weight, and not each nodule."""
    column_keys: frozenset[str] = frozenset()
    """The settings that can name a column of the sheet."""
    location_keys: frozenset[str] = frozenset()
    """The settings that say where and how data are stored, which `predict` takes from the study."""
    path_keys: frozenset[str] = frozenset()
    """The settings that name one cohort's files, and so are not kept in a model."""
    cuda_libraries: tuple[str, ...] = ()
    """What its kernels import on a GPU. A modality that has any also has a `self_test`."""

    @property
    @abstractmethod
    def model_type(self) -> type[AnyModel]: ...

    @abstractmethod
    def inspect(
        self, settings: AnySettings, context: StudyContext[AnyModel], problems: Problems
    ) -> Inputs[AnyExtracts]:
        """Find the files and read their headers, or read the tables. May raise `InputError`."""

    @abstractmethod
    def fit(
        self,
        settings: AnySettings,
        training: Dataset[AnyExtracts],
        inner: Folds,
        backend: "Backend",
    ) -> Fit[AnyModel]:
        """Learn everything that comes from other samples. May raise `CannotFitError`."""

    @abstractmethod
    def predict(self, model: AnyModel, data: Dataset[AnyExtracts]) -> pd.DataFrame:
        """A `risk_table` with a row for each sample, which must not depend on the other samples."""

    @abstractmethod
    def features(self, model: AnyModel, data: Dataset[AnyExtracts]) -> Sequence[Features]:
        """For each sample, the values that the model reads, by name, leaving out unknown ones."""

    @abstractmethod
    def outputs(
        self, settings: AnySettings, result: Result[AnyExtracts, AnyModel]
    ) -> "Iterable[Output]":
        """The modality's own files, and its panels of the report. It fits nothing."""

    @abstractmethod
    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        """For `init`: its table of the study file, if any of these columns seem to be its own."""

    @abstractmethod
    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> Simulated:
        """Write a simulated cohort's files, for the demo and the common tests."""

    def sheet_columns(self, settings: AnySettings) -> Iterable[str]:
        """The columns of the sheet that it would use."""
        values = (getattr(settings, key) for key in self.column_keys)
        return [value for value in values if isinstance(value, str)]

    def evidence(
        self, model: AnyModel, result: Result[AnyExtracts, AnyModel]
    ) -> Iterable[NoduleEvidence]:
        """What each sample's own page shows, in the order of `result.data`. It fits nothing.

        By default that is its `features`, which the page sets beside the training classes'.
        """
        return (NoduleEvidence(findings_of(each)) for each in self.features(model, result.data))

    def candidate_parameters(
        self, settings: AnySettings, training: Dataset[AnyExtracts]
    ) -> int | None:
        """For a regression on a table: how many coefficients it could have, beside the intercept.

        The minimum sample size is worked out from it. `check` calls it, so it must be light.
        """
        return None

    def fit_needs(self, settings: AnySettings) -> FitNeeds:
        return FitNeeds()

    def assumed_prevalence(self, settings: AnySettings, model: AnyModel) -> float | None:
        """The prevalence at which the model's risks hold, if that is not its training cohort's."""
        return None

    def prevalence_of(
        self, settings: AnySettings, model: AnyModel, training: Dataset[AnyExtracts]
    ) -> float:
        """The prevalence to which the model's risks are calibrated: its default threshold."""
        if assumed := self.assumed_prevalence(settings, model):
            return assumed
        weights = patient_weights(training.patients) if self.weighs_patients_alike else None
        return float(np.average(training.outcomes, weights=weights))

    def comparators(self, samples: Sequence[str], detail: Any) -> dict[str, pd.Series]:
        """The clinical grades that its inputs also give, by title, to set every model against."""
        return {}

    def passes(self, settings: AnySettings) -> Sequence[FilePass[ScoredFile[AnyModel]]]:
        """The passes that need both a file and its models, such as the one for risk maps."""
        return ()

    def analyses(
        self, settings: AnySettings, training: Training[AnyExtracts, AnyModel]
    ) -> Sequence[Analysis]:
        return ()

    def paper_protocol(
        self,
        settings: AnySettings,
        training: Training[AnyExtracts, AnyModel],
        others: Dataset[AnyExtracts],
    ) -> Callable[[], Metrics] | None:
        """If its paper let held-out samples help to build the model, a task that does the same.

        The task returns at least an `auc` and an `accuracy`. `others` are the cohort's remaining
        samples, without their labels.
        """
        return None

    def can_skip_training(self, settings: AnySettings) -> bool:
        """Whether `untrained_model` can stand in for a fit when the cohort has too few labels."""
        return False

    def untrained_model(self, settings: AnySettings, data: Dataset[AnyExtracts]) -> AnyModel:
        raise NotImplementedError

    def self_test(self, device: Device) -> float:
        """The largest relative difference of its kernels from a reference, on simulated input."""
        raise NotImplementedError
