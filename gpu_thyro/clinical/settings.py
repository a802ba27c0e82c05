"""The `[clinical]` table of the study file."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from gpu_thyro.clinical.curves import LEAST_KNOTS, MOST_KNOTS
from gpu_thyro.study.settings import Names, RiskBands
from gpu_thyro.study.table import plain_name

MOST_PREDICTORS = 100


def is_among(name: str, names: Iterable[str]) -> bool:
    """Say whether a list of columns has this one, however either is spelled."""
    return any(plain_name(name) == plain_name(listed) for listed in names)


class ClinicalSettings(RiskBands):
    predictors: Names = Field((), max_length=MOST_PREDICTORS)
    """The sheet's columns to use. Required, except for `predict`."""
    categorical: Names = ()
    """Predictors whose numbers are codes for categories."""
    log: Names = ()
    """Numeric predictors that enter as their logarithm. They must be above zero."""
    splines: Names = ()
    """Numeric predictors that enter as a restricted cubic spline, of their logarithm if they are
    also under `log`."""
    knots: int = Field(LEAST_KNOTS, ge=LEAST_KNOTS, le=MOST_KNOTS)
    """How many knots each spline has."""
    pool_rare_levels: bool | None = None
    """Whether to merge categories that fewer than five patients have. By default this is done only
    where `model` is `full`."""
    penalty: Literal["auto"] | Annotated[float, Field(ge=0, le=1e6)] = "auto"
    """The ridge penalty. `auto` takes the best corrected AIC."""
    model: Literal["full", "selected", "auto"] = "full"
    """Which nomogram is locked: `full` has every predictor, `selected` those left by the paper's
    backward selection, and `auto` is whichever has the lower log loss in inner cross-validation."""
    bootstraps: int = Field(1000, ge=0, le=100_000)
    """How many bootstrap resamples of patients correct the accuracy for optimism; 0 turns this
    off."""

    @property
    def pools(self) -> bool:
        return self.model == "full" if self.pool_rare_levels is None else self.pool_rare_levels
