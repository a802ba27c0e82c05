"""Whether a result holds within batches, at other sites, and when the model is fitted again."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpu_thyro.modality.panels import (
    NEUTRAL_COLOUR,
    SET_TITLES,
    Chart,
    Listing,
    interval,
    literal,
    new_figure,
    open_frame,
    p_value,
)
from gpu_thyro.report.roc import SET_STYLES
from gpu_thyro.report.section import Section
from gpu_thyro.report.wording import accuracy_cells, class_sizes, judged_sets
from gpu_thyro.stats.intervals import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCORED_BY = {"cv": "other sites'", "validation": "locked", "new": "locked"}
_MOST_DRAWN = 400


def batch_panels(metrics: dict[str, Any]) -> list[Chart | Listing]:
    rows = [
        {
            "Set": SET_TITLES[name],
            "By": by,
            "Groups": test["levels"],
            "p": p_value(test["p_value"]),
            "Diagnosis follows it": test["follows_label"],
            "AUC within groups (95% CI)": interval(test["auc_within"]),
            "AUC overall (95% CI)": interval(entry["auc_across_batches"]),
        }
        for name, entry in judged_sets(metrics).items()
        for by, test in entry["batches"].items()
    ]
    caption = (
        "Where cancers gather in some batches, a model can score by recognising the batch. Each p "
        "is from shuffling the diagnoses, and must be under 0.05 divided by the number of "
        "groupings tried. Dates are tried by period, month and day, and the strongest is shown."
    )
    return [Listing("Batches, sites and dates", caption, pd.DataFrame(rows))] if rows else []


def site_panels(metrics: dict[str, Any]) -> list[Chart | Listing]:
    if not (sites := metrics.get("by_site")):
        return []
    rows = [
        {
            "Site": site,
            "Model": _SCORED_BY[entry["set"]],
            **accuracy_cells(entry),
        }
        for site, entry in sites.items()
    ]
    caption = (
        "Each training site is scored by a model trained at the other training sites, and a site "
        "that was held out by the locked model."
        if "cv" in metrics
        else "The same calls, counted for each site."
    )
    table = Listing("Accuracy by site", caption, pd.DataFrame(rows))
    if len(sites) < 2:
        # A site that is the whole of its set would only repeat the set's accuracy.
        is_part = any(entry["n"] < metrics[entry["set"]]["n"] for entry in sites.values())
        return [table] if is_part else []
    lines = [(site, entry["set"], entry) for site, entry in sites.items()]
    if across := metrics.get("across_sites"):
        lines.append(("Training sites together", "cv", across))
    lines.sort(key=lambda line: line[1])
    forest = [(name, which, entry["auc"], class_sizes(entry)) for name, which, entry in lines]
    caption = "No site's nodules were scored by a model that was trained at that site."
    if "cv" not in metrics:
        caption = "The locked model's result at each site."
    return [Chart("sites", "AUC by site", caption, partial(_forest, forest)), table]


def _forest(lines: list[tuple[str, str, Estimate, tuple[int, int]]]) -> "Figure":
    figure = new_figure(8, 1.3 + 0.32 * len(lines))
    axes, rows = figure.subplots(), np.arange(len(lines))
    axes.axvline(0.5, color=NEUTRAL_COLOUR, linewidth=0.6, linestyle=":")
    labels = []
    for row, (name, which_set, area, (negatives, positives)) in enumerate(lines):
        colour, _ = SET_STYLES[which_set]
        axes.hlines(row, area["lower"], area["upper"], color=colour, linewidth=1)
        axes.plot(area["estimate"], row, "D" if name.endswith(" together") else "s", color=colour)
        held_out = ", held out" if which_set == "validation" else ""
        labels.append(f"{literal(name[:40])}{held_out} ({positives:,}/{negatives + positives:,})")
    axes.set_yticks(rows, labels)
    axes.set(xlabel="AUC", xlim=(None, 1), ylim=(len(lines) - 0.5, -0.5))
    figures = axes.secondary_yaxis("right")
    figures.set_ticks(rows, [interval(line[2]) for line in lines])
    figures.tick_params(length=0)
    for x, side, heading in (
        (-0.01, "right", "Site (cancers/nodules)"),
        (1.01, "left", "AUC (95% CI)"),
    ):
        axes.text(x, 1, heading, transform=axes.transAxes, ha=side, va="bottom", weight="bold")
    figures.spines["right"].set_visible(False)
    open_frame(axes)
    return figure


def stability_panels(section: Section) -> list[Chart | Listing]:
    rows = [
        {
            "Set": SET_TITLES[name],
            "Nodules": moves["n"],
            "Two risks differ by": f"{100 * moves['mean_difference']:.1f} percentage points",
            "Two calls differ for": f"{moves['calls_differ']:.1%} of nodules",
        }
        for name, entry in judged_sets(section.metrics).items()
        if (moves := entry["stability"])
    ]
    if not rows:
        return []
    caption = (
        "On average, between folds' models that never saw the patient. These share most of their "
        "training patients, so a model from another cohort would differ more. stability.csv has "
        "each nodule's range."
    )
    table = Listing("How much risks move between refits", caption, pd.DataFrame(rows))
    if not section.is_lead:
        return [table]
    ranges = section.predictions.join(section.stability, on="sample", how="inner")
    is_drawn = ranges["set"].isin(judged_sets(section.metrics))
    ranges = ranges[is_drawn & (ranges.groupby("set")["patient"].transform("nunique") > 1)]
    if ranges.empty:
        return [table]
    ranges = ranges.sort_values("probability")[["set", "probability", "lowest", "highest"]]
    draw = partial(_ranges, ranges, section.metrics["threshold"])
    caption = (
        "Each line runs from a nodule's lowest to its highest risk. Dotted: the locked threshold."
    )
    return [table, Chart("stability", "Each nodule's risk across refits", caption, draw)]


def _ranges(ranges: pd.DataFrame, threshold: float) -> "Figure":
    sets = list(ranges.groupby("set"))
    figure = new_figure(9, 2.9)
    panes = figure.subplots(1, len(sets), sharey=True, squeeze=False)[0]
    for axes, (name, rows) in zip(panes, sets, strict=True):
        places = np.unique(np.linspace(0, len(rows) - 1, _MOST_DRAWN).round().astype(int))
        shown, (colour, _) = rows.iloc[places], SET_STYLES[name]
        axes.axhline(threshold, color=NEUTRAL_COLOUR, linewidth=0.6, linestyle=":")
        axes.vlines(places + 1, shown["lowest"], shown["highest"], color=colour, alpha=0.45)
        axes.plot(places + 1, shown["probability"], ".", color=colour, markersize=2)
        axes.set(xlabel=f"{SET_TITLES[name]}: nodules in order of risk", ylim=(0, 1))
        axes.locator_params("x", integer=True)
    panes[0].set_ylabel("Risk")
    open_frame(*panes)
    return figure
