"""One pass over many files, in which a file much larger than the rest is shared among workers."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.engine.store import Stored
from gpu_thyro.engine.workers import Failure
from gpu_thyro.errors import DamagedFileError
from gpu_thyro.modality.protocol import Piece, Splits
from gpu_thyro.workflow.file_tasks import Extract, FileTask, Hash
from gpu_thyro.workflow.job import Job

# A smaller piece is over before a second worker has earned its start.
LEAST_PIECE_BYTES = 512 << 20


def run_pass(job: Job, name: str, title: str, tasks: Sequence[FileTask]) -> list[Stored | Failure]:
    if not tasks:
        return []
    modality = tasks[0].modality
    name, title, device = (
        f"{modality.name} {name}",
        f"{modality.title}: {title}",
        job.device_for(modality),
    )
    for task in tasks:
        with suppress(OSError):
            job.keep(task.memo_key())
    items, sizes = [_stored_or(task) for task in tasks], [_size(task) for task in tasks]
    counts = _piece_counts(job, items, sizes, device)

    owners, shared, costs = list[int](), list[Stored | FileTask](), list[int]()
    for place, (task, item) in enumerate(zip(tasks, items, strict=True)):
        count = counts.get(place, 1)
        item = _stored_or(task, reread=True) if count > 1 else item
        parts: list[tuple[Stored | FileTask, int]] = [(item, sizes[place])]
        if count > 1 and not isinstance(item, Stored):
            pieces = (replace(task, piece=Piece(number, count)) for number in range(count))
            parts = [(_stored_or(piece), sizes[place] // count) for piece in pieces]
            if isinstance(task, Extract):
                hashing = Hash(modality, task.settings, task.source, task.store, task.hashes)
                parts.append((hashing, sizes[place]))
        owners += [place] * len(parts)
        shared += [part for part, _ in parts]
        costs += [cost for _, cost in parts]

    by_owner = defaultdict(list)
    for place, result in zip(
        owners, job.stage(name, title, shared, device, sizes=costs), strict=True
    ):
        by_owner[place].append(result)
    results = [
        next((own for own in by_owner[place] if isinstance(own, Failure)), by_owner[place][0])
        for place in range(len(tasks))
    ]
    joins = {
        place: replace(tasks[place], pieces=cast(list[Stored], by_owner[place][:count]))
        for place, count in counts.items()
        if len(by_owner[place]) > 1 and isinstance(results[place], Stored)
    }
    if joins:
        joined = job.stage(f"{name} join", f"{title}, joining pieces", list(joins.values()), device)
        for place, result in zip(joins, joined, strict=True):
            results[place] = result
    return results


def _piece_counts(
    job: Job, items: Sequence[Stored | FileTask], sizes: Sequence[int], device: DeviceKind
) -> dict[int, int]:
    """For each file that is over half of one worker's fair share of what is left to do."""
    left = {place: own for place, own in enumerate(items) if isinstance(own, FileTask)}
    large = {place: own for place, own in left.items() if sizes[place] >= 2 * LEAST_PIECE_BYTES}
    if not large or (workers := job.placement.workers.processes(device)) < 2:
        return {}
    half_share = sum(sizes[place] for place in left) / workers / 2
    counts = {}
    for place, task in large.items():
        count = min(math.ceil(sizes[place] / half_share), sizes[place] // LEAST_PIECE_BYTES)
        # A damaged file is its own task's to report.
        with suppress(DamagedFileError):
            splits = task.modality
            if (
                count > 1
                and isinstance(splits, Splits)
                and splits.can_split(task.source, task.settings)
            ):
                counts[place] = count
    return counts


def _stored_or(task: FileTask, *, reread: bool = False) -> Stored | FileTask:
    # A file that cannot be read is its own task's to report.
    with suppress(OSError):
        if (stored := task.stored(reread=reread)) is not None:
            return stored
    return task


def _size(task: FileTask) -> int:
    path = task.source.measurement
    return path.stat().st_size if path.exists() else 0
