"""From a table of scores to `predictions.csv` and `metrics.json`, for a modality or for fusion."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gpu_thyro.learn.fold_plan import FoldPlan
from gpu_thyro.modality.panels import SET_TITLES
from gpu_thyro.stats.comparators import against_comparator
from gpu_thyro.stats.confounding import Confounding, Grouping, find_confounding
from gpu_thyro.stats.curves import decision_curve
from gpu_thyro.stats.diagnostics import diagnostic_accuracy
from gpu_thyro.stats.roc import Ranking, auc_interval
from gpu_thyro.stats.stability import stability_by_sample
from gpu_thyro.study.grades import CYTOLOGY, TIRADS, cytology_grades, stated_tirads
from gpu_thyro.workflow.fold_scores import HELD_OUT, OTHER_SITES, REFIT, with_samples
from gpu_thyro.workflow.stages.extract import Extracted
from gpu_thyro.workflow.stages.plan import Part, Plan


@dataclass(frozen=True)
class Judged:
    predictions: pd.DataFrame
    held_out: pd.DataFrame
    """The held-out risks that the sets' metrics come from, as in `stats.diagnostics`."""
    stability: pd.DataFrame
    metrics: dict[str, Any]
    confounded: Mapping[str, frozenset[str]]
    """For each set, the `Confounding.divisions` within which its nodules were compared."""


@dataclass(frozen=True)
class Judge:
    """What all of a study's tests are judged by."""

    plan: Plan
    folds: FoldPlan
    comparators: Mapping[str, pd.Series]
    _tested: dict[Hashable, Confounding] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, folds: FoldPlan, extracts: Sequence[Extracted]) -> "Judge":
        grades = {CYTOLOGY: cytology_grades(plan.cytology)}
        for extracted in extracts:
            grades |= extracted.part.modality.comparators(extracted.data.names, extracted.detail)
        # The radiologist's own level comes before one that is worked out from the findings.
        if len(stated := stated_tirads(plan.cohort)):
            grades[TIRADS] = stated
        return cls(plan, folds, grades)

    def groupings(self, parts: Iterable[Part]) -> list[Grouping]:
        """The cohort's sites, batches and dates, and these modalities' own batches."""
        found = [Grouping(name, self.plan.samples[name]) for name in ("site", "batch", "date")]
        for part in parts:
            for kind, levels in part.batches.items():
                found.append(Grouping(f"{part.modality.title} {kind}", pd.Series(levels)))
        return found

    def confounding(
        self, members: pd.DataFrame, groupings: Sequence[Grouping], known: Collection[str] = ()
    ) -> Confounding:
        """It is remembered, since the shufflings are slow and tests often share their samples."""
        key = frozenset(members.index), tuple(each.name for each in groupings), frozenset(known)
        if key not in self._tested:
            self._tested[key] = find_confounding(members, groupings, known)
        return self._tested[key]

    def judge(
        self,
        scores: pd.DataFrame,
        risks: pd.DataFrame,
        threshold: float,
        groupings: Sequence[Grouping],
        tests: Collection[Judged] = (),
    ) -> Judged:
        """`risks` has the `probability`, `reason` and `threshold` of each sample with the test.

        The other `threshold` is the locked model's. What confounded any of the `tests` that
        these risks were made from is allowed for, in that set and in the later ones.
        """
        classes, samples = self.plan.require_classes(), self.plan.samples.join(risks, how="inner")
        predictions = samples.assign(
            label=samples["outcome"].map({0: classes.negative, 1: classes.positive}).fillna(""),
            call=classes.calls(samples["probability"].to_numpy(), samples["threshold"].to_numpy()),
        ).reset_index()
        is_judged = samples["outcome"].notna() & ~samples["patient"].isin(self.plan.known_patients)
        labelled = samples[is_judged].astype({"outcome": int}).sort_index()
        stability = self._stability(scores)

        metrics: dict[str, Any] = {
            "positive": classes.positive,
            "negative": classes.negative,
            "threshold": threshold,
        }
        labelled["batch"] = 0
        confounded, known = dict[str, frozenset[str]](), set[str]()
        for name in SET_TITLES:
            if len(members := labelled[labelled["set"] == name]):
                known.update(*(test.confounded.get(name, ()) for test in tests))
                confounding = self.confounding(members, groupings, known)
                labelled.loc[members.index, "batch"] = confounding.batches
                rows = self._rows(scores, HELD_OUT, labelled.loc[members.index])
                metrics[name] = self._entry(rows) | _confounding(rows, confounding)
                metrics[name]["stability"] = _summary(
                    stability[stability.index.isin(members.index)]
                )
                confounded[name] = confounding.divisions
                known |= confounding.divisions
        held_out = self._rows(scores, HELD_OUT, labelled)
        metrics |= self._by_site(scores, labelled)
        columns = [
            "sample",
            "patient",
            "set",
            "label",
            "probability",
            "call",
            "reason",
            "threshold",
        ]
        return Judged(predictions[columns], held_out, stability, metrics, confounded)

    def _rows(self, scores: pd.DataFrame, role: str, samples: pd.DataFrame) -> pd.DataFrame:
        """These samples' scores in one role. A sample with none has one row, as a no-call."""
        scores = scores[scores["role"] == role].drop(columns="role")
        scores.index = self.folds.samples.index[scores.pop("row")]
        columns = ["patient", "outcome", "set", "site", "batch", "is_indeterminate"]
        return samples[columns].join(scores).reset_index()

    def _accuracy(self, rows: pd.DataFrame) -> dict[str, Any]:
        return diagnostic_accuracy(rows, self.plan.study.validation.prevalence)

    def _entry(self, rows: pd.DataFrame) -> dict[str, Any]:
        """A set's usual entry of `metrics.json`."""
        called, indeterminate = rows.dropna(subset="probability"), rows[rows["is_indeterminate"]]
        compared = {
            name: against_comparator(rows, grades) for name, grades in self.comparators.items()
        }
        return self._accuracy(rows) | {
            "indeterminate": self._accuracy(indeterminate) if len(indeterminate) else None,
            "subgroups": {
                column: {
                    level: self._accuracy(members)
                    for level, names in levels.items()
                    if len(members := rows[rows["sample"].isin(names)])
                }
                for column, levels in self.plan.subgroups.items()
            },
            "decision_curve": decision_curve(called) if len(called) else None,
            "comparators": {name: entry for name, entry in compared.items() if entry},
        }

    def _by_site(self, scores: pd.DataFrame, labelled: pd.DataFrame) -> dict[str, Any]:
        """Each site's result from models that never saw it: the locked one, where none trained."""
        if not labelled["site"].astype(bool).any():
            return {}
        samples = self.folds.samples
        trained = samples.loc[samples["set"] == "cv", "site"]
        left_out = labelled[
            (labelled["set"] == "cv") & labelled["site"].isin(self.folds.without_site)
        ]
        unseen = labelled[(labelled["set"] != "cv") & ~labelled["site"].isin(["", *trained])]
        in_turn = self._rows(scores, OTHER_SITES, left_out)
        rows = pd.concat([in_turn, self._rows(scores, HELD_OUT, unseen)], ignore_index=True)
        entries = {
            site: self._entry(members) | {"set": members["set"].iloc[0]}
            for site, members in rows.groupby("site")
        }
        metrics: dict[str, Any] = {"by_site": entries} if entries else {}
        if in_turn["site"].nunique() > 1:
            metrics["across_sites"] = self._accuracy(in_turn)
        return metrics

    def _stability(self, scores: pd.DataFrame) -> pd.DataFrame:
        if not self.folds.count:
            # One model scored each sample, so there are no refits to compare.
            return pd.DataFrame()
        refits = [with_samples(scores, self.folds, role) for role in (HELD_OUT, REFIT)]
        return stability_by_sample(pd.concat(refits, ignore_index=True))


def _confounding(rows: pd.DataFrame, confounding: Confounding) -> dict[str, Any]:
    def area(batches: pd.Series | int) -> Any:
        return auc_interval(*Ranking.of(rows.assign(batch=batches)))

    tests = {
        found.name: {
            "levels": int(found.levels.max()) + 1,
            "p_value": found.p_value,
            "follows_label": found.follows_label,
            "auc_within": area(rows["sample"].map(found.levels)),
        }
        for found in confounding.associations
    }
    return {"batches": tests, "pairs_within": confounding.names, "auc_across_batches": area(0)}


def _summary(stability: pd.DataFrame) -> dict[str, float] | None:
    if stability.empty:
        return None
    return {"n": len(stability), **stability[["mean_difference", "calls_differ"]].mean().to_dict()}
