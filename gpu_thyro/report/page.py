"""Putting the report together."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import astuple
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.errors import counted
from gpu_thyro.modality.pages import templates_of
from gpu_thyro.modality.panels import Chart, Gallery, Listing, Quality, interval
from gpu_thyro.report import summary
from gpu_thyro.report.diagnostics import diagnostic_panels
from gpu_thyro.report.methods import methods
from gpu_thyro.report.nodules import nodule_rows
from gpu_thyro.report.printing import publish
from gpu_thyro.report.roc import roc_chart
from gpu_thyro.report.section import Section
from gpu_thyro.report.wording import accuracy_table, doubts, headlines
from gpu_thyro.study.cohort import Cohort, Exclusion


def write_report(
    folder: Path,
    sections: Sequence[Section],
    cohort: Cohort,
    excluded: Sequence[Exclusion],
    record: dict[str, Any],
    unused: Sequence[str] = (),
) -> None:
    """`report.html`, and each section's figures for print."""
    templates = templates_of(__name__)
    templates.filters |= {
        "data_url": _data_url,
        "cell": _cell,
        "interval": interval,
        "percent": _percent,
        "counted": counted,
    }
    templates.filters |= {"doubts": doubts, "kind": lambda panel: type(panel).__name__}
    templates.tests["blank"] = pd.isna
    script = files(__package__).joinpath("nodules.js.jinja").read_text("utf-8")
    # A test that was not done is counted in the patient flow, and not listed again.
    page = templates.get_template("report.html.jinja").render(
        record=record,
        statements=summary.statements(sections, unused),
        scoreboard=summary.scoreboard(sections),
        flow=summary.flow_steps(cohort, sections),
        flow_by_modality=summary.flow_by_modality(cohort, sections),
        parts=[_part(section, folder / section.name) for section in sections],
        nodules=nodule_rows(cohort, sections),
        methods=methods(sections, record),
        excluded=pd.DataFrame(
            (astuple(own) for own in excluded if own.file or not own.modality),
            columns=["Sample", "Test", "File", "Reason"],
        ),
        stages=pd.DataFrame(record["stages"]).rename(columns=str.capitalize),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _part(section: Section, folder: Path) -> dict[str, Any]:
    def shown(panels: Sequence[Any]) -> list[Any]:
        return [
            publish(own, folder) if isinstance(own, Chart) else own
            for own in panels
            if isinstance(own, Chart | Listing | Gallery)
        ]

    return {
        "section": section,
        "headlines": headlines(section.metrics) or [summary.new_calls(section)],
        "accuracy": accuracy_table(section.metrics) if len(section.judged) else None,
        "roc": shown([roc_chart(section.judged, section.metrics)]),
        "quality": shown([own.panel for own in section.all_of(Quality)]),
        "panels": shown([*section.panels, *diagnostic_panels(section.metrics)]),
    }


def _cell(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return "" if pd.isna(value) else value


def _percent(risk: float) -> str:
    return "<1%" if risk < 0.005 else ">99%" if risk > 0.995 else f"{risk:.0%}"


def _data_url(image: bytes) -> str:
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
