"""The write stage: tables, figures, the report and `run.json`, moved into place together."""

import platform
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from gpu_thyro import __version__
from gpu_thyro.engine.output import OutputFolder
from gpu_thyro.engine.provenance import installed_versions
from gpu_thyro.engine.runner import Runner
from gpu_thyro.files import write_bytes, write_csv, write_json
from gpu_thyro.learn.fold_plan import FoldPlan
from gpu_thyro.learn.model_folder import ModelFolder, save_models
from gpu_thyro.modality.panels import Caution, Panel
from gpu_thyro.modality.passes import Progress
from gpu_thyro.modality.results import CsvFile, RawFile, StreamedFile
from gpu_thyro.report.section import Section
from gpu_thyro.report.wording import confounding_warnings, headlines
from gpu_thyro.study.cohort import Exclusion
from gpu_thyro.workflow.outcome import Outcome as Outcome
from gpu_thyro.workflow.stages.draw import Drawings
from gpu_thyro.workflow.stages.extract import Extracted
from gpu_thyro.workflow.stages.plan import Plan
from gpu_thyro.workflow.stages.score import Scored

Pages = Callable[[], Iterable[tuple[str, RawFile]]]
"""Makes some of the nodules' own pages, each beside its sample's name."""

_HELD_OUT_COLUMNS = [
    "sample",
    "patient",
    "set",
    "outcome",
    "fold",
    "batch",
    "probability",
    "threshold",
]


def write(
    runner: Runner,
    output: OutputFolder,
    plan: Plan,
    extracts: Sequence[Extracted],
    scored: Sequence[Scored],
    table_hashes: Mapping[Path, str],
    *,
    folds: FoldPlan | None = None,
    models: ModelFolder | None = None,
    pages: Sequence[Pages] = (),
) -> Outcome:
    draft, failed, excluded = output.draft, list[Exclusion](), list(plan.cohort.left_out)
    failed_later = {test.name: test.failed for test in scored}
    for extracted in extracts:
        later = failed_later[extracted.part.modality.name]
        failed += [*extracted.failed, *later]
        excluded += [*extracted.failed, *extracted.absent, *later]
    columns = ["sample", "modality", "file", "reason"]
    write_csv(draft / "excluded.csv", pd.DataFrame(map(asdict, excluded), columns=columns))
    if folds and folds.count:
        write_csv(draft / "folds.csv", folds.table())
    if models:
        save_models(draft, models)

    jobs = [partial(_write_files, draft / test.name, test) for test in scored]
    jobs += [partial(_write_pages, draft, batch) for batch in pages]
    written = runner.call("Writing results", jobs, is_portable=False)
    linked = {name: path for batch in written[len(scored) :] for name, path in batch.items()}
    sections, features = list[Section](), dict[str, pd.DataFrame]()
    for test, (panels, table) in zip(scored, written, strict=False):
        _warn(runner, test, panels)
        if table is not None:
            features[test.name] = table
        if judged := test.judged:
            sections.append(
                Section(
                    test.name,
                    test.title,
                    judged.metrics,
                    judged.predictions,
                    judged.held_out,
                    judged.stability,
                    panels,
                    is_lead=not sections,
                )
            )

    sheet_hash, fold_count = table_hashes[plan.cohort.table.path], folds.count if folds else 0
    record = _record(runner, output, plan, extracts, sheet_hash, len(failed), fold_count)
    if sections:
        _write_report(runner, output, plan, extracts, sections, excluded, linked, record)
    output.publish(partial(_tell, runner), lambda: record | {"seconds": _seconds(runner)})
    runner.cache.keep_only(runner.keys_in_use)
    return Outcome(
        out=output.path,
        report=output.path / "report.html" if sections else None,
        metrics={section.name: section.metrics for section in sections},
        failed=failed,
        warnings=runner.warnings,
        predictions={section.name: section.predictions for section in sections},
        features=features,
        pages={sample: output.path / path for sample, path in linked.items()},
        summary=list(filter(None, map(_in_words, sections))),
    )


def _in_words(section: Section) -> str:
    heading = f"{section.name}, with {section.metrics['positive']} as the positive class:"
    return "\n  ".join([heading, *lines]) if (lines := headlines(section.metrics)) else ""


def _tell(runner: Runner, text: str) -> None:
    """Record a warning, but show it as a note, since a terminal shows only the first warnings."""
    runner.warnings.append(text)
    runner.listener.note(text)


def _warn(runner: Runner, test: Scored, panels: Sequence[Panel]) -> None:
    doubts = list(confounding_warnings(test.judged.metrics)) if test.judged else []
    for doubt in (*doubts, *(panel.text for panel in panels if isinstance(panel, Caution))):
        runner.warn(f"[{test.name}] {doubt}")


def _write_files(
    folder: Path, test: Scored, progress: Progress
) -> tuple[list[Panel], pd.DataFrame | None]:
    """Returns those of the outputs that are panels of the report, and the table of features."""
    if test.judged:
        write_csv(folder / "predictions.csv", test.judged.predictions)
        write_json(folder / "metrics.json", test.judged.metrics)
        if len(held_out := test.judged.held_out):
            write_csv(folder / "held_out.csv", held_out[_HELD_OUT_COLUMNS])
        if len(test.judged.stability):
            write_csv(folder / "stability.csv", test.judged.stability.reset_index())
    panels, features = [], None
    for output in test.outputs:
        progress(0.0)
        if isinstance(output, CsvFile):
            write_csv(folder / output.path, output.table)
            features = output.table if output.path == "features.csv" else features
        elif isinstance(output, RawFile):
            _with_its_folder(folder / output.path).write_bytes(output.content)
        elif isinstance(output, StreamedFile):
            output.write(_with_its_folder(folder / output.path))
        else:
            panels.append(output)
    return panels, features


def _write_pages(draft: Path, pages: Pages, progress: Progress) -> dict[str, str]:
    """Returns each sample's page, as a path in the output folder."""
    paths = {}
    for sample, page in pages():
        progress(0.0)
        _with_its_folder(draft / page.path).write_bytes(page.content)
        paths[sample] = page.path
    return paths


def _with_its_folder(path: Path) -> Path:
    """A file in the draft can be written in place, since an unfinished draft is never published."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write_report(
    runner: Runner,
    output: OutputFolder,
    plan: Plan,
    extracts: Sequence[Extracted],
    sections: Sequence[Section],
    excluded: Sequence[Exclusion],
    pages: Mapping[str, str],
    record: dict[str, Any],
) -> None:
    # Imported here, so that `extract` does not wait for the report's libraries.
    from gpu_thyro.report.page import Overview, charts_of, report_page
    from gpu_thyro.workflow.stages.describe import describe

    overview = Overview.of(describe(plan, extracts), sections, record)
    charts = [(section.name, chart) for section in sections for chart in charts_of(section)]
    charts += [("", chart) for chart in charts_of(overview)]
    drawings = Drawings(runner, output.private / "figures", charts)
    write_csv(output.draft / "baseline.csv", overview.baseline.table())
    write_csv(output.draft / "tripod_ai.csv", overview.checklist)
    page = report_page(sections, drawings, overview, excluded, record, plan.unused_titles, pages)
    write_bytes(output.draft / "report.html", page.encode())
    drawings.save_for_print(output.draft)


def _seconds(runner: Runner) -> float:
    return round(time.time() - runner.started.timestamp(), 3)


def _record(
    runner: Runner,
    output: OutputFolder,
    plan: Plan,
    extracts: Sequence[Extracted],
    sheet_hash: str,
    failed_files: int,
    folds: int,
) -> dict[str, Any]:
    """The content of `run.json`. Its warnings are the runner's own list, which may yet grow."""
    study, choice = plan.study, runner.placement.summary
    tables = {"cohort": study.cohort, "validation": study.validation, "fusion": study.fusion}
    tables |= {part.modality.name: part.settings for part in plan.parts}
    versions = {"gpu_thyro": __version__, "python": platform.python_version()}
    return {
        "command": output.command,
        "study": study.path.name,
        "started": runner.started.isoformat(timespec="seconds"),
        "seconds": _seconds(runner),
        "seed": study.validation.seed,
        "samples": len(plan.samples),
        "rows_left_out": len(plan.cohort.left_out),
        "failed_files": failed_files,
        "folds": folds,
        "device": choice.device,
        "device_reason": choice.reason,
        "ray": runner.placement.ray,
        "versions": versions | installed_versions(),
        "settings": {name: table.model_dump(mode="json") for name, table in tables.items()},
        "stages": runner.record,
        "warnings": runner.warnings,
        "sheet": {"file": plan.cohort.table.path.name, "hash": sheet_hash},
        "columns": plan.cohort.roles,
        "inputs": [file for extracted in extracts for file in extracted.inputs],
    }
