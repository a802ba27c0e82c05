"""The nomogram's points: each predictor's lowest contribution is 0, and the widest spans 100."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logit

from gpu_thyro.clinical.coding import Values
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.study.cells import NUMBER

RISKS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_POINTS_PER_TICK = 9


def round_ticks(
    start: float, end: float, most_gaps: int, steps: Sequence[int] = (1, 2, 5)
) -> np.ndarray:
    """Return evenly spaced round numbers that span a range, as for an axis."""
    from matplotlib.ticker import MaxNLocator

    return np.asarray(MaxNLocator(most_gaps, steps=[*steps, 10]).tick_values(start, end))


@dataclass(frozen=True)
class Points:
    model: ClinicalModel
    lowest: np.ndarray
    """Each predictor's least effect, in log-odds, over its levels or its training range."""
    spans: np.ndarray
    per_log_odds: float

    @classmethod
    def of(cls, model: ClinicalModel) -> Self:
        lowest, spans = model.effect_ranges[:, 0], model.spans
        return cls(model, lowest=lowest, spans=spans, per_log_odds=100 / (spans.max() or 1))

    @property
    def log_odds_at_zero(self) -> float:
        return float(self.model.intercept + self.lowest.sum())

    @property
    def most(self) -> float:
        return float(self.spans.sum() * self.per_log_odds)

    @property
    def order(self) -> list[int]:
        """The indices of the model's predictors, with the widest span of points first."""
        by_span = np.argsort(-self.spans, kind="stable")
        return by_span[self.model.is_kept[by_span]].tolist()

    def total_for(self, risks: np.ndarray) -> np.ndarray:
        return (logit(risks) - self.log_odds_at_zero) * self.per_log_odds

    def of_samples(self, values: Values) -> np.ndarray:
        return self.of_effects(self.model.score(values).effects)

    def of_effects(self, effects: np.ndarray) -> np.ndarray:
        return (effects - self.lowest) * self.per_log_odds

    def of_numbers(self, predictor: int, numbers: np.ndarray) -> np.ndarray:
        effects = self.model.effect_of(predictor, numbers)
        return (effects - self.lowest[predictor]) * self.per_log_odds

    def title(self, predictor: int) -> str:
        name, unit = self.model.coding.predictors[predictor], self.model.coding.units[predictor]
        return f"{name} ({unit})" if unit else str(name)

    def ticks(self, predictor: int) -> dict[str, float]:
        """Map tick labels to points: a category's levels, or round numbers across a range."""
        return {name: at for scale in self.scales(predictor) for name, at in scale.items()}

    def scales(self, predictor: int) -> list[dict[str, float]]:
        """Return the ticks of each line that a predictor needs: one between each two turns."""
        coding = self.model.coding
        if coding.kinds[predictor] != NUMBER:
            effects = self.model.level_effects(predictor)
            points = (effects - self.lowest[predictor]) * self.per_log_odds
            names = coding.level_names[coding.levels_of(predictor)]
            return [dict(zip(names.tolist(), points.tolist(), strict=True))]
        lowest, highest = coding.ranges[predictor]
        extra = max(0, int(np.log10(max(abs(lowest), abs(highest)) / (highest - lowest))))
        grid = coding.curve(predictor).grid(lowest, highest)
        rises = np.diff(self.of_numbers(predictor, grid)) > 0
        has_turns = len(coding.curve(predictor).knots) > 0
        turns = grid[1:-1][(rises[1:] != rises[:-1]) & has_turns]
        ends = np.unique([lowest, *(float(f"{turn:.{3 + extra}g}") for turn in turns), highest])
        scales = []
        for start, end in pairwise(ends.clip(lowest, highest)):
            numbers = self._round_numbers(predictor, start, end)
            names = [f"{float(f'{number:.{4 + extra}g}'):.12g}" for number in numbers]
            points = self.of_numbers(predictor, numbers).tolist()
            scales.append(dict(zip(names, points, strict=True)))
        return scales

    def _round_numbers(self, predictor: int, start: float, end: float) -> np.ndarray:
        """Return both ends, and between them the roundest numbers whose ticks have room."""
        curve, ends = self.model.coding.curve(predictor), np.array([start, end])
        if not curve.is_logged and not len(curve.knots):
            bins = max(1, round(self.spans[predictor] * self.per_log_odds / _POINTS_PER_TICK))
            rounded = round_ticks(start, end, bins)
            clear = 0.6 * (end - start) / bins
            return np.r_[start, rounded[(rounded > start + clear) & (rounded < end - clear)], end]
        offered = [round_ticks(start, end, bins, steps=(1, 5)) for bins in (3, 10, 30)]
        if curve.is_logged:
            powers = 10.0 ** np.arange(np.floor(np.log10(start)), np.log10(end))
            offered = [powers, 5 * powers, 2 * powers, *offered]
        taken = dict(zip(ends.tolist(), self.of_numbers(predictor, ends), strict=True))
        numbers = np.concatenate(offered)
        numbers = numbers[(numbers > start) & (numbers < end)]
        for number, at in zip(numbers.tolist(), self.of_numbers(predictor, numbers), strict=True):
            if all(abs(at - other) >= 0.6 * _POINTS_PER_TICK for other in taken.values()):
                taken[number] = at
        return np.sort(list(taken))

    def table(self) -> pd.DataFrame:
        rows = [
            (self.title(place), *tick) for place in self.order for tick in self.ticks(place).items()
        ]
        return pd.DataFrame(rows, columns=["predictor", "value", "points"])

    def risk_axis(self) -> pd.DataFrame:
        axis = pd.DataFrame({"risk": RISKS, "total_points": self.total_for(np.array(RISKS))})
        return axis[axis["total_points"].between(0, self.most)]
