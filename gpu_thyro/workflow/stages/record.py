"""The content of `run.json`: what was run, on what, with which settings and versions."""

import platform
import time
from collections.abc import Sequence
from typing import Any

from gpu_thyro import __version__
from gpu_thyro.engine.output import OutputFolder
from gpu_thyro.engine.provenance import installed_versions
from gpu_thyro.engine.runner import Runner
from gpu_thyro.workflow.stages.extract import Extracted
from gpu_thyro.workflow.stages.plan import Plan


def seconds_so_far(runner: Runner) -> float:
    return round(time.time() - runner.started.timestamp(), 3)


def record_of(
    runner: Runner,
    output: OutputFolder,
    plan: Plan,
    extracts: Sequence[Extracted],
    sheet_hash: str,
    failed_files: int,
    folds: int,
) -> dict[str, Any]:
    """Its warnings are the runner's own list, which may yet grow."""
    study, choice = plan.study, runner.placement.summary
    tables = {"cohort": study.cohort, "validation": study.validation, "fusion": study.fusion}
    tables |= {part.modality.name: part.settings for part in plan.parts}
    versions = {"gpu_thyro": __version__, "python": platform.python_version()}
    return {
        "command": output.command,
        "study": study.path.name,
        "started": runner.started.isoformat(timespec="seconds"),
        "seconds": seconds_so_far(runner),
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
