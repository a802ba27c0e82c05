"""Hashing a study's tables so that each hash is that of the bytes which were read.

Which tables a study has is known only once they have been read, so they are hashed straight
afterwards, and read again if any was written to in the meantime.
"""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from gpu_thyro.engine.hashes import TICK_SECONDS, last_change_ns
from gpu_thyro.errors import InputError, listing
from gpu_thyro.files import digest_of
from gpu_thyro.hashing import FileHashes
from gpu_thyro.modality.inputs import TableInputs
from gpu_thyro.workflow.stages.plan import Plan


def plan_with_hashes(make_plan: Callable[[], Plan]) -> tuple[Plan, dict[Path, str]]:
    """A plan, and the hashes of its sheet and of each table that its modalities read."""
    plan, hashes = _plan_with_files_hashes(make_plan)
    if not (sheet := plan.cohort.table).is_file:
        hashes[sheet.path] = digest_of(sheet.lines)
    return plan, hashes


def _plan_with_files_hashes(make_plan: Callable[[], Plan]) -> tuple[Plan, dict[Path, str]]:
    started_ns = time.time_ns()
    time.sleep(TICK_SECONDS)
    plan = make_plan()
    hashes = _hashes_of(_all_tables(plan))
    if all(last_change_ns(path) < started_ns for path in hashes):
        return plan, hashes

    changes = {path: last_change_ns(path) for path in hashes}
    plan = make_plan()
    unsteady = [
        path
        for path, found in _hashes_of(_all_tables(plan)).items()
        if (found, last_change_ns(path)) != (hashes.get(path), changes.get(path))
    ]
    if unsteady:
        raise InputError(
            f"{listing(unsteady)} changed while being read. Run again once it is saved."
        )
    return plan, hashes


def tables_of(plan: Plan, inputs: TableInputs) -> tuple[Path, ...]:
    return inputs.files or (plan.cohort.table.path,)


def _all_tables(plan: Plan) -> set[Path]:
    inputs = (part.inputs for part in plan.parts if isinstance(part.inputs, TableInputs))
    sheet, paths = plan.cohort.table, {path for each in inputs for path in each.files}
    return paths | {sheet.path} if sheet.is_file else paths - {sheet.path}


def _hashes_of(paths: Iterable[Path]) -> dict[Path, str]:
    return {path: FileHashes(path).get() for path in sorted(paths)}
