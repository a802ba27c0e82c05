"""Putting the report together."""

import base64
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gpu_thyro.modality.pages import templates_of
from gpu_thyro.modality.panels import Caution, Chart, Evidence, Listing, Panel
from gpu_thyro.report.diagnostics import diagnostic_panels
from gpu_thyro.report.printing import publish
from gpu_thyro.report.roc import roc_png
from gpu_thyro.report.wording import accuracy_table, headlines
from gpu_thyro.study.cohort import Exclusion


@dataclass(frozen=True)
class Section:
    """One modality's results. `judged` holds the predictions that `metrics` came from."""

    name: str
    title: str
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    judged: pd.DataFrame
    panels: list[Panel]


def write_report(
    path: Path, sections: Sequence[Section], excluded: Sequence[Exclusion], record: dict[str, Any]
) -> None:
    templates = templates_of(__name__)
    templates.filters["data_url"] = _data_url
    templates.filters["kind"] = lambda panel: type(panel).__name__
    templates.tests["blank"] = pd.isna
    page = templates.get_template("report.html.jinja").render(
        record=record,
        sections=[
            {
                "section": section,
                "headlines": headlines(section.metrics),
                "accuracy": accuracy_table(section.metrics) if len(section.judged) else None,
                "roc": roc_png(section.judged, section.metrics),
                "calls": section.predictions["call"].value_counts().to_dict(),
                "panels": [
                    publish(own, path.parent / section.name) if isinstance(own, Chart) else own
                    for own in (
                        *diagnostic_panels(section.metrics),
                        *section.panels,
                        _samples(section),
                    )
                    if not isinstance(own, Evidence | Caution)
                ],
            }
            for section in sections
        ],
        excluded=pd.DataFrame(
            map(astuple, excluded), columns=["Sample", "Modality", "File", "Reason"]
        ),
        stages=pd.DataFrame(record["stages"]).rename(columns=str.capitalize),
    )
    path.write_text(page, encoding="utf-8")


def _data_url(image: bytes) -> str:
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def _samples(section: Section) -> Listing:
    table = section.predictions.drop(columns="threshold").assign(
        probability=section.predictions["probability"].map("{:.3f}".format, na_action="ignore")
    )
    return Listing(
        "Samples",
        f"The probability is of {section.metrics['positive']}."
        + " In the cv set it comes from models that never saw the patient."
        * ("cv" in section.metrics),
        table.rename(columns=str.capitalize),
    )
