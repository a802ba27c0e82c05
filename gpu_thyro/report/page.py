"""Putting the report together."""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Self

import pandas as pd

from gpu_thyro.errors import counted
from gpu_thyro.modality.pages import templates_of
from gpu_thyro.modality.panels import Chart, Gallery, Link, Listing, Picture, Quality, interval
from gpu_thyro.modality.percentages import threshold_percent
from gpu_thyro.report import summary
from gpu_thyro.report.baseline import Baseline, baseline
from gpu_thyro.report.cells import cells_of, unbroken
from gpu_thyro.report.checklist import checklist
from gpu_thyro.report.cohort_words import cohort_paragraph
from gpu_thyro.report.comparators import comparator_panels
from gpu_thyro.report.compiled_templates import CompiledTemplates
from gpu_thyro.report.diagnostics import calibration_panels, prevalence_panels, subgroup_panels
from gpu_thyro.report.flow import Flow, flow_by_test, patient_flow
from gpu_thyro.report.flow_figure import flow_chart
from gpu_thyro.report.galleries import Galleries, address, legend_charts
from gpu_thyro.report.methods import methods
from gpu_thyro.report.nodules import Nodules
from gpu_thyro.report.participants import Participants
from gpu_thyro.report.robustness import batch_panels, site_panels, stability_panels
from gpu_thyro.report.roc import roc_chart
from gpu_thyro.report.section import Section
from gpu_thyro.report.wording import accuracy_table, doubts, headlines, in_sentence, within
from gpu_thyro.study.cohort import Exclusion

MOST_BYTES = 9_500_000
"""Thumbnails are added only up to this size, so that the page can be sent by email."""
_SCRIPTS = ("layout", "viewer", "nodules", "start")
_ENDING = "</body>"


@dataclass(frozen=True)
class Overview:
    """The parts of the report that are about the whole study, and are also saved as files."""

    people: Participants
    flow: Flow
    baseline: Baseline
    checklist: pd.DataFrame

    @classmethod
    def of(cls, people: Participants, sections: Sequence[Section], record: dict[str, Any]) -> Self:
        flow = patient_flow(people, sections[0])
        return cls(people, flow, baseline(people, sections), checklist(people, sections, record))

    @property
    def is_of_a_cohort(self) -> bool:
        return self.people.samples["patient"].nunique() > 1


def charts_of(subject: Section | Overview) -> list[Chart]:
    """Every chart that is drawn of a section, or of the whole study."""
    if isinstance(subject, Overview):
        return [flow_chart(subject.flow)] if subject.is_of_a_cohort else []
    panels = (panel for group in _panels(subject).values() for panel in group)
    return [panel for panel in panels if isinstance(panel, Chart)] + legend_charts(subject)


def report_page(
    sections: Sequence[Section],
    pictures: Mapping[tuple[str, str], Picture],
    overview: Overview,
    excluded: Sequence[Exclusion],
    record: dict[str, Any],
    unused: Sequence[str] = (),
    pages: Mapping[str, str] | None = None,
) -> str:
    """Return the report as one HTML page.

    `pictures` are the rendered charts, by the names of their section and of the chart.
    `unused` are the titles of the model's tests that the cohort had no data for.
    `pages` are the paths of the nodules' own pages in the output folder, by sample.
    """
    templates = templates_of(__name__)
    templates.bytecode_cache = CompiledTemplates()
    templates.filters |= {
        "cells": cells_of,
        "counted": counted,
        "doubts": doubts,
        "in_sentence": in_sentence,
        "interval": interval,
        "kind": lambda panel: type(panel).__name__,
        "threshold": threshold_percent,
        "unbroken": unbroken,
        "within": within,
    }
    templates.tests["blank"] = pd.isna
    folder, people = files(__package__), overview.people
    script = "".join(folder.joinpath(f"{name}.js.jinja").read_text("utf-8") for name in _SCRIPTS)
    nodules, galleries = Nodules.of(people, sections, pages or {}), Galleries.of(sections, pictures)
    content = nodules.content() | {"galleries": galleries.content(people.samples.index.tolist())}
    titles = {section.name: section.title for section in sections}
    page = templates.get_template("report.html.jinja").render(
        title=summary.title(sections, record),
        record=record,
        statements=summary.statements(sections, record, unused),
        lines=list(summary.lines(sections[0].metrics)),
        scoreboard=summary.scoreboard(sections),
        overview=overview,
        flow_by_test=flow_by_test(people, sections),
        cohort_paragraph=cohort_paragraph(people, record["settings"]["cohort"]),
        parts=[_part(section, pictures) for section in sections],
        nodules=nodules,
        galleries=galleries,
        methods=methods(sections, record),
        warnings=[_with_title(warning, titles) for warning in record["warnings"]],
        excluded=_left_out(excluded, titles),
        stages=pd.DataFrame(record["stages"]).round(1).rename(columns=str.capitalize),
        content=_packed(content),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    thumbnails = galleries.further_thumbnails(
        nodules.worst_first(), MOST_BYTES - len(page.encode())
    )
    block = f'<script type="application/json" id="thumbnails">{json.dumps(thumbnails)}</script>\n'
    return page.replace(_ENDING, block + _ENDING)


def _panels(section: Section) -> dict[str, list[Any]]:
    """A section's panels that have something to show, by the place in the page where they go."""
    metrics = section.metrics
    places: dict[str, list[Any]] = {
        "quality": [quality.panel for quality in section.all_of(Quality)],
        "roc": [],
        "panels": section.panels,
    }
    if section.is_judged:
        places["roc"] = [roc_chart(section.held_out, metrics)]
        places["panels"] = [
            *subgroup_panels(metrics),
            *calibration_panels(metrics),
            *comparator_panels(metrics, is_lead=section.is_lead),
            *site_panels(metrics),
            *section.panels,
            *prevalence_panels(metrics),
            *batch_panels(metrics),
            *stability_panels(section),
        ]
    return {
        place: [panel for panel in panels if _is_worth_showing(panel, section)]
        for place, panels in places.items()
    }


def _is_worth_showing(panel: object, section: Section) -> bool:
    if isinstance(panel, Chart):
        return section.is_of_a_cohort or not panel.needs_a_cohort
    if isinstance(panel, Listing):
        return not panel.table.empty and (section.is_of_a_cohort or not panel.needs_a_cohort)
    return isinstance(panel, Gallery) and bool(panel.pictures)


def _part(section: Section, pictures: Mapping[tuple[str, str], Picture]) -> dict[str, Any]:
    shown = {
        place: [
            pictures[section.name, panel.name] if isinstance(panel, Chart) else panel
            for panel in panels
        ]
        for place, panels in _panels(section).items()
    }
    return {
        "section": section,
        "headlines": headlines(section.metrics)
        if section.is_judged
        else [summary.new_calls(section)],
        "accuracy": accuracy_table(section.metrics) if section.is_judged else None,
        "links": [(link.title, address(section, link.path)) for link in section.all_of(Link)],
        **shown,
    }


def _with_title(warning: str, titles: Mapping[str, str]) -> str:
    """A warning begins with its test's table in the study file, as in `[clinical]`."""
    table = re.match(r"\[([^]]+)\] ", warning)
    return (
        f"{titles[table[1]]}: {warning[table.end() :]}" if table and table[1] in titles else warning
    )


def _left_out(excluded: Sequence[Exclusion], titles: Mapping[str, str]) -> pd.DataFrame:
    """A test that was not done is counted in the patient flow, and not listed again."""
    rows = (
        (line.sample, titles.get(line.modality, line.modality), line.file, line.reason)
        for line in excluded
        if line.file or not line.modality
    )
    return pd.DataFrame(rows, columns=["Nodule", "Test", "File", "Reason"])


def _packed(content: dict[str, Any]) -> str:
    """As text, the evidence of 20,000 nodules would alone be over the page's size."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
