"""The part of the method that needs no labels: the filter, the normalisers and their sets."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import Self

import numpy as np

from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.errors import listing
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.learn.folds import CannotFitError
from gpu_thyro.mirna.assays import Naming
from gpu_thyro.mirna.calibrators import corrected, usual_cts
from gpu_thyro.mirna.deltas import delta_cts, set_means
from gpu_thyro.mirna.non_detects import USUAL_LIMIT
from gpu_thyro.mirna.ranking import best_variants
from gpu_thyro.mirna.replicates import Quality
from gpu_thyro.mirna.settings import MirnaSettings


@dataclass(frozen=True)
class Selection:
    """The best features, best first, as indices of the candidates' discriminators and sets."""

    discriminators: np.ndarray
    sets: np.ndarray
    gains: np.ndarray


@dataclass(frozen=True)
class Candidates:
    """The targets that may be used. Each array of Cts has a row per target, NaN where unusable."""

    discriminators: np.ndarray
    """The discriminators' indices among the cohort's assays, which are sorted by name."""
    normalisers: np.ndarray
    discriminator_cts: np.ndarray
    normaliser_cts: np.ndarray
    sets: np.ndarray
    """A mask of each set's members, as sets by normalisers. Smaller sets come first to win ties."""
    cycle_limit: float
    usual_calibrator_cts: np.ndarray | None = None
    """For each of the cohort's assays, if the Cts are corrected between plates."""

    @classmethod
    def of(cls, rows: Rows, settings: MirnaSettings) -> Self:
        cts, was_run, quality = rows["ct"].T, rows["was_run"].T, rows["quality"].T
        limit = _cycle_limit(cts, settings)
        is_detected, usual = (cts < limit) & (quality != Quality.UNCALIBRATED), None
        if "calibrator_ct" in rows.columns:
            usual = usual_cts(rows["calibrator_ct"])
            cts = corrected(rows["ct"], rows["calibrator_ct"], usual).T
        filled = np.where(is_detected, cts, np.where(was_run, limit, np.nan))

        # A sample whose RNA failed says nothing of any target, and would count against them all.
        is_common = is_detected.mean(axis=1) > 0.5
        is_sound = 2 * is_detected[is_common].sum(axis=0) >= is_common.sum()
        passing = np.flatnonzero(
            is_detected[:, is_sound].sum(axis=1) >= settings.min_amplified * is_sound.sum() - 1e-9
        )
        if isinstance(settings.normalisers, int):
            spread = np.nanstd(filled[np.ix_(passing, is_sound)], axis=1).round(9)
            steadiest = passing[np.argsort(spread, kind="stable")]
            normalisers = np.sort(steadiest[: min(settings.normalisers, len(passing) // 2)])
        else:
            naming = Naming(settings.aliases)
            names = [naming.assay(name).name for name in settings.normalisers]
            normalisers = np.flatnonzero(np.isin(rows.common["assays"], names))
        discriminators = np.setdiff1d(passing, normalisers)
        if not len(normalisers) or not len(discriminators):
            found = listing(rows.common["targets"][passing]) or "none"
            raise CannotFitError(
                f"too few targets amplify in {settings.min_amplified:.0%} of the training samples "
                f"({found}); see min_amplified{'' if usual is None else ' and calibrator'}"
            )
        filled[quality >= Quality.DISCORDANT] = np.nan
        return cls(
            discriminators,
            normalisers,
            filled[discriminators],
            np.where(is_detected, filled, np.nan)[normalisers],
            _sets(len(normalisers), settings.normalisers_per_feature),
            limit,
            usual,
        )

    @cached_property
    def references(self) -> np.ndarray:
        return set_means(self.sets, self.normaliser_cts)

    def select(self, labellings: np.ndarray, count: int, device: DeviceKind) -> list[Selection]:
        """Return, for each labelling, the best variant of each of the top `count` discriminators.

        A discriminator's variants are so alike that a plain top five would hold only two miRNAs.
        """
        cts = self.discriminator_cts
        sets, gains = best_variants(cts, self.references, labellings, device, top=count)
        best = np.lexsort((self.sets.sum(axis=1)[sets], -gains))[:, :count]
        return [
            Selection(top, labelling_sets[top], labelling_gains[top])
            for top, labelling_sets, labelling_gains in zip(best, sets, gains, strict=True)
        ]

    def values(self, selection: Selection) -> np.ndarray:
        """Return the selected delta-Cts, as samples by features."""
        cts = self.discriminator_cts[selection.discriminators]
        return delta_cts(self.references[selection.sets], cts).T


def _cycle_limit(cts: np.ndarray, settings: MirnaSettings) -> float:
    if settings.cycle_limit:
        return settings.cycle_limit
    highest = float(np.fmax.reduce(cts, axis=None, initial=0))
    above = [value for value in settings.non_detects or () if highest < value <= 50]
    return min(above, default=max(USUAL_LIMIT, 5.0 * (math.floor(highest / 5) + 1)))


@cache
def _sets(normalisers: int, largest: int) -> np.ndarray:
    members = (
        subset for size in range(largest) for subset in combinations(range(normalisers), size + 1)
    )
    return np.array([[number in subset for number in range(normalisers)] for subset in members])
