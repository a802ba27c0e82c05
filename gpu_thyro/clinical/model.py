"""A fitted nomogram: its predictors' coding and coefficients, and when it gives no call."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from gpu_thyro.clinical.blanks import Moments
from gpu_thyro.clinical.coding import Coding, Values
from gpu_thyro.modality.doubt import MOST_DOUBT
from gpu_thyro.study.cells import NUMBER
from gpu_thyro.study.levels import CYTOLOGY_SCALES

LEAST_SHARE_KNOWN, LEAST_SHARE_OF_POINTS = 0.25, 0.5
"""A nodule gets no call if its known predictors are below both shares of the model's."""


@dataclass(frozen=True)
class Scored:
    """Each sample's risk, and what lies behind it as arrays of samples by predictors."""

    risks: np.ndarray
    """NaN for a no-call."""
    effects: np.ndarray
    """What each predictor adds to the log-odds."""
    is_blank: np.ndarray
    is_outside: np.ndarray
    is_unnamed: np.ndarray
    doubts: np.ndarray
    """How far the log-odds could be wrong for each value that was not taken as it stood."""
    is_mute: np.ndarray
    """Whether too little is known of each sample."""


@dataclass(frozen=True)
class ClinicalModel:
    coding: Coding
    intercept: float
    slopes: np.ndarray
    """A coefficient for each of the coding's columns; zero where selection dropped it."""
    is_kept: np.ndarray
    """Whether selection kept each predictor."""
    penalty: float
    variant: str
    """Which model this is: `full` or `selected`."""
    moments: Moments | None = None
    """Those of the kept columns. A model of format 1 has none, and uses the coding's `fills`."""

    def risks(self, values: Values) -> np.ndarray:
        """Each sample's risk, or NaN for a no-call."""
        return self.score(values).risks

    def score(self, values: Values) -> Scored:
        coding = self.coding
        clamped = values.numbers.clip(*coding.ranges.T)
        is_outside = (np.abs(values.numbers - clamped) > 0) & self.is_kept
        is_blank, is_unnamed = values.is_unknown & self.is_kept, coding.is_unnamed(values)
        # Format 1 has exact extremes, which sound values pass, and must keep its risks for them.
        effects = self._effects(coding.matrix(values, clamped if self.moments else None))

        doubts = np.zeros(effects.shape)
        for place in np.flatnonzero(is_outside.any(axis=0)).tolist():
            rows = is_outside[:, place]
            doubts[rows, place] = self._moves(place, values.numbers[rows, place])
        if is_unnamed.any():
            lowest, highest = self.effect_ranges.T
            furthest = np.maximum(highest - effects, effects - lowest)
            doubts = np.where(is_unnamed, np.where(self.needs_its_level, np.inf, furthest), doubts)
        if not self.moments:
            doubts = np.where(is_blank, self.spans / 2, doubts)

        is_mute = self._is_mute(self.is_kept & ~is_blank & ~is_unnamed)
        is_called = ~is_mute & (doubts.sum(axis=1) <= MOST_DOUBT)
        risks = np.where(is_called, expit(self.intercept + effects.sum(axis=1)), np.nan)
        return Scored(risks, effects, is_blank, is_outside, is_unnamed, doubts, is_mute)

    def _effects(self, x: np.ndarray) -> np.ndarray:
        coding = self.coding
        is_used = self.is_kept[coding.owners]
        x = x[:, is_used]
        if self.moments:
            x = self.moments.completed(x)
        else:
            x = np.where(np.isnan(x), coding.filled_row[is_used], x)
        effects = np.zeros((len(x), len(self.is_kept)))
        for owner, slope, column in zip(
            coding.owners[is_used], self.slopes[is_used], x.T, strict=True
        ):
            effects[:, owner] += slope * column
        return effects

    def _moves(self, predictor: int, numbers: np.ndarray) -> np.ndarray:
        """Return how far clamping these numbers moves the log-odds.

        A curve may be flat at its end by chance, so its mean steepness counts too.
        """
        ends = self.coding.ranges[predictor]
        clamped = numbers.clip(*ends)
        along = self.effect_of(predictor, numbers) - self.effect_of(predictor, clamped)
        straight = self.spans[predictor] * (numbers - clamped) / np.ptp(ends)
        return np.nan_to_num(np.maximum(np.abs(along), np.abs(straight)), nan=np.inf)

    def _is_mute(self, is_known: np.ndarray) -> np.ndarray:
        are_few = is_known.sum(axis=1) < LEAST_SHARE_KNOWN * self.is_kept.sum()
        if not are_few.any():
            return are_few
        return are_few & (is_known @ self.spans <= LEAST_SHARE_OF_POINTS * self.spans.sum())

    @cached_property
    def needs_its_level(self) -> np.ndarray:
        """Whether any level that a predictor does not name is a no-call, however weak it seems."""
        is_cytology = np.isin(self.coding.kinds, list(CYTOLOGY_SCALES))
        return is_cytology | (self.moments is None)

    def effect_of(self, predictor: int, numbers: np.ndarray) -> np.ndarray:
        slopes = self.slopes[self.coding.owners == predictor]
        return (self.coding.curve(predictor).basis(numbers) * slopes).sum(axis=1)

    def level_effects(self, predictor: int) -> np.ndarray:
        return np.append(0, self.slopes[self.coding.owners == predictor])

    @cached_property
    def effect_ranges(self) -> np.ndarray:
        """Each predictor's least and greatest effect, over its levels or its training range."""
        coding, ranges = self.coding, np.zeros((len(self.is_kept), 2))
        for place in np.flatnonzero(self.is_kept).tolist():
            if coding.kinds[place] == NUMBER:
                curve, ends = coding.curve(place), coding.ranges[place]
                effects = self.effect_of(place, curve.grid(*ends) if len(curve.knots) else ends)
            else:
                effects = self.level_effects(place)
            ranges[place] = effects.min(), effects.max()
        return ranges

    @cached_property
    def spans(self) -> np.ndarray:
        return np.ptp(self.effect_ranges, axis=1)

    def features(self, values: Values) -> list[dict[str, float | str]]:
        """Return each sample's known values of the model's predictors, by name."""
        found: list[dict[str, float | str]] = [{} for _ in values.numbers]
        is_known = ~values.is_unknown
        for place in np.flatnonzero(self.is_kept).tolist():
            name, rows = str(self.coding.predictors[place]), np.flatnonzero(is_known[:, place])
            column = values.numbers if self.coding.kinds[place] == NUMBER else values.keys
            for row, value in zip(rows.tolist(), column[rows, place].tolist(), strict=True):
                found[row][name] = value
        return found
