"""Figures of the paper's eight models, the importances, and the overlays' colours."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpu_thyro.modality.panels import NEUTRAL_COLOUR, new_figure, open_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLES = {
    "extra_trees": ("#000000", "o", -0.15),
    "boosting": ("#009E73", "s", 0.15),
    "logistic": ("#000000", "o", 0),
}
_FEATURES_DRAWN = 10


def words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def paper_models(models: dict[str, Any]) -> "Figure":
    figure = new_figure(7, 1 + 0.35 * len(models))
    axes = figure.subplots()
    axes.axvline(0.5, color=NEUTRAL_COLOUR, linewidth=0.6, linestyle=":")
    for name in (classifiers := next(iter(models.values()))):
        colour, marker, offset = _STYLES[name]
        areas = pd.DataFrame([by_name[name]["auc"] for by_name in models.values()])
        places = np.arange(len(models)) + offset
        axes.hlines(places, areas["lower"], areas["upper"], color=colour, linewidth=1)
        axes.plot(areas["estimate"], places, marker, color=colour, markersize=5, label=words(name))
    axes.set_yticks(range(len(models)), [words(group) for group in models])
    axes.set(
        xlabel="Cross-validated AUC, by case", xlim=(-0.02, 1.02), ylim=(len(models) - 0.5, -0.5)
    )
    open_frame(axes)
    if len(classifiers) > 1:
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def importances(importance: dict[str, float]) -> "Figure":
    figure, values = new_figure(9, 3), pd.Series(importance, dtype=float).dropna()
    is_mid = values.index.str.startswith("mid.")
    powers = {"Mid power": values[is_mid], "High power": values[~is_mid]}
    for axes, (title, shares) in zip(figure.subplots(1, 2), powers.items(), strict=True):
        top = shares.nlargest(_FEATURES_DRAWN)[::-1]
        axes.barh(top.index, top, color="#6C7A89")
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_xlabel("Share of the model's importance")
        axes.tick_params(labelsize=8)
        open_frame(axes)
    return figure


def legend(colours: dict[str, tuple[int, int, int]]) -> "Figure":
    from matplotlib.lines import Line2D

    lines = [
        Line2D([], [], color=tuple(np.divide(rgb, 255)), linewidth=4) for rgb in colours.values()
    ]
    figure = new_figure(5.4, 0.35)
    figure.legend(lines, list(colours), loc="center", ncols=3, frameon=False)
    return figure
