"""What a modality's accuracy means in practice: by subgroup, by prevalence, and for decisions."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpu_thyro.modality.panels import (
    NEUTRAL_COLOUR,
    SET_TITLES,
    Chart,
    Listing,
    class_name,
    literal,
    new_figure,
    open_frame,
)
from gpu_thyro.report.roc import SET_STYLES
from gpu_thyro.report.wording import accuracy_cells, judged_sets, verdict_sentence
from gpu_thyro.stats.bayes import PUBLISHED_TESTS, predictive_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The prevalence in the published tests' cohorts, and in most clinics, lies in this range.
_USUAL_PREVALENCE = (0.2, 0.4)
_PUBLISHED_COLOURS = ("#E69F00", "#56B4E9", "#CC79A7", "#0072B2", "#D55E00", "#999999")


def subgroup_panels(metrics: dict[str, Any]) -> list[Listing]:
    rows: dict[str, list[dict[str, Any]]] = {}
    for name, whole in judged_sets(metrics).items():
        if (grey := whole["indeterminate"]) and grey["n"] < whole["n"]:
            row = {"Set": SET_TITLES[name], **accuracy_cells(grey)}
            rows.setdefault("Among nodules with indeterminate cytology", []).append(row)
        for column, levels in whole["subgroups"].items():
            rows.setdefault(f"By {column}", []).extend(
                {"Set": SET_TITLES[name], "Subgroup": level, **accuracy_cells(entry)}
                for level, entry in levels.items()
            )
    caption = "The same calls, counted apart. Small subgroups have wide intervals."
    return [Listing(title, caption, pd.DataFrame(table)) for title, table in rows.items()]


def _with_an_auc(metrics: dict[str, Any]) -> dict[str, Any]:
    sets = judged_sets(metrics).items()
    return {name: entry for name, entry in sets if not np.isnan(entry["auc"]["estimate"])}


def calibration_panels(metrics: dict[str, Any]) -> list[Chart]:
    if not (sets := _with_an_auc(metrics)):
        return []
    caption = (
        "Left: nodules in groups of similar risk, with 95% CIs. Risks that can be taken at their "
        "word lie on the diagonal. Right: acting on the model does good at the thresholds where it "
        "beats both treating all and treating none, which is the line at zero."
    )
    draw = partial(_calibration_and_benefit, sets, metrics["positive"])
    return [Chart("calibration", "Calibration and decision curve", caption, draw)]


def prevalence_panels(metrics: dict[str, Any]) -> list[Chart]:
    if not (sets := _with_an_auc(metrics)):
        return []
    name, last = list(sets.items())[-1]
    caption = (
        f"By Bayes' theorem; the band is the usual range for indeterminate nodules. "
        f"{SET_TITLES[name]}: {verdict_sentence(last)} The published tests are from Santos et "
        "al. (2018), each on its own patients, so this is no head-to-head comparison."
    )
    draw = partial(_by_prevalence, sets)
    return [Chart("prevalence", "Predictive values at other prevalences", caption, draw)]


def _calibration_and_benefit(sets: dict[str, Any], positive: str) -> "Figure":
    figure = new_figure(9, 3.9)
    left, right = figure.subplots(1, 2)
    left.plot([0, 1], [0, 1], color=NEUTRAL_COLOUR, linewidth=0.6, linestyle=":")
    right.axhline(0, color=NEUTRAL_COLOUR, linewidth=0.6)
    for name, entry in sets.items():
        colour, dashes = SET_STYLES[name]
        bins, curve = entry["calibration"]["bins"], entry["decision_curve"]
        predicted = [group["predicted"] for group in bins]
        observed = pd.DataFrame([group["observed"] for group in bins])
        left.vlines(predicted, observed["lower"], observed["upper"], color=colour, alpha=0.35)
        left.plot(predicted, observed["estimate"], "o", color=colour, markersize=4)
        style = {"color": colour, "linestyle": dashes}
        right.plot(curve["threshold"], curve["net_benefit"], label=SET_TITLES[name], **style)
        label = f"{SET_TITLES[name]}: treat all"
        right.plot(curve["threshold"], curve["treat_all"], ":", c=colour, lw=0.9, label=label)
    most = max(entry["prevalence"]["estimate"] for entry in sets.values())
    left.set(xlabel="Predicted risk", ylabel=f"Observed share {literal(class_name(positive))}")
    right.set(xlabel="Risk threshold", ylabel="Net benefit", ylim=(-0.15 * most, 1.05 * most))
    open_frame(left, right)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure


def _by_prevalence(sets: dict[str, Any]) -> "Figure":
    figure, prevalence = new_figure(9, 4.1), np.linspace(0.005, 0.995, 199)
    panes: list[Axes] = list(figure.subplots(1, 2))

    def plot(label: str, sensitivity: float, specificity: float, **style: Any) -> None:
        ppv, npv = predictive_values(sensitivity, specificity, prevalence)
        panes[0].plot(prevalence, npv, label=label, **style)
        panes[1].plot(prevalence, ppv, **style)

    for name, entry in sets.items():
        (colour, dashes), rates = (
            SET_STYLES[name],
            (entry["sensitivity"], entry["specificity"]),
        )
        estimates = (rate["estimate"] for rate in rates)
        plot(SET_TITLES[name], *estimates, color=colour, linestyle=dashes, linewidth=2, zorder=3)
    for (name, test), colour in zip(PUBLISHED_TESTS.items(), _PUBLISHED_COLOURS, strict=True):
        plot(name, test.sensitivity, test.specificity, color=colour, linewidth=0.8)
    for axes, side in zip(panes, ("Negative", "Positive"), strict=True):
        axes.axvspan(*_USUAL_PREVALENCE, color="#EEF1F3", zorder=0)
        axes.set(
            xlabel="Prevalence", ylabel=f"{side} predictive value", xlim=(0, 1), ylim=(0, 1.02)
        )
    open_frame(*panes)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure
