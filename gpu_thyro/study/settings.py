"""The tables of a study file that every modality shares, and how any table is checked."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from gpu_thyro.errors import suggestion

Name = Annotated[str, Field(min_length=1)]
Names = Annotated[
    tuple[Name, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]
"""A list, or one name alone."""
Positive = Annotated[float, Field(gt=0)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class Settings(BaseModel):
    """One table of the study file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True
    )


class CohortSettings(Settings):
    sheet: Name
    sample: Name | None = None
    patient: Name | Literal[False] | None = None
    label: Name | None = None
    split: Name | None = None
    bethesda: Name | None = None
    positive: Name | None = None

    @field_validator("positive", mode="before")
    @classmethod
    def _label_as_text(cls, label: object) -> object:
        return str(label) if isinstance(label, int) else label


class ValidationSettings(Settings):
    folds: int = Field(10, ge=2, le=1000)
    repeats: int = Field(2, ge=1, le=100)
    inner_folds: int = Field(5, ge=2, le=100)
    seed: int = Field(0, ge=0, lt=2**32)
    permutations: int = Field(0, ge=0, le=100_000)
    paper_protocol: bool = False
    threshold: Probability = 0.5
    target_sensitivity: Probability | None = None
    prevalence: Probability | None = None
    subgroups: Names = ()

    @model_validator(mode="after")
    def _one_way_to_the_threshold(self) -> Self:
        if self.target_sensitivity and self.threshold != type(self)().threshold:
            raise ValueError("give either threshold or target_sensitivity")
        return self


class RiskBands(Settings):
    """For a table whose risks are also put into three groups."""

    low_risk: Probability = 0.2
    high_risk: Probability = 0.6

    @model_validator(mode="after")
    def _low_below_high(self) -> Self:
        if self.low_risk > self.high_risk:
            raise ValueError("low_risk must not be above high_risk")
        return self


AnySettings = TypeVar("AnySettings", bound=Settings)


def parse_settings(
    kind: type[AnySettings], table: Mapping[str, Any], where: str, problems: list[str]
) -> AnySettings | None:
    """Check one table, adding to `problems`.

    A bad optional key falls back to its default, so that the checks that follow still run and the
    user hears of everything at once.
    """
    try:
        return kind.model_validate(table)
    except ValidationError as invalid:
        # A key that takes several types has an error for each; the last is the most specific.
        errors = {str(error["loc"][0]) if error["loc"] else "": error for error in invalid.errors()}
    for key, error in errors.items():
        reason = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            problems.append(f"{where}: unknown key {key!r}. {suggestion(key, kind.model_fields)}")
        elif error["type"] == "missing":
            problems.append(f"{where}: the key {key!r} is required.")
        elif key:
            problems.append(f"{where}: {key} = {table[key]!r} is not allowed. {reason}.")
        else:
            problems.append(f"{where}: {reason}.")
    try:
        return kind.model_validate({key: table[key] for key in table if key not in errors})
    except ValidationError:
        return None
