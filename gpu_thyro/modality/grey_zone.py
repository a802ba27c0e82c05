"""Low, indeterminate and high risk groups, and how far they shrink cytology's grey zone."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpu_thyro.modality.panels import (
    NEGATIVE_COLOUR,
    POSITIVE_COLOUR,
    SET_TITLES,
    Chart,
    Listing,
    Output,
    class_name,
    interval,
    literal,
    new_figure,
)
from gpu_thyro.modality.percentages import threshold_percent
from gpu_thyro.modality.results import CsvFile
from gpu_thyro.stats.diagnostics import AT_CHANCE, is_better_than_chance, is_fit_for_the_grey_zone
from gpu_thyro.stats.intervals import effective_trials, ratio_of_proportions
from gpu_thyro.study.cytology_categories import (
    CATEGORIES,
    INDETERMINATE,
    grey_zone_in_words,
    scales_of,
)
from gpu_thyro.study.labels import Classes
from gpu_thyro.study.settings import RiskBands

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

GROUP_COLOURS = {"low": "#009E73", "indeterminate": "#E6B800", "high": "#882255"}
LOW, GREY, HIGH = GROUP_COLOURS

_GROUP_OF_VERDICT = {"benign": LOW, "indeterminate": GREY, "suspicious": HIGH, "malignant": HIGH}
_GROUP_OF = {name: _GROUP_OF_VERDICT.get(kind.verdict, "") for name, kind in CATEGORIES.items()}
_UNLABELLED, _UNLABELLED_COLOUR = 2, "#999999"
_STRATA = ["cytology", "group", "outcome"]
_BAR_WIDTH, _GAPS = 0.04, 0.22


def risk_groups(risks: np.ndarray, bands: RiskBands) -> np.ndarray:
    return np.where(risks <= bands.low_risk, LOW, np.where(risks > bands.high_risk, HIGH, GREY))


def groups_against_calls(bands: RiskBands, threshold: float, classes: Classes) -> str:
    """Explain how a risk's group and its call can disagree, or say nothing if they cannot."""
    if bands.low_risk < threshold <= bands.high_risk:
        return ""
    group, call = (
        (HIGH, classes.negative) if threshold > bands.high_risk else (LOW, classes.positive)
    )
    return (
        f"The groups have fixed limits, and the threshold for a call is "
        f"{threshold_percent(threshold)}, so a nodule in the {group} group may still be called "
        f"{class_name(call)}."
    )


def group_table(risks: pd.DataFrame, bands: RiskBands) -> pd.DataFrame:
    """A group's likelihood ratio is its share of the positives over its share of the negatives."""
    groups, rows = risk_groups(risks["risk"].to_numpy(), bands), []
    positive, negative = risks["outcome"] == 1, risks["outcome"] == 0
    patients = risks["patient"].to_numpy(str)
    for name in GROUP_COLOURS:
        is_member = groups == name
        positives, negatives = int(positive[is_member].sum()), int(negative[is_member].sum())
        ratio = ratio_of_proportions(
            *_effective_counts(is_member[positive], patients[positive]),
            *_effective_counts(is_member[negative], patients[negative]),
        )
        rows.append((name, int(is_member.sum()), negatives, positives, *ratio.values()))
    columns = ["group", "nodules", "negative", "positive", "likelihood_ratio", "lower", "upper"]
    return pd.DataFrame(rows, columns=columns)


def _effective_counts(is_member: np.ndarray, patients: np.ndarray) -> tuple[float, float]:
    """The members and their total, shrunk as far as a patient's nodules resemble each other."""
    trials = effective_trials(is_member.astype(float), patients)
    return is_member.sum() * trials / max(len(is_member), 1), trials


def grey_zone_outputs(
    risks: pd.DataFrame,
    metrics: Mapping[str, Any],
    cytology: Mapping[str, str],
    bands: RiskBands,
    classes: Classes,
) -> Iterator[Output]:
    """`risks` is indexed by sample, with the columns `risk`, `patient`, `set` and `outcome`."""
    sets = {name: rows for name in SET_TITLES if len(rows := risks[risks["set"] == name])}
    if not sets:
        return
    tables = {name: group_table(rows, bands) for name, rows in sets.items()}
    table = pd.concat(tables, names=["set", None]).reset_index("set").reset_index(drop=True)
    yield CsvFile("risk_groups.csv", table)
    ratios = table.rename(columns={"likelihood_ratio": "estimate"}).to_dict("records")
    shown = table.iloc[:, :5].astype(object).assign(ratio=[*map(interval, ratios)])
    shown.loc[~table["set"].isin(list(metrics)), ["negative", "positive", "ratio"]] = ""
    shown.loc[(table["nodules"] == 0) | table["likelihood_ratio"].isna(), "ratio"] = ""
    shown["set"] = table["set"].map(SET_TITLES)
    shown.columns = [
        "Set",
        "Group",
        "Nodules",
        classes.negative,
        classes.positive,
        "Likelihood ratio (95% CI)",
    ]
    caption = (
        f"Low is a risk of {100 * bands.low_risk:g}% or less, and high is above "
        f"{100 * bands.high_risk:g}%. Each nodule counts once, by its risk in predictions.csv."
    )
    if remark := groups_against_calls(bands, metrics["threshold"], classes):
        caption += f" {remark}"
    if judged := [name for name in sets if name in metrics]:
        caption += " The 95% CIs are the log method's, allowing for patients with several nodules."
    if metrics.get(AT_CHANCE):
        caption += (
            " In its own validation the model could not be told from chance, so no nodule is "
            "claimed to have left the grey zone."
        )
    for name in () if metrics.get(AT_CHANCE) else judged:
        if not is_fit_for_the_grey_zone(metrics, name):
            among = " among indeterminate nodules" if is_better_than_chance(metrics[name]) else ""
            caption += (
                f" {SET_TITLES[name]}: the model cannot be told from chance{among}, so no "
                "nodule is claimed to have left the grey zone."
            )
    yield Listing("Risk groups", caption, shown, needs_a_cohort=True)
    for name in judged:
        flows = sets[name].assign(
            cytology=sets[name].index.map(cytology),
            group=risk_groups(sets[name]["risk"].to_numpy(), bands),
            outcome=sets[name]["outcome"].fillna(_UNLABELLED).astype(int),
        )
        if len(flows := flows.dropna(subset="cytology")) > 1:
            file = "alluvial" if name == judged[0] else f"alluvial_{name}"
            title = f"The grey zone: {SET_TITLES[name].lower()}"
            caption = _caption(flows, is_claimed=is_fit_for_the_grey_zone(metrics, name))
            draw = partial(_alluvial, flows[_STRATA].reset_index(drop=True), classes)
            yield Chart(file, title, caption, draw, formats=("pdf", "svg"))


def _caption(flows: pd.DataFrame, *, is_claimed: bool) -> str:
    before, after = flows["cytology"].isin(INDETERMINATE), flows["group"] == GREY
    start = (
        f"Of {len(flows):,} nodules, cytology leaves {before.sum():,} indeterminate "
        f"({grey_zone_in_words(flows['cytology'])})"
    )
    if not is_claimed:
        return f"{start}. The model's groups may be chance, and are no reason to act on a nodule."
    return (
        f"{start} and the model leaves {after.sum():,}: {(before & ~after).sum():,} leave the grey "
        f"zone, and {(after & ~before).sum():,} enter it."
    )


def _alluvial(flows: pd.DataFrame, classes: Classes) -> "Figure":
    from matplotlib.patches import Patch

    # The gap between two bars must hold a label, however many categories there are.
    figure = new_figure(7.5, max(4.8, 0.7 * flows["cytology"].nunique()))
    axes = figure.subplots()
    ordered = flows.assign(
        cytology=pd.Categorical(flows["cytology"], list(CATEGORIES)),
        group=pd.Categorical(flows["group"], list(GROUP_COLOURS)),
    )
    ribbons = ordered.groupby(_STRATA, observed=True).size().rename("size").reset_index()
    scales = ", ".join(scales_of(flows["cytology"]))
    title = f"Cytology ({scales})" if scales else "Cytology"
    starts = _column(axes, ribbons, "cytology", title, side=0)
    ends = _column(axes, ribbons, "group", "Risk group", side=1)
    across = np.linspace(0, 1, 60)
    easing = across**2 * (3 - 2 * across)
    colours = NEGATIVE_COLOUR, POSITIVE_COLOUR, _UNLABELLED_COLOUR
    for row, ribbon in ribbons.sort_values("size", ascending=False, kind="stable").iterrows():
        top, colour = starts[row] + (ends[row] - starts[row]) * easing, colours[ribbon["outcome"]]
        axes.fill_between(across, top, top + ribbon["size"], color=colour, alpha=0.5, linewidth=0)
    names = classes.negative, classes.positive, "no diagnosis"
    key = [
        Patch(color=colours[outcome], alpha=0.5, linewidth=0, label=f" {literal(names[outcome])}")
        for outcome in sorted(set(flows["outcome"]))
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False)
    axes.set(xlim=(-0.3, 1.36), ylim=(len(flows) * (1.02 + _GAPS), -0.09 * len(flows)))
    axes.set_axis_off()
    return figure


def _column(axes: "Axes", ribbons: pd.DataFrame, key: str, title: str, side: int) -> pd.Series:
    """Draw one side's bars, and say where each ribbon's upper edge meets them."""
    total, ordered = ribbons["size"].sum(), ribbons.sort_values(key, kind="stable")
    bars = ordered.groupby(key, observed=True)
    gap = _GAPS * total / max(bars.ngroups - 1, 1)
    tops = ordered["size"].cumsum() - ordered["size"] + gap * bars.ngroup()
    outward = 2 * side - 1
    for name, members in bars:
        top, size = tops[members.index[0]], members["size"].sum()
        colour = GROUP_COLOURS.get(_GROUP_OF.get(name, name), _UNLABELLED_COLOUR)
        axes.bar(side + outward * _BAR_WIDTH / 2, size, _BAR_WIDTH, top, color=colour)
        label = f"{name.capitalize() if side else name} ({size:,})"
        align = "left" if side else "right"
        axes.text(side + outward * 1.4 * _BAR_WIDTH, top + size / 2, label, ha=align, va="center")
    axes.text(side + outward * _BAR_WIDTH, -0.04 * total, title, ha="center", weight="bold")
    return tops
