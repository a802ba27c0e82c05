"""The `[ultrasound]` table of the study file."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gpu_thyro.study.settings import Name, Names, Probability, Settings


class UltrasoundSettings(Settings):
    columns: dict[Name, Names] = Field(default_factory=dict)
    codes: dict[Name, dict[str, Names]] = Field(default_factory=dict)
    ratings: Names | None = None
    tables: Literal["auto", "cohort", "literature"] = "auto"
    tables_file: Name | None = None
    prevalence: Probability | None = None

    @model_validator(mode="after")
    def _one_source_of_tables(self) -> Self:
        if self.tables_file and self.tables != "auto":
            raise ValueError("give either tables or tables_file")
        return self
