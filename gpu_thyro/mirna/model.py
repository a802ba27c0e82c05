"""A fitted miRNA model: a few delta-Cts, the checks on their targets, and trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpu_thyro.errors import listing
from gpu_thyro.learn.calibration import Sigmoid
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.learn.scorers import LEAF, Trees
from gpu_thyro.mirna.calibrators import corrected
from gpu_thyro.mirna.deltas import delta_cts, set_means
from gpu_thyro.mirna.replicates import QUALITY_WORDS, Quality

# A sample gets no call if its far-out values decide more than this of its log-odds.
_MOST_SWAY = 1.0


class Measured(NamedTuple):
    """What a model finds in the wells of some samples. Every field has a row for each sample."""

    values: np.ndarray
    """The delta-Ct of each feature."""
    is_detected: np.ndarray
    """Whether each feature's discriminator was detected."""
    faults: np.ndarray
    """The text of whatever makes the sample a no-call, which is empty for a usable sample."""
    notes: np.ndarray
    """The text of any cautions."""

    @property
    def is_usable(self) -> np.ndarray:
        return self.faults == ""


@dataclass(frozen=True)
class MirnaModel:
    assays: np.ndarray
    """The assays that the model needs, as `assays.parse_assay` names them."""
    targets: np.ndarray
    """The assays' names as the training files spelled them."""
    discriminators: np.ndarray
    """The index in `targets` of each feature's discriminator."""
    normalisers: np.ndarray
    """A mask of the normalisers that each feature averages, as features by targets."""
    gains: np.ndarray
    ct_ranges: np.ndarray
    """Each normaliser's training range, rounded outward to whole cycles; NaN for other targets."""
    normaliser_margin: float
    cycle_limit: float
    method: str
    trees: Trees
    calibration: Sigmoid
    delta_ranges: np.ndarray | None = None
    """Each feature's training range, rounded outward to whole cycles. Format 1 has none."""
    calibrator_cts: np.ndarray | None = None
    """The calibrator's usual Ct for each target in training, if plates are corrected by one."""

    @cached_property
    def feature_ranges(self) -> np.ndarray:
        if self.delta_ranges is not None:
            return self.delta_ranges
        # Format 1 has every target's range of Cts, and no delta-Ct can have passed these limits.
        references = set_means(self.normalisers, self.ct_ranges)
        return references - self.ct_ranges[self.discriminators, ::-1]

    @cached_property
    def is_normaliser(self) -> np.ndarray:
        return self.normalisers.sum(axis=0) > 0

    @cached_property
    def feature_names(self) -> list[str]:
        return [
            f"{self.targets[discriminator]} vs {' + '.join(self.targets[members])}"
            for discriminator, members in zip(self.discriminators, self.normalisers, strict=True)
        ]

    def features(self, rows: Rows) -> list[dict[str, float]]:
        """Return each sample's delta-Cts by name. A sample that is not usable has none."""
        measured = self.measure(rows)
        return [
            dict(zip(self.feature_names, values, strict=True)) if is_usable else {}
            for values, is_usable in zip(measured.values.tolist(), measured.is_usable, strict=True)
        ]

    def assess(self, rows: Rows) -> pd.DataFrame:
        """Return each sample's `probability` and `reason`."""
        measured = self.measure(rows)
        values, is_usable = measured.values, measured.is_usable
        scores = np.full(len(rows), np.nan)
        scores[is_usable] = self.trees.score(values[is_usable])
        reasons = np.where(is_usable, measured.notes, measured.faults)
        lowest, highest = self.feature_ranges.T
        is_far = np.abs(values - values.clip(lowest, highest)) > self.normaliser_margin
        # A marker that is not detected is low, and its stand-in is no measurement to doubt.
        is_far &= measured.is_detected
        for row in np.flatnonzero(is_usable & is_far.any(axis=1)).tolist():
            far = np.flatnonzero(is_far[row]).tolist()
            remarks = "; ".join(
                f"delta-Ct of {self.feature_names[feature]} = {values[row, feature]:.1f} is far "
                f"outside its training range ({lowest[feature]:.0f} to {highest[feature]:.0f})"
                for feature in far
            )
            if sum(self._sway(values[row], scores[row], feature) for feature in far) > _MOST_SWAY:
                scores[row], reasons[row] = np.nan, f"{remarks}: check the well and its baseline"
            else:
                reasons[row] = "; ".join(filter(None, [reasons[row], remarks]))
        risks = self.calibration.probability(scores)
        return pd.DataFrame({"probability": risks, "reason": reasons.tolist()})

    def _sway(self, values: np.ndarray, score: float, feature: int) -> float:
        """Return how far another value of this feature could move the sample's log-odds."""
        is_split = (self.trees.feature == feature) & (self.trees.left != LEAF)
        cuts = np.unique(np.r_[self.trees.threshold[is_split], self.feature_ranges[feature]])
        others = np.tile(values, (len(cuts) + 1, 1))
        others[:, feature] = np.r_[cuts[0], (cuts[1:] + cuts[:-1]) / 2, cuts[-1]]
        return float(self.calibration.slope * np.abs(self.trees.score(others) - score).max())

    def measure(self, rows: Rows) -> Measured:
        assays = rows.common["assays"]
        places = np.searchsorted(assays, self.assays).clip(max=len(assays) - 1)

        def of_targets(column: str) -> np.ndarray:
            return rows.columns[column][np.ix_(rows.numbers, places)]

        was_run = (assays[places] == self.assays) & of_targets("was_run")
        cts, quality = of_targets("ct"), of_targets("quality") * was_run
        is_detected = was_run & (cts < self.cycle_limit)
        if self.calibrator_cts is not None:
            cts = corrected(cts, of_targets("calibrator_ct"), self.calibrator_cts)
        lowest, highest = self.ct_ranges.T
        is_far = (cts < lowest - self.normaliser_margin) | (cts > highest + self.normaliser_margin)

        is_absent = was_run & ~is_detected
        faults = self._in_words(
            {
                "not run": ~was_run,
                "normaliser not detected": is_absent & self.is_normaliser,
                "normaliser far outside its training range": (
                    is_far & is_detected & self.is_normaliser
                ),
                QUALITY_WORDS[Quality.DISCORDANT]: quality == Quality.DISCORDANT,
                QUALITY_WORDS[Quality.CONTAMINATED]: quality == Quality.CONTAMINATED,
                QUALITY_WORDS[Quality.UNCALIBRATED]: quality == Quality.UNCALIBRATED,
            }
        )
        methods = rows["method"]
        is_foreign = (methods != "") & (methods != self.method)
        for row in np.flatnonzero(is_foreign).tolist() if self.method else ():
            fault = f"the values are {methods[row]}, and the model's are {self.method}"
            faults[row] = "; ".join(filter(None, [faults[row], fault]))
        notes = self._in_words(
            {
                f"not detected, so set to {self.cycle_limit:g}": is_absent,
                QUALITY_WORDS[Quality.SPREAD]: quality == Quality.SPREAD,
            }
        )
        filled = np.where(is_detected, cts, self.cycle_limit).T
        values = delta_cts(set_means(self.normalisers, filled), filled[self.discriminators])
        return Measured(values.T, is_detected[:, self.discriminators], faults, notes)

    def _in_words(self, reasons: dict[str, np.ndarray]) -> np.ndarray:
        """List each sample's reasons and targets. Each reason has a mask of samples by targets."""
        masks = np.stack(list(reasons.values()), axis=1)
        texts = np.full(len(masks), "", object)
        for row in np.flatnonzero(masks.any(axis=(1, 2))).tolist():
            texts[row] = "; ".join(
                f"{reason}: {listing(self.targets[which], most=12)}"
                for reason, which in zip(reasons, masks[row], strict=True)
                if which.any()
            )
        return texts
