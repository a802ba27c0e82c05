"""A `[custom.NAME]` table of the study file."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from gpu_thyro.study.settings import Name, Names, Settings, Texts

Classifiers = Annotated[
    tuple[Literal["logistic", "svm", "forest"], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class CustomSettings(Settings):
    columns: Names = ()
    """The columns to use, of the sheet or else of `file`. In a name, `*` stands for any text."""
    file: Name | None = None
    """A table with a row for each sample. By default all its measurements are used."""
    sample: Name | None = None
    """The column of `file` that names the nodule; by default `sample`, or the sheet's heading."""
    ignore: Names = ()
    """Columns to leave out, which may have `*` too."""
    categorical: Names = ()
    """Columns whose numbers are codes for levels."""
    not_tested: Texts = ()
    """Further words or codes that mean there is no result, such as `999`."""
    classifiers: Classifiers = Field(("logistic", "svm", "forest"), min_length=1)
    """The classifiers among which inner cross-validation chooses."""
    trees: int = Field(50, ge=1, le=10_000)
    """How many trees the forest has."""
