"""The patient flow as a figure for a paper. The page draws its own, which fits any screen."""

import textwrap
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from gpu_thyro.modality.panels import NEUTRAL_COLOUR, Chart, literal, new_figure
from gpu_thyro.report.flow import Box, Flow

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# All lengths are in inches, and y runs downward. The width is that of a journal's page.
_WIDTH, _MARGIN, _GAP, _PADDING, _INDENT = 7.0, 0.1, 0.24, 0.07, 0.3
_WIDEST_BOX, _WIDEST_ARM = 2.9, 3.2
_POINTS, _LINE, _LETTER, _BOLD_LETTER = 8, 0.15, 0.068, 0.076
_ARROWHEAD = 0.06

Point = tuple[float, float]


@dataclass
class _Drawing:
    frames: list[list[Point]] = field(default_factory=list)
    lines: list[list[Point]] = field(default_factory=list)
    arrowheads: list[list[Point]] = field(default_factory=list)
    texts: list[tuple[float, float, str, str]] = field(default_factory=list)
    """Each line of text after its place, and before its weight."""

    def box(self, box: Box, left: float, top: float, width: float) -> float:
        """Add a box that is as tall as its text needs, and return where it ends."""
        bottom = top + _PADDING
        for text, weight in [(box.heading, "bold"), *((line, "normal") for line in box.lines)]:
            letters = (width - 2 * _PADDING) / (_BOLD_LETTER if weight == "bold" else _LETTER)
            for line in textwrap.wrap(text, int(letters)):
                self.texts.append((left + _PADDING, bottom + 0.75 * _LINE, line, weight))
                bottom += _LINE
        right, bottom = left + width, bottom + _PADDING
        self.frames.append([(left, top), (right, top), (right, bottom), (left, bottom)])
        return bottom

    def arrow(self, *points: Point) -> None:
        """Add a line whose last stretch runs down or to the right, and ends in an arrowhead."""
        (before, _), (x, y) = points[-2:]
        back, side = -_ARROWHEAD, _ARROWHEAD / 2
        barbs = [(back, side), (back, -side)] if x > before else [(side, back), (-side, back)]
        self.lines.append(list(points))
        self.arrowheads.append([(x, y), *((x + right, y + down) for right, down in barbs)])


def flow_chart(flow: Flow) -> Chart:
    return Chart("flow", "Patient flow", flow.caption, partial(_draw, flow), ("pdf", "svg"))


def _lay_out(flow: Flow) -> _Drawing:
    drawing, middle = _Drawing(), _WIDTH / 2
    left = middle - _WIDEST_BOX / 2
    start = y = drawing.box(flow.sheet, left, _MARGIN, _WIDEST_BOX)
    if flow.left_out:
        top, side = y + _GAP / 2, middle + _INDENT
        y = drawing.box(flow.left_out, side, top, _WIDTH - _MARGIN - side)
        drawing.arrow((middle, (top + y) / 2), (side, (top + y) / 2))
    drawing.arrow((middle, start), (middle, y + _GAP))
    fork = drawing.box(flow.cohort, left, y + _GAP, _WIDEST_BOX)

    step = min((_WIDTH - 2 * _MARGIN + _GAP) / len(flow.arms), _WIDEST_ARM + _GAP)
    width, bar = step - _GAP, fork + _GAP * 0.75
    for place, arm in enumerate(flow.arms):
        centre = middle + step * (place - (len(flow.arms) - 1) / 2)
        left, stem = centre - width / 2, centre - width / 2 + _INDENT / 3
        drawing.arrow((middle, fork), (middle, bar), (centre, bar), (centre, fork + 1.5 * _GAP))
        start = y = drawing.box(arm.start, left, fork + 1.5 * _GAP, width)
        for end in arm.ends:
            top = y + _GAP / 2
            y = drawing.box(end, left + _INDENT, top, width - _INDENT)
            drawing.arrow((stem, start), (stem, (top + y) / 2), (left + _INDENT, (top + y) / 2))
    return drawing


def _draw(flow: Flow) -> "Figure":
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.transforms import Affine2D

    drawing = _lay_out(flow)
    height = max(y for frame in drawing.frames for _, y in frame) + 2 * _MARGIN + _LINE
    drawing.texts.append((_MARGIN, height - _MARGIN, flow.caption, "normal"))
    figure = new_figure(_WIDTH, height, fit=False)
    inches = Affine2D().scale(1, -1).translate(0, height) + figure.dpi_scale_trans
    style: dict[str, Any] = {"edgecolors": NEUTRAL_COLOUR, "linewidths": 0.7, "transform": inches}
    figure.add_artist(LineCollection(drawing.lines, **style))
    figure.add_artist(PolyCollection(drawing.frames, facecolors="none", **style))
    figure.add_artist(PolyCollection(drawing.arrowheads, facecolors=NEUTRAL_COLOUR, **style))
    for x, y, text, weight in drawing.texts:
        figure.text(x, y, literal(text), size=_POINTS, weight=weight, transform=inches)
    return figure
