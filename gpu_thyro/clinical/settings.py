"""The `[clinical]` table of the study file."""

from typing import Annotated, Literal

from pydantic import Field

from gpu_thyro.study.settings import Names, RiskBands

MOST_PREDICTORS = 100


class ClinicalSettings(RiskBands):
    predictors: Names = Field((), max_length=MOST_PREDICTORS)
    categorical: Names = ()
    penalty: Literal["auto"] | Annotated[float, Field(ge=0, le=1e6)] = "auto"
    model: Literal["auto", "full", "selected"] = "auto"
    bootstraps: int = Field(1000, ge=0, le=100_000)
