"""What makes a modality that reads tables a scikit-learn classifier over DataFrames.

`fit` reads a DataFrame into the `Dataset` that a study would have, and then fits the model
with the function that a study calls in each fold.
"""

import warnings
from abc import ABC, abstractmethod
from collections import Counter
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gpu_thyro.errors import Absence, InputError, NoCallWarning, counted, listing
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.modality.contract import Fit, Modality
from gpu_thyro.modality.inputs import AnyModel, Problems, StudyContext, TableInputs
from gpu_thyro.study.cohort import Cohort, Sample
from gpu_thyro.study.diagnoses import verdict_of
from gpu_thyro.study.frames import frame_table
from gpu_thyro.study.labels import NO_CALL
from gpu_thyro.study.settings import AnySettings, Probability, Settings, parse_settings
from gpu_thyro.study.table import Row

_Checked = TypeVar("_Checked", bound=Settings)
_NO_VALUES = "it has no values"


class _CommonParameters(Settings):
    threshold: Probability | None = None
    inner_folds: int = Field(ge=2)
    random_state: int = Field(ge=0, lt=2**32)


class RiskClassifier(ClassifierMixin, BaseEstimator, ABC, Generic[AnySettings, AnyModel]):
    """A subclass's parameters are these four, and some keys of its modality's settings."""

    threshold: float | None
    positive: Any
    inner_folds: int
    random_state: int

    _modality: ClassVar[Modality[Any, Rows, Any]]

    @abstractmethod
    def _read(
        self, frame: pd.DataFrame, settings: AnySettings, model: AnyModel | None, problems: Problems
    ) -> TableInputs:
        """Read the rows that have values, and name each by its position."""

    @abstractmethod
    def _learn(
        self, settings: AnySettings, training: Dataset[Rows], inner: Folds, backend: Backend
    ) -> Fit[AnyModel]: ...

    def fit(self, X: Any, y: ArrayLike, patients: ArrayLike | None = None) -> Self:
        """Learn everything from these nodules, as a study does from one fold's training set.

        Parameters
        ----------
        X : pandas.DataFrame
            One row for each nodule. A row with no values is left out.
        y : array_like
            Each nodule's diagnosis, of which there must be two kinds.
        patients : array_like, optional
            Each nodule's patient, so that the inner folds keep a patient's nodules together. By
            default each nodule is a patient.

        Raises
        ------
        ValueError
            If a parameter or a cell is refused, or the nodules are too few to learn from.
        """
        frame = self._frame(X, reset=True)
        labels = column_or_1d(y, warn=True)
        check_consistent_length(frame, labels, patients)
        outcomes = self._outcomes(labels)
        names = np.arange(1, len(frame) + 1) if patients is None else column_or_1d(patients)
        if pd.isna(names).any():
            raise ValueError(f"patients is missing in row {pd.isna(names).argmax()}.")
        try:
            inputs = self._inputs(frame, self._settings(), None)
        except InputError as error:
            raise ValueError(str(error)) from None
        rows = np.array(inputs.samples, int)
        samples = pd.DataFrame({"patient": names[rows].astype(str), "outcome": outcomes[rows]})
        training, common = Dataset(samples, inputs.rows), self._checked(_CommonParameters)
        self.settings_ = self._settings().model_copy(update=inputs.settled)
        inner = Folds(common.inner_folds, 1, common.random_state)
        fit = self._learn(self.settings_, training, inner, Backend())
        self.model_ = fit.model
        self.prevalence_ = self._modality.prevalence_of(self.settings_, fit.model, training)
        self.threshold_ = common.threshold or self.prevalence_
        self.inner_risks_ = np.full(len(frame), np.nan)
        self.inner_risks_[rows] = fit.inner_risks
        return self

    def assess(self, X: Any) -> pd.DataFrame:
        """Score nodules as the command `predict` does, with no-calls and reasons.

        Parameters
        ----------
        X : pandas.DataFrame
            One row for each nodule, with the columns that `fit` had.

        Returns
        -------
        pandas.DataFrame
            Each nodule's `probability` of `positive_`, its `call` and the `reason` for any doubt,
            under the index of `X`. A no-call has NaN as its probability.
        """
        frame, risks, reasons = self._scored(X)
        calls = np.where(np.isnan(risks), NO_CALL, self._calls(risks).astype(object))
        return pd.DataFrame({"probability": risks, "call": calls, "reason": reasons}, frame.index)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give each nodule's probability of each of `classes_`.

        scikit-learn's metrics need a number for every row, so a no-call gets `prevalence_`, with a
        `NoCallWarning`. `assess` says which nodules those are.
        """
        risks = self._risks(X)
        return np.column_stack([1 - risks, risks][:: 1 if self._positive_place else -1])

    def predict(self, X: Any) -> np.ndarray:
        """Call a nodule `positive_` if its risk is at least `threshold_`."""
        return self._calls(self._risks(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_") and hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _settings(self) -> AnySettings:
        return self._checked(self._modality.settings_type)

    def _checked(self, kind: type[_Checked], **others: Any) -> _Checked:
        """Check the parameters that are keys of `kind`. None stands for a key's default."""
        given = {key: getattr(self, key, None) for key in kind.model_fields} | others
        stated = {key: value for key, value in given.items() if value is not None}
        problems = list[str]()
        checked = parse_settings(kind, stated, type(self).__name__, problems)
        if checked is None or problems:
            raise ValueError("\n".join(problems))
        return checked

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """An array's columns take the names that `fit` saw, or else `x0`, `x1` and so on."""
        if not isinstance(X, pd.DataFrame) or X.empty:
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        numbered = [f"x{place}" for place in range(self.n_features_in_)]
        names = getattr(self, "feature_names_in_", numbered)
        return pd.DataFrame(X).set_axis(list(names), axis="columns")

    def _outcomes(self, labels: np.ndarray) -> np.ndarray:
        if pd.isna(labels).any():
            raise ValueError("Input y contains NaN. Leave out the nodules that have no diagnosis.")
        check_classification_targets(labels)
        self.classes_, places = np.unique(labels, return_inverse=True)
        classes = self.classes_.tolist()
        if len(classes) != 2:
            found = "one class" if len(classes) == 1 else f"{len(classes)} classes"
            raise ValueError(
                f"Only binary classification is supported, and y has {found}: {listing(classes)}."
            )
        if self.positive is None:
            first, last = (verdict_of(str(label)) for label in classes)
            is_first = first != last and (first == "malignant" or last == "benign")
            self._positive_place = 0 if is_first else 1
        elif self.positive in classes:
            self._positive_place = classes.index(self.positive)
        else:
            raise ValueError(f"positive = {self.positive!r} is not one of the classes, {classes}.")
        self.positive_ = classes[self._positive_place]
        return (places == self._positive_place).astype(int)

    def _inputs(
        self, frame: pd.DataFrame, settings: AnySettings, model: AnyModel | None
    ) -> TableInputs:
        problems = Problems()
        inputs = self._read(frame.reset_index(drop=True), settings, model, problems)
        for warning in problems.warnings:
            warnings.warn(warning, stacklevel=3)
        return inputs

    def _new_rows(self, X: Any) -> tuple[pd.DataFrame, np.ndarray, Rows | None]:
        """Return the frame, the positions of its rows that have values, and those rows."""
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        try:
            inputs = self._inputs(frame, self.settings_, self.model_)
        except InputError as error:
            if all(isinstance(problem, Absence) for problem in error.problems):
                return frame, np.empty(0, int), None
            raise ValueError(str(error)) from None
        return frame, np.array(inputs.samples, int), inputs.rows

    def _scored(self, X: Any) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        frame, places, rows = self._new_rows(X)
        risks, reasons = np.full(len(frame), np.nan), np.full(len(frame), _NO_VALUES, object)
        if rows:
            table = self._modality.predict(self.model_, Dataset(pd.DataFrame(index=places), rows))
            risks[places], reasons[places] = table["probability"], table["reason"]
        return frame, risks, reasons

    def _risks(self, X: Any) -> np.ndarray:
        _, risks, reasons = self._scored(X)
        if (is_no_call := np.isnan(risks)).any():
            warnings.warn(
                f"No call for {counted(int(is_no_call.sum()), 'nodule')} of {len(risks):,}, so the "
                f"prevalence of {self.prevalence_:.2f} stands in for the risk. `assess` gives each "
                f"reason, such as: {Counter(reasons[is_no_call]).most_common(1)[0][0]}.",
                NoCallWarning,
                stacklevel=3,
            )
        return np.where(is_no_call, self.prevalence_, risks)

    def _calls(self, risks: np.ndarray) -> np.ndarray:
        return self.classes_[((risks >= self.threshold_) == self._positive_place).astype(int)]


def context_of(frame: pd.DataFrame, model: AnyModel | None) -> StudyContext[AnyModel]:
    """A study that has only this sheet, in which each row is a sample named by its position."""
    table = frame_table(frame)
    filled, blank = {row.number: row for row in table.rows}, dict.fromkeys(table.columns, "")
    samples = tuple(
        Sample(str(place), str(place), "", None, (filled.get(place) or Row(place, blank),))
        for place in range(len(frame))
    )
    return StudyContext(
        folder=Path(),
        cohort=Cohort(table, samples, left_out=(), roles={}, bethesda_column=None),
        other_columns=frozenset(),
        positive="",
        is_alone=True,
        is_thorough=False,
        model=model,
    )
