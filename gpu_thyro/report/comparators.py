"""A model against cytology alone and TI-RADS alone."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpu_thyro.modality.panels import (
    NEUTRAL_COLOUR,
    POSITIVE_COLOUR,
    SET_TITLES,
    Chart,
    Listing,
    interval,
    new_figure,
    open_frame,
    p_value,
)
from gpu_thyro.report.wording import judged_sets
from gpu_thyro.study.grades import CYTOLOGY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The report has a test that is called Cytology too.
_TITLES = {CYTOLOGY: "Cytology category"}
_BENEFITS = {
    "comparator": "Its net benefit",
    "net_benefit": "Model's net benefit",
    "treat_all": "Treating all",
}

Comparison = tuple[str, str, dict[str, Any]]
"""The set, the comparator's title, and its entry in `metrics.json`."""


def comparator_panels(metrics: dict[str, Any], *, is_lead: bool) -> list[Chart | Listing]:
    found = [
        (name, _TITLES.get(title, title), entry)
        for name, accuracy in judged_sets(metrics).items()
        for title, entry in accuracy["comparators"].items()
    ]
    if not found:
        return []
    thresholds = np.array(found[0][2]["decision_curve"]["threshold"])
    at = int(np.abs(thresholds - metrics["threshold"]).argmin())
    rows = [
        {
            "Set": SET_TITLES[name],
            "Test alone": title,
            "Nodules": entry["nodules"],
            "Its AUC": f"{entry['comparator_auc']:.2f}",
            "Model's AUC": f"{entry['model_auc']:.2f}",
            "Difference (95% CI)": interval(entry["difference"]),
            "p": p_value(entry["p_value"]),
            **{
                heading: f"{entry['decision_curve'][curve][at]:z.3f}"
                for curve, heading in _BENEFITS.items()
            },
        }
        for name, title, entry in found
        if not np.isnan(entry["model_auc"])
    ]
    caption = (
        f"On the nodules that have both. Net benefit is at a risk threshold of "
        f"{thresholds[at]:.0%}, with the comparator at its best cut-off for these nodules."
    )
    panels: list[Chart | Listing] = [
        Listing("Against the usual tests", caption, pd.DataFrame(rows))
    ]
    if is_lead:
        caption = "The model helps at the thresholds where it lies above every other line."
        panels.append(
            Chart(
                "comparators", "Net benefit against the usual tests", caption, partial(_draw, found)
            )
        )
    return panels if rows else []


def _draw(found: list[Comparison]) -> "Figure":
    figure = new_figure(min(9, 1 + 4 * len(found)), 3.3)
    panes = figure.subplots(1, len(found), squeeze=False)[0]
    for axes, (name, title, entry) in zip(panes, found, strict=True):
        curves = pd.DataFrame(entry["decision_curve"]).set_index("threshold")
        axes.axhline(0, color=NEUTRAL_COLOUR, linewidth=0.6)
        axes.plot(curves["net_benefit"], color="black", label="Model")
        axes.plot(curves["comparator"], "--", color=POSITIVE_COLOUR, label="The usual test alone")
        axes.plot(curves["treat_all"], ":", color=NEUTRAL_COLOUR, linewidth=0.9, label="Treat all")
        most = max(curves["treat_all"].max(), 0.02)
        axes.set(xlabel="Risk threshold", ylim=(-0.15 * most, 1.08 * most))
        axes.set_title(f"{title} alone\n{SET_TITLES[name]}", fontsize=9)
    panes[0].set_ylabel("Net benefit")
    open_frame(*panes)
    handles, labels = panes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure
