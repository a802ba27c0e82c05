"""The tables of a study file that every modality shares, and how any table is checked."""

import datetime
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from gpu_thyro.errors import suggestion
from gpu_thyro.study.dates import first_day
from gpu_thyro.study.table import plain_name

Name = Annotated[str, Field(min_length=1)]
Names = Annotated[
    tuple[Name, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]
"""A list of names. A single name is read as a list of one."""
Positive = Annotated[float, Field(gt=0)]
Probability = Annotated[float, Field(gt=0, lt=1)]
Column = Name | Literal[False] | None
"""A column of the sheet; `false` for none, or None for the default."""


def _as_texts(given: object) -> object:
    values = given if isinstance(given, list | tuple) else [given]
    return [
        str(value) if isinstance(value, int | float | datetime.date) else value for value in values
    ]


def _by_column(given: object) -> object:
    if not isinstance(given, Mapping):
        raise ValueError('Name the column too, as in { column = ["value", "other value"] }')
    return given


Texts = Annotated[tuple[Name, ...], BeforeValidator(_as_texts)]
"""Like `Names`, but a number or a date stands for its text."""
Values = Annotated[
    dict[Name, Annotated[tuple[str, ...], BeforeValidator(_as_texts), Field(min_length=1)]],
    BeforeValidator(_by_column),
]
"""Some values for each of some columns. An empty text stands for a blank cell."""


class Settings(BaseModel):
    """One table of the study file."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
    )


class CohortSettings(Settings):
    sheet: Name
    """The sheet of nodules, as a CSV, TSV or Excel file."""
    title: Name | None = None
    """The study's title, for the report; by default it names the tests and counts the nodules."""
    worksheets: Texts = ()
    """The tabs of a workbook whose rows are read; by default the one that has the columns."""
    sample: Name | None = None
    """The column that names the nodule; by default `sample`. Without one, each row is a sample,
    numbered from 1."""
    patient: Column = None
    """The column that names the patient; by default `patient`. Without one, or with `false`, each
    sample is a patient."""
    label: Name | None = None
    """The column of diagnoses; by default `label`."""
    split: Column = None
    """The column that says `train`, or `validation` (also `test`); by default `split`. Without one,
    or with `false`, every sample trains."""
    bethesda: Name | None = None
    """The column of cytology categories (Bethesda, Thy or TIR), which tells which nodules are
    indeterminate. By default it is found by its heading and its cells."""
    positive: Texts = ()
    """The label that counts as disease, or a list of them. Required unless the labels are
    benign/malignant or 0/1."""
    negative: Texts = ()
    """The label that counts as no disease, or a list of them; by default the only other one."""
    include: Values = Field(default_factory=dict)
    """Use only the rows that have one of these values in each of these columns, as in
    `{ bethesda = ["III", "IV"] }`."""
    exclude: Values = Field(default_factory=dict)
    """Leave out the rows that have any of these values, as in `{ histology = ["NIFTP"] }`."""
    site: Column = None
    """The column of hospitals, or `false`; by default `site`, unless that is a predictor or gives
    the place in the neck."""
    date: Column = None
    """The column that says when each sample was taken, or `false`; by default `date`."""
    batch: Column = None
    """The column that says in which batch each sample was processed, or `false`; by default
    `batch`. Each test's table may name a `batch` of its own."""


class BatchSettings(Settings):
    """The key that every modality's table has, and that no modality needs to know of."""

    batch: Column = None
    """The column of this test's own batches. With `false` it has none, not even its plates."""


class ValidationSettings(Settings):
    folds: int = Field(10, ge=2, le=1000)
    """The number of cross-validation folds. Fewer are used if a class has fewer patients."""
    repeats: int = Field(2, ge=1, le=100)
    """How many times cross-validation is repeated, with the patients divided anew."""
    inner_folds: int = Field(5, ge=2, le=100)
    """The number of folds within each training set, in which features and classifiers are chosen
    and risks are calibrated."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of everything random: folds, forests and permutations."""
    permutations: int = Field(0, ge=0, le=100_000)
    """How many times to repeat the validation with shuffled diagnoses, for a permutation
    p-value."""
    paper_protocol: bool = False
    """Also report accuracy as each method's paper measured it, which is optimistic."""
    threshold: Probability | None = None
    """A risk at or above this, from 0 to 1, is called positive. By default it is the share of
    cancers in the training set."""
    target_sensitivity: Probability | None = None
    """Choose the threshold so as to reach this sensitivity, using training patients only."""
    prevalence: Probability | None = None
    """The prevalence at which predictive values are given; by default the cohort's own."""
    subgroups: Names = ()
    """Columns of the sheet by which accuracy is also reported, such as Bethesda class."""
    hold_out: Values = Field(default_factory=dict)
    """Keep the samples that have any of these values for validation, as in
    `{ hospital = ["South"] }`."""
    hold_out_from: Annotated[datetime.date, BeforeValidator(first_day)] | None = None
    """Keep the samples from this date or year onwards for validation."""

    @property
    def holds_out(self) -> bool:
        return bool(self.hold_out or self.hold_out_from)

    @model_validator(mode="after")
    def _one_way_to_the_threshold(self) -> Self:
        # Released study files may state 0.5, which was then the default, beside a target.
        if self.target_sensitivity and self.threshold not in (None, 0.5):
            raise ValueError("give either threshold or target_sensitivity")
        return self


class RiskBands(Settings):
    """The limits of the low, indeterminate and high risk groups, for the tables that have them."""

    low_risk: Probability = 0.2
    """A risk up to this is in the low risk group."""
    high_risk: Probability = 0.6
    """A risk above this is in the high risk group."""

    @model_validator(mode="after")
    def _low_below_high(self) -> Self:
        if self.low_risk > self.high_risk:
            raise ValueError("low_risk must not be above high_risk")
        return self

    def or_stricter(self, other: "RiskBands") -> "RiskBands":
        """The bands in which a risk is low, or high, only if it is so in both."""
        return RiskBands(
            low_risk=min(self.low_risk, other.low_risk),
            high_risk=max(self.high_risk, other.high_risk),
        )


class FusionSettings(RiskBands):
    enabled: bool = True
    """Combine the tests into one risk, where a study has two or more."""


AnySettings = TypeVar("AnySettings", bound=Settings)


def plain_keys(table: Mapping[str, Any], where: str, problems: list[str]) -> dict[str, Any]:
    """Normalise the letter case and spacing of a table's keys, adding duplicates to `problems`."""
    plain: dict[str, Any] = {}
    for key, value in table.items():
        if plain.setdefault(plain_name(key), value) is not value:
            problems.append(f"{where}: {key!r} is given twice.")
    return plain


def choices_of(annotation: Any) -> Iterator[Any]:
    for part in get_args(annotation):
        yield from [part] if get_origin(annotation) is Literal else choices_of(part)


def _chosen(value: Any, choices: list[Any]) -> Any:
    if isinstance(value, list):
        return [_chosen(element, choices) for element in value]

    def plain(text: Any) -> str:
        return re.sub(r"[\s_-]", "", str(text).casefold())

    is_text = isinstance(value, str)
    return next((choice for choice in choices if is_text and plain(choice) == plain(value)), value)


def parse_settings(
    kind: type[AnySettings], table: Mapping[str, Any], where: str, problems: list[str]
) -> AnySettings | None:
    """Check one table, adding to `problems`.

    A bad optional key falls back to its default, so that the checks that follow still run and the
    user hears of everything at once.
    """
    table = {
        key: _chosen(value, list(choices_of(kind.model_fields[key].annotation)))
        if key in kind.model_fields
        else value
        for key, value in plain_keys(table, where, problems).items()
    }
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
