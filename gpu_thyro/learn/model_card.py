"""What a shared model says of its own validation and of its training classes.

Counts are to the nearest five and figures to two decimals, and nothing is kept of a group of fewer
than five patients.
"""

import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel

from gpu_thyro.stats.contrasts import Contrast
from gpu_thyro.stats.disclosure import LEAST_PATIENTS, coarse_count

Interval = tuple[float, float, float]
"""An estimate, and the limits of its 95% CI."""

SETS = ("cv", "validation", "across_sites")


class Accuracy(BaseModel):
    """One set's held-out result."""

    negatives: int
    positives: int
    auc: Interval | None = None
    sensitivity: Interval | None = None
    specificity: Interval | None = None
    beats_chance: bool
    is_small: bool
    """Whether a class had too few nodules for the result to be judged."""
    within: list[str] = []
    """The batches that the diagnosis followed, within which the AUC was therefore taken."""
    indeterminate: "Accuracy | None" = None
    """The same among those with indeterminate cytology, if that is not all of them."""

    @classmethod
    def of(cls, entry: dict[str, Any] | None) -> Self | None:
        """Summarise a set's entry of `metrics.json`, unless it has too few patients to share."""
        # Imported here, because `check` needs this module and not SciPy's optimisers.
        from gpu_thyro.stats.diagnostics import FEWEST_TO_JUDGE, class_sizes, is_better_than_chance

        if not entry or entry["patients"] < LEAST_PATIENTS:
            return None
        (negatives, positives), grey = class_sizes(entry), entry.get("indeterminate")
        return cls(
            negatives=coarse_count(negatives),
            positives=coarse_count(positives),
            auc=_interval(entry["auc"]),
            sensitivity=_interval(entry["sensitivity"]),
            specificity=_interval(entry["specificity"]),
            beats_chance=is_better_than_chance(entry),
            is_small=min(negatives, positives) < FEWEST_TO_JUDGE,
            within=entry.get("pairs_within", []),
            indeterminate=cls.of(grey) if grey and grey["n"] < entry["n"] else None,
        )


class ModelCard(BaseModel):
    accuracy: dict[str, Accuracy]
    """By the name of the set. It is empty for a model that was never judged."""
    risks: Contrast | None = None
    """The training classes' cross-validated risks."""
    features: dict[str, Contrast] = {}

    @property
    def deciding_set(self) -> str | None:
        """The set that says whether the model works: the folds, or a larger validation split.

        A small split often cannot tell a good model from chance. So it overrules the folds only if
        the model failed there, and its interval also lies wholly below theirs.
        """
        folds, split = self.accuracy.get("cv"), self.accuracy.get("validation")
        if not folds or not split:
            return "cv" if folds else "validation" if split else None
        is_worse = split.auc and folds.auc and split.auc[2] < folds.auc[1]
        is_larger = min(split.negatives, split.positives) > min(folds.negatives, folds.positives)
        return "validation" if is_larger or (is_worse and not split.beats_chance) else "cv"

    @property
    def is_at_chance(self) -> bool:
        return (name := self.deciding_set) is not None and not self.accuracy[name].beats_chance


def accuracy_by_set(metrics: Mapping[str, Any]) -> dict[str, Accuracy]:
    return {name: found for name in SETS if (found := Accuracy.of(metrics.get(name)))}


def _interval(value: Mapping[str, float]) -> Interval | None:
    estimate, lower, upper = (round(value[key], 2) for key in ("estimate", "lower", "upper"))
    return None if math.isnan(estimate + lower + upper) else (estimate, lower, upper)
