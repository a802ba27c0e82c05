"""A chart as a picture for the page, and as files for print."""

import io
import warnings
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from PIL import Image

from gpu_thyro.modality.panels import Chart, new_figure
from gpu_thyro.report import fonts

_STYLE = {
    "font.family": [fonts.FAMILY, "sans-serif"],
    # Journals ask for TrueType fonts.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    # With no random names and no date, a second run gives equal bytes.
    "svg.hashsalt": "gpu_thyro",
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_NEARLY_WHITE = 252


def render(chart: Chart) -> dict[str, bytes]:
    """The content of the chart's files, by format: `png` for the page, and those for print."""
    # A label in a script that the font lacks is drawn as boxes, and needs no warning for each.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        matplotlib.rc_context(_settings()),
    ):
        figure = chart.draw()
        files = {"png": _with_a_palette(figure)}
        # Drawing the picture has settled the layout, which need not be worked out again.
        figure.set_layout_engine(None)
        for kind in chart.formats:
            figure.savefig(content := io.BytesIO(), format=kind, metadata=_UNDATED[kind])
            files[kind] = content.getvalue()
    return files


def warm_up() -> None:
    """Render a small chart, so that Matplotlib loads all that it leaves until it is first used."""

    def draw() -> Figure:
        figure = new_figure(1, 1)
        figure.subplots().set(xticks=[], yticks=[0])
        return figure

    render(Chart("", "", "", draw, formats=("pdf", "svg")))


@cache
def _settings() -> Any:
    """Matplotlib's defaults with our style, so that a notebook's theme does not reach a report."""
    for path in fonts.FILES.values():
        fontManager.addfont(path)
    defaults = matplotlib.rcParamsDefault
    return {name: defaults[name] for name in defaults if not name.startswith("backend")} | _STYLE


def _with_a_palette(figure: Figure) -> bytes:
    """A PNG of 256 colours, which is under a third of the size."""
    canvas, content = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    colours = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image = colours.quantize(method=Image.Quantize.FASTOCTREE)
    # Each of the palette's colours is a mean, so the background would come out faintly grey.
    palette = np.reshape(image.getpalette() or [], (-1, 3))
    palette[palette.min(axis=1) >= _NEARLY_WHITE] = 255
    image.putpalette(palette.ravel().tolist())
    image.save(content, "png")
    return content.getvalue()
