"""The nomogram as a scikit-learn classifier."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpu_thyro.clinical.calculator import calculator_page
from gpu_thyro.clinical.fitting import fit_model
from gpu_thyro.clinical.modality import Clinical
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.clinical.nomogram import draw_nomogram
from gpu_thyro.clinical.points import Points
from gpu_thyro.clinical.reading import read_predictors
from gpu_thyro.clinical.settings import ClinicalSettings
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.modality.contract import Fit
from gpu_thyro.modality.estimator import RiskClassifier, context_of
from gpu_thyro.modality.estimator_docs import with_common_docs
from gpu_thyro.modality.inputs import Problems, TableInputs
from gpu_thyro.modality.panels import class_name
from gpu_thyro.study.labels import Classes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@with_common_docs
class NomogramClassifier(RiskClassifier[ClinicalSettings, ClinicalModel]):
    """Ridge logistic regression on clinical predictors, as `[clinical]` fits it in each fold.

    Every column is a predictor, and is read as a sheet's would be: numbers in any unit, `<0.01`,
    yes and no, cytology categories, or other levels. A nodule that lacks a predictor is scored
    without it, so nothing needs to be imputed, scaled or encoded first.

    Parameters
    ----------
    categorical : collection of str, optional
        The columns whose numbers are codes for levels. Those of dtype `category` are too.
    log : collection of str, optional
        The numbers that enter as their logarithm. They must be above zero.
    splines : collection of str, optional
        The numbers that enter as a restricted cubic spline, as with R's `rms::rcs`.
    knots : int, default 3
        How many knots each spline has, from 3 to 7.
    pool_rare_levels : bool, optional
        Whether to pool levels that fewer than five patients have. By default the full model does.
    penalty : float or "auto", default "auto"
        The ridge penalty on standardised coefficients, as in `rms::lrm`. "auto" takes the one with
        the best corrected AIC.
    model : {"full", "selected", "auto"}, default "full"
        Keep every predictor, or those that backward selection leaves. "auto" takes the model with
        the lower log loss on the inner folds.
    """

    _modality = Clinical()

    def __init__(
        self,
        *,
        categorical: Collection[str] = (),
        log: Collection[str] = (),
        splines: Collection[str] = (),
        knots: int = 3,
        pool_rare_levels: bool | None = None,
        penalty: float | Literal["auto"] = "auto",
        model: Literal["full", "selected", "auto"] = "full",
        threshold: float | None = None,
        positive: Any = None,
        inner_folds: int = 5,
        random_state: int = 0,
    ) -> None:
        self.categorical = categorical
        self.log = log
        self.splines = splines
        self.knots = knots
        self.pool_rare_levels = pool_rare_levels
        self.penalty = penalty
        self.model = model
        self.threshold = threshold
        self.positive = positive
        self.inner_folds = inner_folds
        self.random_state = random_state

    def coefficients(self) -> pd.Series:
        """The log-odds for one unit of each term, or for a level against the first one."""
        check_is_fitted(self)
        model, coding = self.model_, self.model_.coding
        slopes = pd.Series(model.slopes, coding.column_names)[model.is_kept[coding.owners]]
        return pd.concat([pd.Series({"Intercept": model.intercept}), slopes]).rename("coefficient")

    def points(self) -> pd.DataFrame:
        """The nomogram's scales, as `predictor`, `value` and `points`."""
        return self._points().table()

    def figure(self) -> "Figure":
        """Draw the nomogram."""
        return draw_nomogram(self._points(), self.settings_, class_name(str(self.positive_)))

    def calculator(self) -> str:
        """An HTML page that gives this model's risks and calls in a browser, with no network."""
        points = self._points()
        negative, positive = map(str, self._calls(np.array([-np.inf, np.inf])))
        classes = Classes(negative, positive)
        return calculator_page(points, self.settings_, classes, self.threshold_)

    def _points(self) -> Points:
        check_is_fitted(self)
        return Points.of(self.model_)

    def _read(
        self,
        frame: pd.DataFrame,
        settings: ClinicalSettings,
        model: ClinicalModel | None,
        problems: Problems,
    ) -> TableInputs:
        coded = [*settings.categorical, *frame.select_dtypes("category")]
        settings = self._checked(ClinicalSettings, predictors=list(frame), categorical=coded)
        return read_predictors(settings, context_of(frame, model), problems)

    def _learn(
        self, settings: ClinicalSettings, training: Dataset[Rows], inner: Folds, backend: Backend
    ) -> Fit[ClinicalModel]:
        return fit_model(settings, training, inner)
