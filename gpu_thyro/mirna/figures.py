"""Figures of the normalisers, the markers and the runs."""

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
from gpu_thyro.study.labels import Classes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USED, _UNUSED = "#2B3A42", "#B4BEC6"
_MARKERS_DRAWN = 12
_OPACITY = 0.6


def _colours(table: pd.DataFrame) -> np.ndarray:
    return np.where(table["in_model"], _USED, _UNUSED)


def _add_key(figure: "Figure") -> None:
    from matplotlib.patches import Patch

    key = [Patch(color=_USED, label="In the locked model"), Patch(color=_UNUSED, label="Not in it")]
    figure.legend(handles=key, loc="outside lower center", ncols=2, frameon=False)


def stability(table: pd.DataFrame, classes: Classes) -> "Figure":
    figure = new_figure(9, 1.3 + 0.24 * len(table))
    panes = figure.subplots(1, 3, sharey=True)
    shift = f"Ct, {literal(classes.positive)} less {literal(classes.negative)}"
    labels = {"sd": "SD of Ct", "genorm_m": "geNorm M", "shift": shift}
    for axes, (column, label) in zip(panes, labels.items(), strict=True):
        axes.barh(table["target"].map(literal), table[column].fillna(0), color=_colours(table))
        axes.set_xlabel(label)
    panes[2].axvline(0, color=NEUTRAL_COLOUR, linewidth=0.6)
    panes[0].invert_yaxis()
    open_frame(*panes)
    _add_key(figure)
    return figure


def marker_frequency(table: pd.DataFrame) -> "Figure":
    roles = {role: markers.head(_MARKERS_DRAWN) for role, markers in table.groupby("role")}
    rows = max(map(len, roles.values()))
    figure = new_figure(9, 1.5 + 0.22 * rows)
    for axes, (role, markers) in zip(figure.subplots(1, 2), roles.items(), strict=True):
        axes.barh(
            markers["target"].map(literal), 100 * markers["share_of_folds"], color=_colours(markers)
        )
        axes.set(xlabel="Folds that used it (%)", xlim=(0, 100), ylim=(rows - 0.5, -0.5))
        axes.set_title(f"{role.capitalize()}s", loc="left", fontsize=10)
        open_frame(axes)
    _add_key(figure)
    return figure


def heat_map(values: pd.DataFrame, outcomes: np.ndarray, classes: Classes) -> "Figure":
    """Draw a clustered heat map of `values`, a table of samples by targets."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch
    from scipy.cluster import hierarchy

    scores = ((values - values.mean()) / values.std().replace(0, 1)).fillna(0).to_numpy()
    height = 0.4 + 0.22 * scores.shape[1]
    figure = new_figure(9, 1.9 + height)
    above, strip, body = figure.subplots(3, height_ratios=[0.8, 0.14, height])
    samples = hierarchy.dendrogram(
        hierarchy.linkage(scores, "ward"),
        ax=above,
        no_labels=True,
        link_color_func=lambda link: NEUTRAL_COLOUR,
    )["leaves"]
    above.collections[0].set_linewidth(0.6)
    is_several = scores.shape[1] > 1
    targets = hierarchy.leaves_list(hierarchy.linkage(scores.T, "ward")) if is_several else [0]
    palette = ListedColormap([NEGATIVE_COLOUR, POSITIVE_COLOUR])
    common = {"aspect": "auto", "interpolation": "nearest"}
    strip.imshow(outcomes[None, samples], cmap=palette, vmin=0, vmax=1, **common)
    image = body.imshow(scores[samples].T[targets], cmap="PRGn", vmin=-3, vmax=3, **common)
    body.set_yticks(range(len(targets)), [literal(name) for name in values.columns[targets]])
    body.set(xticks=[], xlabel="Training samples")
    above.set_axis_off()
    strip.set(xticks=[], yticks=[0], yticklabels=["Label"])
    figure.colorbar(image, ax=body, label="Expression (SDs)", pad=0.015, aspect=12)
    key = [
        Patch(color=palette(outcome), label=f" {literal(classes.label(outcome))}")
        for outcome in (0, 1)
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=2, frameon=False)
    return figure


def run_quality(by_sample: pd.DataFrame, spreads: pd.Series, limit: float) -> "Figure":
    from matplotlib.colors import to_rgb

    figure = new_figure(9, 2.8)
    samples, replicates = figure.subplots(1, 2)
    share = 100 * by_sample["targets_detected"] / by_sample["targets_run"]
    # Samples that would be drawn at one spot are drawn once, in the shade that they would make.
    spots = pd.DataFrame({"ct": by_sample["median_ct"].round(2), "share": share.round(1)})
    counts = spots.value_counts(sort=False).reset_index()
    shades = np.c_[np.tile(to_rgb(_USED), (len(counts), 1)), 1 - (1 - _OPACITY) ** counts["count"]]
    samples.scatter(counts["ct"], counts["share"], s=14, color=shades, linewidths=0)
    samples.set(xlabel="A sample's median Ct", ylabel="Targets detected (%)")
    if spreads.empty:
        replicates.text(0.5, 0.5, "The files hold no replicates.", ha="center")
        replicates.set_axis_off()
    else:
        replicates.hist(spreads.clip(upper=4 * limit), bins=40, range=(0, 4 * limit), color=_UNUSED)
        replicates.axvline(limit, color=_USED, linestyle="--", linewidth=1)
        replicates.set(xlabel="Spread of replicates (cycles)", ylabel="Groups of wells")
    open_frame(samples, replicates)
    return figure
