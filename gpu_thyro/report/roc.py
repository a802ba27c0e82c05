"""The ROC figure."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpu_thyro.modality.panels import (
    NEUTRAL_COLOUR,
    SET_TITLES,
    Chart,
    class_name,
    interval,
    literal,
    new_figure,
)
from gpu_thyro.stats.roc import Ranking, roc_curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SET_STYLES = {"cv": ("#000000", "-"), "validation": ("#009E73", "--"), "new": ("#009E73", "-")}


def roc_chart(held_out: pd.DataFrame, metrics: dict[str, Any]) -> Chart | None:
    """Chart each set's ROC curve and operating point. Return None if none has an AUC."""
    curves = {
        name: roc_curve(Ranking.of(rows))
        for name, rows in held_out.groupby("set")
        if not np.isnan(metrics[name]["auc"]["estimate"])
    }
    return Chart("roc", "ROC curve", "", partial(_draw, curves, metrics)) if curves else None


def _draw(curves: dict[str, tuple[np.ndarray, np.ndarray]], metrics: dict[str, Any]) -> "Figure":
    figure = new_figure(4.4, 4.9)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=NEUTRAL_COLOUR, linewidth=0.6, linestyle=":")
    for name, (false_alarms, hits) in curves.items():
        accuracy, (colour, dashes) = metrics[name], SET_STYLES[name]
        label = f"{SET_TITLES[name]}: AUC {interval(accuracy['auc'], in_sentence=True)}"
        axes.plot(false_alarms, hits, color=colour, linestyle=dashes, label=label)
        # The calls are counted across batches, and so do not belong on a curve within them.
        if not accuracy["pairs_within"]:
            point = 1 - accuracy["specificity"]["estimate"], accuracy["sensitivity"]["estimate"]
            axes.plot(*point, "o", c=colour)
    axes.set(
        xlabel="1 \N{MINUS SIGN} specificity",
        ylabel=f"Sensitivity for {literal(class_name(metrics['positive']))}",
    )
    axes.set_aspect("equal")
    figure.legend(loc="outside lower center", frameon=False, fontsize=8.5)
    return figure
