"""The `[mirna]` table of the study file."""

from typing import Annotated, Literal

from pydantic import Field

from gpu_thyro.study.settings import Name, Names, Positive, Settings

MOST_CYCLES = 60
MOST_NORMALISERS = 20


class MirnaSettings(Settings):
    files: Names = Field(min_length=1)
    plate_map: Name | None = None
    targets: Names = ()
    ignore: Names = ()
    aliases: dict[Name, Name] = Field(default_factory=dict)
    non_detects: tuple[float, ...] | None = None
    blank: Literal["auto", "not detected", "not run"] = "auto"

    cycle_limit: Annotated[float, Field(ge=20, le=MOST_CYCLES)] | None = None
    replicate_spread_cycles: Positive = 0.5
    ntc_margin_cycles: Positive | None = None
    normaliser_margin_cycles: Positive = 5.0

    min_amplified: float = Field(0.95, gt=0, le=1)
    normalisers: (
        Annotated[Names, Field(min_length=1, max_length=MOST_NORMALISERS)]
        | Annotated[int, Field(ge=1, le=MOST_NORMALISERS)]
    ) = 10
    normalisers_per_feature: int = Field(3, ge=1, le=4)
    features: int = Field(5, ge=1, le=100)
    classifier: Literal["tree", "forest"] = "tree"
    tree_depth: int = Field(4, ge=1, le=6)
    min_leaf_samples: int = Field(2, ge=1)
    trees: int = Field(100, ge=1, le=5000)
