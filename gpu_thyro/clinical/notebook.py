"""The nomogram's steps on a data frame, for notebooks."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gpu_thyro.clinical import tables
from gpu_thyro.clinical.coding import Values
from gpu_thyro.clinical.nomogram import draw_nomogram
from gpu_thyro.clinical.points import Points
from gpu_thyro.clinical.settings import ClinicalSettings
from gpu_thyro.clinical.terms import learn_coding
from gpu_thyro.clinical.variants import Variants, fit_variants
from gpu_thyro.study.cells import NUMBER
from gpu_thyro.study.levels import level_key, plain_scale
from gpu_thyro.study.settings import RiskBands

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Variant = Literal["full", "selected"]


@dataclass(frozen=True)
class Nomogram:
    variants: Variants
    values: Values

    @property
    def penalty(self) -> float:
        return self.variants.full.penalty

    def coefficients(self) -> pd.DataFrame:
        return tables.coefficients(self.variants, self.values)

    def points(self, model: Variant = "full") -> pd.DataFrame:
        return Points.of(self.variants.model(model)).table()

    def figure(self, model: Variant = "full") -> "Figure":
        return draw_nomogram(Points.of(self.variants.model(model)), RiskBands(), "malignancy")


def fit_nomogram(
    predictors: pd.DataFrame,
    outcomes: ArrayLike,
    *,
    categorical: Collection[str] = (),
    log: Collection[str] = (),
    splines: Collection[str] = (),
    knots: int = 3,
    penalty: float | Literal["auto"] = "auto",
) -> Nomogram:
    """Fit the full and the backward-selected penalised logistic model. Nothing is validated.

    Parameters
    ----------
    predictors : pandas.DataFrame
        One row per nodule and one column per predictor. Numbers may be in any unit, and other
        columns are read as categories. A missing value is replaced by its regression on the row's
        other predictors.
    outcomes : array_like
        For each row, 1 for malignant or 0 for benign.
    categorical : collection of str, optional
        The numeric columns whose numbers are codes for categories.
    log : collection of str, optional
        The numeric columns that enter as their natural logarithm.
    splines : collection of str, optional
        The numeric columns that enter as a restricted cubic spline, as with `rms::rcs`.
    knots : int, optional
        How many knots each spline has, from 3 to 7. They are placed as rms places them.
    penalty : float or "auto", optional
        The ridge penalty on standardised coefficients (no unit), as in R's `rms::lrm`. "auto"
        takes the one with the best corrected AIC.

    Returns
    -------
    Nomogram
        Both models, with their `coefficients()`, `points()` and `figure()`.

    Raises
    ------
    ValueError
        If `outcomes` holds anything but 0 and 1, or only one of them; if `log` or `splines` names
        no numeric column; or if a column under `log` has a value that is not above zero.
    CannotFitError
        If no predictor varies, or the coefficients have no finite value at this penalty.
    """
    if set(np.unique(outcomes)) != {0, 1}:
        raise ValueError(f"outcomes must be 0 and 1, not {np.unique(outcomes)[:5]}.")
    numbers = predictors.select_dtypes("number").drop(columns=list(categorical), errors="ignore")
    if strange := {*log, *splines} - set(numbers.columns):
        raise ValueError(f"log and splines must name numeric columns, not {sorted(strange)}.")
    if unloggable := [name for name in log if (numbers[name] <= 0).any()]:
        raise ValueError(f"the values of {unloggable} must be above zero to have a logarithm.")
    names, is_number = np.array(predictors.columns, str), predictors.columns.isin(numbers.columns)
    cells = np.where(is_number | predictors.isna(), "", predictors.astype(str).to_numpy(str))
    scales = list(map(plain_scale, names, cells.T.tolist()))
    keys = np.vectorize(level_key, [str])(cells, names, scales)
    values = Values(
        predictors=names,
        kinds=np.where(is_number, NUMBER, scales),
        units=np.full(len(names), ""),
        numbers=numbers.reindex(columns=predictors.columns).to_numpy(float, na_value=np.nan),
        keys=keys,
        cells=cells,
    )
    terms = ClinicalSettings(log=tuple(log), splines=tuple(splines), knots=knots)
    coding = learn_coding(values, terms)
    return Nomogram(fit_variants(values, np.asarray(outcomes, int), penalty, coding), values)
