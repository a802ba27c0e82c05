"""A chart as a picture for the page, and as files for print."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib

from gpu_thyro.modality.panels import Chart, Picture, as_png

# Journals ask for TrueType fonts. With no date and no random names, a second run gives equal bytes.
_STYLE: Any = {"pdf.fonttype": 42, "svg.hashsalt": "gpu_thyro", "svg.fonttype": "none"}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def publish(chart: Chart, folder: Path) -> Picture:
    # A label in a script that the font lacks is drawn as boxes, and needs no warning for each.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return _publish(chart, folder)


def _publish(chart: Chart, folder: Path) -> Picture:
    picture = Picture(chart.title, chart.caption, as_png(chart.figure))
    # The layout is settled by now, and is the slow part.
    chart.figure.set_layout_engine(None)
    (folder / "figures").mkdir(exist_ok=True)
    with matplotlib.rc_context(_STYLE):
        for kind in chart.formats:
            chart.figure.savefig(folder / f"figures/{chart.name}.{kind}", metadata=_UNDATED[kind])
    return picture
