"""Odds ratios and bootstrap calibration."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpu_thyro.clinical.variants import VARIANTS
from gpu_thyro.modality.panels import NEUTRAL_COLOUR, literal, new_figure, open_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = {"full": "#000000", "selected": "#009E73"}


def odds_ratios(coefficients: pd.DataFrame) -> "Figure":
    from matplotlib.ticker import LogLocator, NullLocator

    table = coefficients.dropna(subset="odds_ratio")
    terms = table[table["model"] == "full"]
    row_of = {term: row for row, term in enumerate(terms["term"])}
    figure = new_figure(7.5, 1.1 + 0.27 * len(terms))
    axes = figure.subplots()
    axes.axvline(1, color=NEUTRAL_COLOUR, linewidth=0.6)
    for variant, nudge in zip(VARIANTS, (-0.16, 0.16), strict=True):
        ratios, colour = table[table["model"] == variant], _COLOURS[variant]
        rows = ratios["term"].map(row_of).to_numpy(float) + nudge
        axes.hlines(rows, ratios["lower"], ratios["upper"], color=colour, linewidth=1)
        axes.plot(
            ratios["odds_ratio"], rows, "s", c=colour, ms=3.5, label=f"{variant.title()} model"
        )
    names = terms["predictor"].str[:30] + ": " + terms["contrast"].str[:40]
    axes.set_yticks(np.arange(len(terms)), list(map(literal, names)), fontsize=9)
    axes.set(xscale="log", xlabel="Odds ratio (95% CI)", ylim=(len(terms) - 0.4, -0.6))
    is_wide = table["upper"].max() > 1000 * table["lower"].min()
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if is_wide else (1, 2, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    open_frame(axes)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def bootstrap_calibration(bootstrap: Mapping[str, Any], positive: str) -> "Figure":
    figure = new_figure(8, 4)
    panes = figure.subplots(1, 2, sharey=True)
    for axes, variant in zip(panes, VARIANTS, strict=True):
        curve, colour = bootstrap[variant]["curve"], _COLOURS[variant]
        axes.plot([0, 1], [0, 1], ":", color=NEUTRAL_COLOUR, linewidth=0.6)
        axes.plot(curve["predicted"], curve["apparent"], "--", c=colour, lw=1, label="Apparent")
        axes.plot(curve["predicted"], curve["corrected"], c=colour, label="Bootstrap-corrected")
        axes.set(
            title=f"{variant.title()} model", xlabel="Predicted risk", xlim=(0, 1), ylim=(0, 1)
        )
        axes.legend(frameon=False, fontsize=9, loc="upper left")
    panes[0].set_ylabel(f"Observed share of {literal(positive)}")
    open_frame(*panes)
    return figure
