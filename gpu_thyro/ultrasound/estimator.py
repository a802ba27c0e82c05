"""The ultrasound network as a scikit-learn classifier."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.modality.contract import Fit
from gpu_thyro.modality.estimator import RiskClassifier, context_of
from gpu_thyro.modality.estimator_docs import with_common_docs
from gpu_thyro.modality.inputs import Problems, TableInputs
from gpu_thyro.ultrasound.fitting import fit_model
from gpu_thyro.ultrasound.modality import Ultrasound
from gpu_thyro.ultrasound.model import UltrasoundModel
from gpu_thyro.ultrasound.reading import read_reports
from gpu_thyro.ultrasound.settings import UltrasoundSettings
from gpu_thyro.ultrasound.tables import likelihood_ratios


@with_common_docs
class NetworkClassifier(RiskClassifier[UltrasoundSettings, UltrasoundModel]):
    """The Bayesian network of ultrasound findings, as `[ultrasound]` fits it in each fold.

    Columns are found by name, such as `margin`, `echogenicity`, `age` and `sex`, and any others are
    passed over. Cells hold a report's words, such as "spiculated". A blank is unobserved, so
    nothing needs to be imputed or encoded first.

    Parameters
    ----------
    columns : dict, optional
        For a category, a term, `age` or `sex`: its column or columns, where named otherwise, as in
        `{"margin": "Border"}`.
    codes : dict, optional
        For a column of codes: the term or terms that each code shows to be present, as in
        `{"blood_flow": {1: "intrinsic vascularity"}}`.
    tables : {"auto", "cohort", "literature"}, default "auto"
        "literature" takes each finding's rates from seven published studies, and only recalibrates
        them. The others learn the rates from the training nodules.
    tables_file : str or path-like, optional
        A table of studies, or of an expert's probabilities, to take the rates from instead.
    prevalence : float, optional
        Adjust every risk to a population with this share of cancers.
    """

    _modality = Ultrasound()

    def __init__(
        self,
        *,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        codes: Mapping[str, Mapping[Any, str | Sequence[str]]] | None = None,
        tables: Literal["auto", "cohort", "literature"] = "auto",
        tables_file: str | os.PathLike[str] | None = None,
        prevalence: float | None = None,
        threshold: float | None = None,
        positive: Any = None,
        inner_folds: int = 5,
        random_state: int = 0,
    ) -> None:
        self.columns = columns
        self.codes = codes
        self.tables = tables
        self.tables_file = tables_file
        self.prevalence = prevalence
        self.threshold = threshold
        self.positive = positive
        self.inner_folds = inner_folds
        self.random_state = random_state

    def likelihood_ratios(self) -> pd.DataFrame:
        """Each term's probability in each class, and its ratios when present and when absent."""
        check_is_fitted(self)
        return likelihood_ratios(self.model_.network)

    def _settings(self) -> UltrasoundSettings:
        # A study file's codes are always text.
        codes = {
            column: {str(code): terms for code, terms in meanings.items()}
            for column, meanings in (self.codes or {}).items()
        }
        path = self.tables_file and os.fspath(self.tables_file)
        return self._checked(UltrasoundSettings, codes=codes, tables_file=path, ratings=())

    def _read(
        self,
        frame: pd.DataFrame,
        settings: UltrasoundSettings,
        model: UltrasoundModel | None,
        problems: Problems,
    ) -> TableInputs:
        if model:
            settings = settings.model_copy(update={"tables_file": None})
        return read_reports(settings, context_of(frame, model), problems, needs_a_term=not model)

    def _learn(
        self, settings: UltrasoundSettings, training: Dataset[Rows], inner: Folds, backend: Backend
    ) -> Fit[UltrasoundModel]:
        return fit_model(settings, training, inner)
