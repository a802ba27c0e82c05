"""The files in `fusion/`, and fusion's part of the report."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpu_thyro.errors import counted
from gpu_thyro.fusion import FUSION, comparisons
from gpu_thyro.fusion.model import FusionModel
from gpu_thyro.fusion.savings import savings, savings_panels
from gpu_thyro.modality.grey_zone import grey_zone_outputs
from gpu_thyro.modality.panels import (
    NEUTRAL_COLOUR,
    SET_TITLES,
    Chart,
    Evidence,
    Listing,
    Method,
    Output,
    as_headings,
    interval,
    new_figure,
    open_frame,
    p_value,
)
from gpu_thyro.modality.results import CsvFile
from gpu_thyro.stats.diagnostics import AT_CHANCE, is_better_than_chance
from gpu_thyro.study.cytology_categories import INDETERMINATE, grey_zone_in_words
from gpu_thyro.study.labels import Classes
from gpu_thyro.study.settings import RiskBands

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FEWEST_IN_COMMON = 30
_METHOD = (
    "The modalities were stacked by logistic regression on their inner out-of-fold log-odds, with "
    "non-negative weights and a ridge toward one. Each set of available tests had a stack of its "
    "own, fitted to the nodules that had at least those tests. Stacking was repeated inside the "
    "same outer folds. A test's added value was judged by a one-sided likelihood-ratio test of its "
    "held-out log-odds, given the fused log-odds without it, at the 2.5% level."
)


@dataclass(frozen=True)
class Fused:
    """The fused risks, beside each modality's."""

    locked: FusionModel
    stacks: Mapping[str, FusionModel]
    """Every fold's, the locked one among them."""
    titles: Mapping[str, str]
    predictions: Mapping[str, pd.DataFrame]
    """Fusion's and each modality's, indexed by sample."""
    metrics: Mapping[str, Mapping[str, Any]]
    held_out: pd.DataFrame
    """As in `comparisons`."""
    contributions: pd.DataFrame
    """Each sample's `baseline` log-odds, and what each modality adds to them."""
    cytology: Mapping[str, str]
    """Each sample's cytology category, where it is known."""
    own_bands: Mapping[str, RiskBands]
    """The risk groups of those modalities that report their own."""

    @property
    def names(self) -> list[str]:
        return self.locked.modalities.tolist()

    @property
    def cohort(self) -> pd.DataFrame:
        """The `set` and `outcome` of each sample that may be judged."""
        return self.held_out.drop_duplicates("sample").set_index("sample")[["set", "outcome"]]


def outputs(fused: Fused, bands: RiskBands, classes: Classes) -> Iterator[Output]:
    predictions = fused.predictions[FUSION]
    risks = {name: table["probability"] for name, table in fused.predictions.items()}
    features = pd.DataFrame(risks).reindex(predictions.index).drop(columns=FUSION)
    yield CsvFile("features.csv", features.reset_index())
    yield CsvFile("contributions.csv", fused.contributions.reset_index())
    if len(fused.held_out):
        yield from _comparisons(fused, bands)
    called = predictions.dropna(subset="probability").rename(columns={"probability": "risk"})
    called = called[["risk", "patient", "set"]].join(fused.cohort["outcome"])
    yield from grey_zone_outputs(called, fused.metrics[FUSION], fused.cytology, bands, classes)
    yield _weights(fused)
    yield _evidence(fused)
    yield Method(_METHOD)


def _weights(fused: Fused) -> Listing:
    count = len(fused.names)
    weights, _ = fused.locked.stacks_for(np.r_[np.ones((1, count)), np.eye(count)].astype(bool))
    table = {
        "Test": [fused.titles[name] for name in fused.names],
        "With every other test": weights[0].round(2),
        "Alone": weights[1:].diagonal().round(2),
    }
    caption = "A weight of 1 takes a test at its word. With less, it is weak or overlaps others."
    return Listing("The locked model's weights", caption, pd.DataFrame(table))


def _comparisons(fused: Fused, bands: RiskBands) -> Iterator[Output]:
    names, cohort = [name for name in fused.names if name in fused.predictions], fused.cohort
    if fused.cytology:
        cohort = cohort[cohort.index.map(fused.cytology).isin(INDETERMINATE)]
    pairs = comparisons.head_to_head(fused.held_out, names)
    added = comparisons.added_value(fused.held_out, names)
    # A test may not count as low here what its own part of the report calls indeterminate.
    strictest = dict.fromkeys(fused.predictions, bands) | {
        name: bands.or_stricter(stated) for name, stated in fused.own_bands.items()
    }
    decisions = comparisons.decisions(cohort, fused.predictions, fused.metrics, strictest)
    tables = {"head_to_head": pairs, "added_value": added, "decisions": decisions}
    yield from (CsvFile(f"{name}.csv", table) for name, table in tables.items() if len(table))
    yield from _worth(fused, names, added)
    yield from _added_value(fused, added.dropna(subset="difference"))
    yield from _decisions(fused, decisions, bands)
    yield from _savings(fused, names)
    yield from _head_to_head(fused, pairs.dropna(subset="difference"))


def _savings(fused: Fused, names: list[str]) -> Iterator[Output]:
    """Nothing is claimed of a set in which fusion cannot be told from chance."""
    metrics = fused.metrics[FUSION]
    if len(names) < 2 or fused.locked.summary is None or metrics.get(AT_CHANCE):
        return
    had = {name: fused.predictions[name].index for name in names}
    tables = {
        name: savings(fused.held_out[fused.held_out["set"] == name], fused.stacks, had)
        for name in SET_TITLES
        if name in metrics and is_better_than_chance(metrics[name])
    }
    if tables:
        table = pd.concat(tables, names=["set", None]).reset_index("set").reset_index(drop=True)
        yield CsvFile("testing_in_order.csv", table)
        yield from savings_panels(table, fused.titles)


def _worth(fused: Fused, names: list[str], added: pd.DataFrame) -> list[Output]:
    """Chart each test's worth, in cross-validation if possible to spare the validation split."""
    name = next(name for name in SET_TITLES if (fused.held_out["set"] == name).any())
    count, areas = comparisons.on_common_nodules(fused.held_out.query("set == @name"), names)
    if areas["estimate"].isna().all():
        return []
    too_few = ", which is too few to judge" if count < _FEWEST_IN_COMMON else ""
    caption = (
        f"{SET_TITLES[name]}, with 95% CIs. Left: the {counted(count, 'nodule')} with a "
        f"call from every test{too_few}."
    )
    added = added[added["set"] == name].dropna(subset="difference").set_index("modality")
    if len(added):
        caption += " Right: how much AUC fusion loses without a test, where it was done."
    draw = partial(_forests, areas, added, fused.titles)
    return [Chart("tests", "Which tests are worth doing", caption, draw)]


def _added_value(fused: Fused, added: pd.DataFrame) -> list[Output]:
    verdicts = added["adds_value"].map({True: "yes", False: "not shown"})
    shown = {
        "Set": added["set"].map(SET_TITLES),
        "Test": added["modality"].map(fused.titles),
        "Nodules": added["nodules"],
        "AUC with it": _areas(added["auc_with"]),
        "AUC without": _areas(added["auc_without"]),
        "Difference (95% CI)": _differences(added),
        "One-sided p": added["p_value"].map(p_value),
        "Adds value": verdicts.mask(added["z"].isna(), "too few patients"),
    }
    caption = (
        "The likelihood-ratio test asks whether a test's risk tells anything that the other tests "
        "do not, and needs p < 0.025. It has more power than the CI of the difference, which may "
        "still hold zero."
    )
    return [Listing("Added value", caption, pd.DataFrame(shown))] if len(added) else []


def _decisions(fused: Fused, table: pd.DataFrame, bands: RiskBands) -> list[Output]:
    if table.empty or not table["beats_chance"].any():
        return []
    grey_zone = grey_zone_in_words(fused.cytology.values())
    whose = f"labelled {grey_zone} nodule" if fused.cytology else "labelled nodule"
    caption = (
        f"If every {whose} would otherwise have surgery, and those at low risk "
        f"({100 * bands.low_risk:g}% or less, and under the threshold) did not. A nodule leaves "
        "the grey zone when its risk is low or high. Nothing is claimed for a test that cannot be "
        "told from chance among them, or in its own validation. Each test is counted on the "
        "nodules that it called, so compare shares, not counts."
    )
    shown = table.replace({"set": SET_TITLES, "modality": dict(fused.titles)}).astype(object)
    claims = ["leave_grey_zone", "surgeries_avoided", "cancers_missed"]
    shown.loc[~table["beats_chance"], claims] = "not claimed"
    shown = as_headings(shown.drop(columns="beats_chance").rename(columns={"modality": "test"}))
    return [Listing("Surgeries avoided, and cancers missed", caption, shown)]


def _head_to_head(fused: Fused, pairs: pd.DataFrame) -> list[Output]:
    shown = {
        "Set": pairs["set"].map(SET_TITLES),
        "First": pairs["first"].map(fused.titles),
        "Second": pairs["second"].map(fused.titles),
        "Nodules": pairs["nodules"],
        "First's AUC": _areas(pairs["first_auc"]),
        "Second's AUC": _areas(pairs["second_auc"]),
        "Difference (95% CI)": _differences(pairs),
        "p": pairs["p_value"].map(p_value),
    }
    caption = (
        "Paired tests, on the nodules that both called. The p-values are not corrected for their "
        "number."
    )
    return [Listing("Head to head", caption, pd.DataFrame(shown))] if len(pairs) else []


def _areas(areas: pd.Series) -> pd.Series:
    return areas.map("{:.2f}".format)


def _differences(table: pd.DataFrame) -> list[str]:
    return list(map(interval, table.rename(columns={"difference": "estimate"}).to_dict("records")))


def _forests(areas: pd.DataFrame, added: pd.DataFrame, titles: Mapping[str, str]) -> "Figure":
    figure, rows = new_figure(9, 0.9 + 0.36 * len(areas)), np.arange(len(areas))
    panes = figure.subplots(1, 2 if len(added) else 1, sharey=True, squeeze=False)[0]

    def draw(axes: "Axes", table: pd.DataFrame, middle: str, nothing: float) -> None:
        axes.axvline(nothing, color=NEUTRAL_COLOUR, linewidth=0.6, linestyle=":")
        axes.hlines(rows, table["lower"], table["upper"], color="black", linewidth=1)
        axes.plot(table[middle], rows, "s", color="black", markersize=5)

    draw(panes[0], areas, "estimate", 0.5)
    panes[0].set_yticks(rows, areas.index.map(titles))
    panes[0].set(xlabel="AUC on the same nodules", ylim=(len(rows) - 0.5, -0.5), xlim=(None, 1))
    for axes in panes[1:]:
        draw(axes, added.reindex(areas.index), "difference", 0)
        axes.set_xlabel("AUC added to the other tests")
    open_frame(*panes)
    return figure


def _evidence(fused: Fused) -> Evidence:
    terms = [
        [
            f"{_in_full(f'{factor:.2g}')} ({fused.titles[name]})" if factor > 0 else ""
            for factor in np.exp(fused.contributions[name]).tolist()
        ]
        for name in fused.names
    ]
    lines = (", ".join(filter(None, parts)) for parts in zip(*terms, strict=True))
    by_sample = zip(fused.contributions.index.tolist(), lines, strict=True)
    return Evidence({sample: f"Odds multiplied by {line}" for sample, line in by_sample if line})


@cache
def _in_full(number: str) -> str:
    """Write a number such as `1.2e+03` as `1,200`."""
    return f"{float(number):,g}"
