"""A case's fields, from its extracts, as rows for a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpu_thyro.cytology.extract import COUNTS
from gpu_thyro.cytology.features import FEATURES, GROUPS
from gpu_thyro.cytology.settings import PIXEL_SIZE_RATIO
from gpu_thyro.learn.dataset import Arrays, Dataset, Record, Records
from gpu_thyro.learn.folds import CannotFitError
from gpu_thyro.stats.means import mean_of_defined

POWERS = ("mid", "high", "")
"""The magnifications. "" is for a sheet that gives none: a field then serves as mid and high."""


def power_of(extract: Arrays, by_power: bool) -> str:
    return str(extract["power"]) if by_power else ""


def is_same_size(sizes: np.ndarray | float, usual: float) -> np.ndarray:
    return np.maximum(sizes / usual, usual / sizes) <= PIXEL_SIZE_RATIO


def counts_of(extract: Arrays) -> dict[str, np.ndarray]:
    return dict(zip(COUNTS, extract["counts"].T, strict=True))


@dataclass(frozen=True)
class Case:
    """A case's non-empty fields. A feature of another magnification than the field's is NaN."""

    values: np.ndarray
    powers: np.ndarray
    nuclei: int

    @classmethod
    def of(cls, record: Record, *, by_power: bool = True) -> Self:
        blocks, powers, nuclei = [np.empty((0, len(FEATURES)))], [], 0
        for extract in record:
            counts, power = counts_of(extract), power_of(extract, by_power)
            values = extract["features"].copy()
            # Counts are per million square units, so that frame size cannot pass for cellularity.
            pixels = counts["width"] * counts["height"] - counts["surround_px"]
            area = pixels * extract["unit"] ** 2
            values[:, GROUPS["cellularity"]] *= 1e6 / area[:, None]
            if power:
                values[:, ~GROUPS[f"{power}_power"]] = np.nan
            blocks.append(values[counts["is_empty"] == 0])
            powers += [power] * len(blocks[-1])
            nuclei += int(counts["nuclei"].sum())
        return cls(np.concatenate(blocks), np.array(powers, str), nuclei)

    def rows_for(self, group: str) -> np.ndarray:
        """The group's features, from the fields whose magnification gives them."""
        other_power = "high" if GROUPS["mid_power"][GROUPS[group]].all() else "mid"
        return self.values[self.powers != other_power][:, GROUPS[group]]

    def combined_rows(self) -> np.ndarray:
        """Return each field's features, filled out with the case's other-magnification means."""
        rows, means = self.values.copy(), mean_of_defined(self.values)
        for power in ("mid", "high"):
            lacking = ~GROUPS[f"{power}_power"]
            rows[np.ix_(self.powers == power, lacking)] = means[lacking]
        return rows


def require_enough_adequate(training: Dataset[Records], adequate: np.ndarray) -> None:
    """Name the cause, if the cases with too few cells leave too few patients for inner folds."""
    for outcome, name in enumerate(("negative", "positive")):
        of_class = np.flatnonzero(training.outcomes == outcome)
        everyone = len(set(training.patients[of_class]))
        kept = len(set(training.patients[np.intersect1d(of_class, adequate)]))
        if kept < min(everyone, 2):
            raise CannotFitError(
                f"only {kept} of the {everyone} {name} patients had enough cells, and two are "
                "needed (see min_nuclei)"
            )


def stacked(blocks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the blocks' rows concatenated, and the index of each row's block."""
    return np.concatenate(blocks), np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
