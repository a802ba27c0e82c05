"""What one test shows on one nodule's own page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from gpu_thyro.stats.drift import Features

Model = TypeVar("Model")


class Finding(NamedTuple):
    """One value that the model read. The page words it as "calcitonin 3.2: 28 points"."""

    feature: str
    """Its name among the modality's `features`, by which the training classes' values are found."""
    value: float | str
    effect: str = ""
    """What it did to the risk, where the model can tell."""
    text: str = ""
    """Its name and value for the reader, if those of the feature will not do."""


@dataclass(frozen=True)
class Exhibit:
    """A picture of this nodule's own specimen, with no name on it."""

    image: bytes
    """The bytes of a PNG or JPEG file, at full size."""
    caption: str
    key: Mapping[str, str] = field(default_factory=dict)
    """Each colour that means something, as `#rrggbb`, by what it means."""


@dataclass(frozen=True)
class NoduleEvidence:
    """It must name no other nodule. The page shows as many of the findings as it has room for."""

    findings: Sequence[Finding] = ()
    summary: str = ""
    exhibits: Sequence[Exhibit] = ()
    """Up to three. The second is printed only where there is room, and the third never is."""
    is_ranked: bool = False
    """Whether the weightiest findings come first. Otherwise the page starts with the features in
    which the training classes differed most."""


def findings_of(features: Features) -> list[Finding]:
    return [Finding(name, value) for name, value in features.items()]


def rows_by_model(
    samples: Sequence[str], models_of: Mapping[str, Sequence[Model]]
) -> Iterator[tuple[Model, np.ndarray]]:
    """Yield each model with the places of the samples that it was the first to score."""
    groups = dict[int, tuple[Model, list[int]]]()
    for row, sample in enumerate(samples):
        if models := models_of[sample]:
            groups.setdefault(id(models[0]), (models[0], []))[1].append(row)
    return ((model, np.array(rows)) for model, rows in groups.values())
