"""The findings' likelihood ratios, and the biopsy trade-off."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gpu_thyro.modality.panels import (
    NEGATIVE_COLOUR,
    NEUTRAL_COLOUR,
    POSITIVE_COLOUR,
    literal,
    new_figure,
    open_frame,
)
from gpu_thyro.stats.roc import Ranking, roc_curve
from gpu_thyro.ultrasound.tables import biopsy_trade_off
from gpu_thyro.ultrasound.vocabulary import in_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def likelihood_ratios(table: pd.DataFrame) -> "Figure":
    from matplotlib.ticker import LogLocator, NullLocator

    table, rows = table.sort_values("lr_present"), np.arange(len(table))
    figure = new_figure(7, 1.2 + 0.24 * len(table))
    axes = figure.subplots()
    axes.axvline(1, color=NEUTRAL_COLOUR, linewidth=0.6)
    axes.hlines(rows, table["lr_absent"], table["lr_present"], color="#BBBBBB", linewidth=1)
    axes.plot(table["lr_present"], rows, "o", color="black", label="When present")
    axes.plot(table["lr_absent"], rows, "o", color="black", mfc="white", label="When absent")
    axes.set_yticks(rows, table["term"].map(in_words), fontsize=9)
    axes.set(xscale="log", xlabel="Likelihood ratio for malignancy", ylim=(-0.6, len(table) - 0.4))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    open_frame(axes)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def trade_off(held_out: pd.DataFrame, ratings: pd.DataFrame) -> "Figure":
    """Plot benign biopsies and missed cancers by threshold, beside any readers' ROC curves."""
    figure = new_figure(9 if ratings.size else 5.5, 3.9)
    panes = figure.subplots(1, 1 + bool(ratings.size), squeeze=False)[0]
    table = biopsy_trade_off(held_out, np.linspace(0, 1, 201).tolist())
    benign, malignant = np.bincount(held_out.groupby("sample")["outcome"].first().astype(int))
    for column, count, colour in (
        ("benign_biopsied", benign, NEGATIVE_COLOUR),
        ("cancers_missed", malignant, POSITIVE_COLOUR),
    ):
        label = f"{column.replace('_', ' ').capitalize()}, of {count}"
        panes[0].plot(table["threshold"], table[column] / count, color=colour, label=label)
    panes[0].set(xlabel="Biopsy at or above this risk", ylabel="Share of the class")
    panes[0].legend(frameon=False, fontsize=9, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    for axes in panes[1:]:
        axes.plot([0, 1], [0, 1], ":", color=NEUTRAL_COLOUR, linewidth=0.6)
        axes.plot(*roc_curve(Ranking.of(held_out)), c="black", label="Network")
        for reader, rated in ratings.items():
            both = held_out.assign(rating=held_out["sample"].map(rated)).dropna(subset="rating")
            if both["outcome"].nunique() == 2:
                curve = roc_curve(Ranking.of(both, "rating"))
                axes.plot(*curve, "--", lw=1, label=f" {literal(str(reader))}"[:30])
        axes.set(xlabel="1 - specificity", ylabel="Sensitivity")
        axes.legend(frameon=False, fontsize=9, loc="lower right")
    open_frame(*panes)
    return figure
