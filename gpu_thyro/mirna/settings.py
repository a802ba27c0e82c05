"""The `[mirna]` table of the study file."""

from typing import Annotated, Literal

from pydantic import Field

from gpu_thyro.study.settings import Name, Names, Positive, Settings

MOST_CYCLES = 60
MOST_NORMALISERS = 20


class MirnaSettings(Settings):
    files: Names = ()
    """Ct matrices or instrument exports; patterns such as `plates/*.txt` are allowed. By default
    the sheet's own Cts, and the files in its column `mirna_file`."""
    plate_map: Name | None = None
    """A table of `well`, `sample`, `target` and optionally `plate`, for exports that lack names."""
    targets: Names = ()
    """Use only these assays; by default all but spike-ins."""
    ignore: Names = ()
    """Assays or columns to leave out."""
    aliases: dict[Name, Name] = Field(default_factory=dict)
    """Spellings to read as another assay, as in `{ "U6" = "RNU6-1" }`."""
    non_detects: tuple[float, ...] | None = None
    """Numbers that stand for not detected; by default they are recognised."""
    blank: Literal["auto", "not detected", "not run"] = "auto"
    """What a blank cell in a table of Cts means. `auto` takes it as not detected only if a training
    table has many blanks and no other way of saying so, and otherwise as not run."""

    calibrator: Names = ()
    """The sample, or samples, run on every plate to correct between plates. `predict` then needs
    it on its plates too."""
    cycle_limit: Annotated[float, Field(ge=20, le=MOST_CYCLES)] | None = None
    """A Ct at or above this is not detected; by default the files decide."""
    replicate_spread_cycles: Positive = 0.5
    """Replicate wells that differ by more cycles than this are flagged."""
    ntc_margin_cycles: Positive | None = None
    """Accept a no-template control that amplified, if it did so at least this many cycles after the
    sample."""
    normaliser_margin_cycles: Positive = 5.0
    """How many cycles a normaliser's Ct, or a marker's delta-Ct, may lie outside its training range
    before the sample can get a no-call."""

    min_amplified: float = Field(0.95, gt=0, le=1)
    """The share of training samples in which a target must be detected."""
    normalisers: (
        Annotated[Names, Field(min_length=1, max_length=MOST_NORMALISERS)]
        | Annotated[int, Field(ge=1, le=MOST_NORMALISERS)]
    ) = 10
    """How many of the most stable targets serve as normalisers (reference genes), or a list of
    their names."""
    normalisers_per_feature: int = Field(3, ge=1, le=4)
    """The most normalisers whose mean Ct one marker is compared with."""
    features: int = Field(5, ge=1, le=100)
    """How many markers the model keeps, each with its best set of normalisers."""
    classifier: Literal["tree", "forest"] = "tree"
    """The paper's single tree, or a random forest."""
    tree_depth: int = Field(4, ge=1, le=6)
    """The single tree's greatest depth."""
    min_leaf_samples: int = Field(2, ge=1)
    """The fewest training samples in a leaf of the single tree."""
    trees: int = Field(100, ge=1, le=5000)
    """The number of trees in the forest."""
