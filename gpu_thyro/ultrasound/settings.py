"""The `[ultrasound]` table of the study file."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gpu_thyro.study.settings import Name, Names, Probability, Settings


class UltrasoundSettings(Settings):
    columns: dict[Name, Names] = Field(default_factory=dict)
    """The columns that hold each category of finding, single finding, `age`, `sex`, `size_cm` or
    `size_mm`, where the sheet heads them otherwise."""
    codes: dict[Name, dict[str, Names]] = Field(default_factory=dict)
    """For a column of codes, the finding or findings that each code stands for."""
    ratings: Names | None = None
    """Columns of radiologists' ratings from 1 to 5 or TR1 to TR5; by default those that hold them
    and are named `TI-RADS`, or `radiologist`, `rating` or `reader` with any suffix."""
    tables: Literal["auto", "cohort", "literature"] = "auto"
    """Where the network's tables come from. `auto` learns them if there are labels, and otherwise
    takes the literature's."""
    tables_file: Name | None = None
    """A table of studies, or an expert's probabilities, to use instead."""
    prevalence: Probability | None = None
    """Adjust every risk to a population with this share of cancers."""

    @model_validator(mode="after")
    def _one_source_of_tables(self) -> Self:
        if self.tables_file and self.tables != "auto":
            raise ValueError("give either tables or tables_file")
        return self
