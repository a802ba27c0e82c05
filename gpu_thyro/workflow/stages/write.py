"""The write stage: tables, figures, the report and `run.json`, moved into place together."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from gpu_thyro.engine.output import OutputFolder
from gpu_thyro.engine.runner import Job, Runner
from gpu_thyro.files import write_bytes, write_csv
from gpu_thyro.learn.fold_plan import FoldPlan
from gpu_thyro.learn.model_folder import ModelFolder, save_models
from gpu_thyro.modality.panels import Caution, Panel
from gpu_thyro.modality.passes import Progress
from gpu_thyro.report.section import Section
from gpu_thyro.report.wording import confounding_warnings, headlines
from gpu_thyro.study.cohort import Exclusion
from gpu_thyro.workflow.outcome import Outcome
from gpu_thyro.workflow.stages.draw import Drawings
from gpu_thyro.workflow.stages.extract import Extracted
from gpu_thyro.workflow.stages.plan import Plan
from gpu_thyro.workflow.stages.record import record_of, seconds_so_far
from gpu_thyro.workflow.stages.result_files import Pages, write_files, write_pages
from gpu_thyro.workflow.stages.score import Scored


def write(
    runner: Runner,
    output: OutputFolder,
    plan: Plan,
    extracts: Sequence[Extracted],
    scored: Sequence[Scored],
    table_hashes: Mapping[Path, str],
    *,
    folds: FoldPlan | None = None,
    models: Callable[[], ModelFolder] | None = None,
    pages: Sequence[Pages] = (),
    trained_in: Path | None = None,
) -> Outcome:
    """`models` locks the models, which a worker does beside the writing of the other files.

    In `predict`, `trained_in` is the folder that holds the model's.
    """
    draft, (failed, excluded) = output.draft, _exclusions(plan, extracts, scored)
    columns = ["sample", "modality", "file", "reason"]
    write_csv(draft / "excluded.csv", pd.DataFrame(map(vars, excluded), columns=columns))
    if folds and folds.count:
        write_csv(draft / "folds.csv", folds.table())

    # A file's pictures are made mostly free of the GIL. Tables would gain nothing from threads.
    cores = runner.placement.local.cores("cpu")
    threads = {each.part.modality.name: cores for each in extracts if each.files}
    jobs: list[Job[Any]] = [
        partial(write_files, draft / test.name, test, threads.get(test.name, 1)) for test in scored
    ]
    if models:
        # It comes first, as the longest job in a large cohort.
        jobs.insert(0, lambda progress: _save(draft, models(), progress))
    jobs += [partial(write_pages, draft, batch) for batch in pages]
    written = runner.call("Writing results", jobs, is_portable=False)[bool(models) :]
    linked = {name: path for batch in written[len(scored) :] for name, path in batch.items()}
    sections, features = list[Section](), dict[str, pd.DataFrame]()
    for test, (panels, table) in zip(scored, written, strict=False):
        _warn(runner, test, panels)
        if table is not None:
            features[test.name] = table
        if test.judged:
            sections.append(_section(test, panels, is_lead=not sections))

    sheet_hash, fold_count = table_hashes[plan.cohort.table.path], folds.count if folds else 0
    record = record_of(runner, output, plan, extracts, sheet_hash, len(failed), fold_count)
    if sections:
        # Imported here, so that `extract` does not wait for the report's libraries.
        from gpu_thyro.report.page import Overview, charts_of, report_page
        from gpu_thyro.workflow.stages.describe import describe

        overview = Overview.of(describe(plan, extracts), sections, record)
        charts = [(section.name, chart) for section in sections for chart in charts_of(section)]
        charts += [("", chart) for chart in charts_of(overview)]
        drawings = Drawings(runner, charts, output.path, trained_in)
        write_csv(draft / "baseline.csv", overview.baseline.table())
        write_csv(draft / "tripod_ai.csv", overview.checklist)
        unused = plan.unused_titles
        page = report_page(sections, drawings, overview, excluded, record, unused, linked)
        write_bytes(draft / "report.html", page.encode())
        drawings.save_for_print(draft)
    output.publish(partial(_tell, runner), lambda: record | {"seconds": seconds_so_far(runner)})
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


def _exclusions(
    plan: Plan, extracts: Sequence[Extracted], scored: Sequence[Scored]
) -> tuple[list[Exclusion], list[Exclusion]]:
    """The files that failed; and all that was left out, those among it."""
    failed, excluded = list[Exclusion](), list(plan.cohort.left_out)
    failed_later = {test.name: test.failed for test in scored}
    for extracted in extracts:
        later = failed_later[extracted.part.modality.name]
        failed += [*extracted.failed, *later]
        excluded += [*extracted.failed, *extracted.absent, *later]
    return failed, excluded


def _save(draft: Path, models: ModelFolder, progress: Progress) -> None:
    progress(0.0)
    save_models(draft, models)


def _section(test: Scored, panels: list[Panel], *, is_lead: bool) -> Section:
    judged = test.require_judged()
    tables = judged.predictions, judged.held_out, judged.stability
    return Section(test.name, test.title, judged.metrics, *tables, panels, is_lead=is_lead)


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
