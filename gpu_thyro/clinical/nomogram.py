"""Drawing the nomogram."""

import textwrap
from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit

from gpu_thyro.clinical.points import Points, round_ticks
from gpu_thyro.modality.grey_zone import GROUP_COLOURS
from gpu_thyro.modality.panels import literal, new_figure, risk_of
from gpu_thyro.study.settings import RiskBands

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WIDTH_INCHES, _FONT_POINTS = 8.6, 8.5
# The x axis is in the nomogram's points, and the y axis in lines of text.
_LEFT, _RIGHT = -27, 108
_CHARACTER_WIDTH, _LINE_INCHES = 1.12, 0.15
_LONGEST_LABEL = 28
_PERCENT_IS_WIDER_BY = 0.6


class _Stroke(NamedTuple):
    ends: list[tuple[float, float]]
    width: float


def draw_nomogram(points: Points, bands: RiskBands, positive: str) -> "Figure":
    from matplotlib.collections import LineCollection, PolyCollection

    figure = new_figure(_WIDTH_INCHES, 1, fit=False)
    axes = figure.add_axes((0, 0, 1, 1))
    strokes: list[_Stroke] = []
    scale = partial(_scale, axes, strokes)
    tens = {str(tick): float(tick) for tick in range(0, 101, 10)}
    top = scale(0.6, "Points", tens, minor=np.arange(0, 101, 2), is_bold=True) + 0.5
    for place in points.order:
        scales = points.scales(place)
        for ticks in scales:
            labels = list(ticks)
            part = f", {labels[0]} to {labels[-1]}" if len(scales) > 1 else ""
            top = scale(top, points.title(place) + part, ticks)

    totals = round_ticks(0, points.most or 100, 10)
    stretch = 100 / totals[-1]
    ticks = {f"{total:g}": total * stretch for total in totals}
    minor = np.linspace(0, 100, 5 * len(totals) - 4)
    top = scale(top + 0.8, "Total points", ticks, minor=minor, is_bold=True)
    ends = np.array([0, points.most])
    shown = points.risk_axis()
    risks, places = shown["risk"].to_numpy(), shown["total_points"].to_numpy()
    if len(risks) < 2:
        risks, places = expit(points.log_odds_at_zero + ends / points.per_log_odds), ends
    ticks = {f"{risk:.0%}": place * stretch for risk, place in zip(risks, places, strict=True)}
    top = scale(top, risk_of(positive), ticks, ends=ends * stretch, is_bold=True)

    cuts = points.total_for(np.array([bands.low_risk, bands.high_risk])).clip(*ends)
    edges = np.r_[0, cuts, points.most] * stretch
    _title(axes, top + 0.5, "Risk group", is_bold=False)
    boxes = []
    for name, (left, right) in zip(GROUP_COLOURS, pairwise(edges), strict=True):
        boxes.append([(left, top - 0.2), (right, top - 0.2), (right, top + 1.2), (left, top + 1.2)])
        if right - left > len(name) * _CHARACTER_WIDTH:
            middle = (left + right) / 2
            axes.text(middle, top + 0.55, name, ha="center", va="center", size=_FONT_POINTS)
    colours, (lines, widths) = list(GROUP_COLOURS.values()), zip(*strokes, strict=True)
    axes.add_collection(PolyCollection(boxes, facecolors=colours, alpha=0.4, linewidths=0))
    axes.add_collection(LineCollection(lines, colors="black", linewidths=widths))
    axes.set(xlim=(_LEFT, _RIGHT), ylim=(top + 2, 0))
    axes.set_axis_off()
    figure.set_figheight((top + 2) * _LINE_INCHES)
    return figure


def _scale(
    axes: "Axes",
    strokes: list[_Stroke],
    top: float,
    title: str,
    ticks: Mapping[str, float],
    *,
    minor: np.ndarray | None = None,
    ends: np.ndarray | None = None,
    is_bold: bool = False,
) -> float:
    """Label one scale of the nomogram below `top`, and return where the next may begin.

    Its lines are added to `strokes`, since all scales' lines are drawn far more quickly together.
    """
    labels = sorted(
        (place, name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…")
        for name, place in ticks.items()
    )
    tiers = _tiers(labels)
    line = top + 0.6 + max(tiers, default=0) // 2 + 1
    places = [place for place, _ in labels]
    left, right = (places[0], places[-1]) if ends is None else ends
    strokes.append(_Stroke([(left, line), (right, line)], 0.9))
    for place in () if minor is None else minor.tolist():
        strokes.append(_Stroke([(place, line), (place, line - 0.2)], 0.4))
    for (place, name), tier in zip(labels, tiers, strict=True):
        side, reach = (-1, 1)[tier % 2], 0.4 + tier // 2
        tick = [(place, line), (place, line + side * reach)]
        strokes.append(_Stroke(tick, 0.7 if tier < 2 else 0.35))
        axes.text(
            _centre(place, name),
            line + side * (reach + 0.5) + 0.08,
            literal(name),
            size=_FONT_POINTS,
            ha="center",
            va="center",
            zorder=3,
            # The tick of a label that stands further out may pass behind this one.
            bbox={"facecolor": "white", "linewidth": 0, "pad": 0} if tier + 2 in tiers else None,
        )
    _title(axes, line, title, is_bold=is_bold)
    return line + 0.7 + max(((tier + 1) // 2 for tier in tiers if tier % 2), default=0)


def _centre(place: float, name: str) -> float:
    """Return a label's centre: over its tick, but clear of the titles and the page's edge."""
    half = len(name) * _CHARACTER_WIDTH / 2
    return min(max(place, half - 3), _RIGHT - 1 - half)


def _tiers(labels: list[tuple[float, str]]) -> list[int]:
    """Return the first tier with room for each label: 0 is above, 1 below, 2 further above."""
    taken: dict[int, float] = {}
    tiers = []
    for place, name in labels:
        width = len(name) + 0.8 + _PERCENT_IS_WIDER_BY * name.count("%")
        centre, half = _centre(place, name), width * _CHARACTER_WIDTH / 2
        tier = next(
            tier for tier in range(len(labels)) if taken.get(tier, -np.inf) <= centre - half
        )
        taken[tier] = centre + half
        tiers.append(tier)
    return tiers


def _title(axes: "Axes", line: float, title: str, *, is_bold: bool) -> None:
    text = literal(textwrap.fill(title.replace("_", " "), 20, max_lines=2, placeholder="…"))
    weight = "bold" if is_bold else "normal"
    axes.text(_LEFT + 1, line, text, va="center", size=_FONT_POINTS + 0.5, weight=weight)
