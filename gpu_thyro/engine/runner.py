"""Running whatever is not cached yet, with a progress bar and a record of each step."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from gpu_thyro.compute.device import Device, DeviceKind
from gpu_thyro.compute.pace import Workload
from gpu_thyro.engine.cache import Cache, Cached
from gpu_thyro.engine.hashes import HashMemory
from gpu_thyro.engine.local.standby import Standby
from gpu_thyro.engine.placement import Placement
from gpu_thyro.engine.progress import Listener
from gpu_thyro.engine.workers import Failure, OnProgress, Result, Task, Work
from gpu_thyro.errors import RunError
from gpu_thyro.modality.passes import Progress

MEMORY_ADVICE = "Memory may have run out: the same command resumes, and fewer --workers need less."

Job = Callable[[Progress], Result]
"""Work that is not cached. Telling of its progress raises, once the command has been stopped."""

_Start = Callable[[OnProgress], Iterator[tuple[int, Any]]]


@dataclass(frozen=True)
class Step:
    """Tasks of one kind, such as a modality's fits. It is one entry of `stages` in `run.json`."""

    name: str
    items: Sequence[Cached | Task[Cached | Failure]]
    """Each is either a cached result, or the task that will make it."""
    device: DeviceKind = "cpu"
    sizes: Sequence[int] | None = None
    """For tasks that read files, the bytes that each reads."""


class Runner:
    """One command's workers and cache, and what it has done and warned of so far."""

    def __init__(
        self, folder: Path, placement: Placement, listener: Listener, standby: Standby | None = None
    ) -> None:
        self.placement, self.listener, self._standby = placement, listener, standby
        self.cache = Cache(folder / "results")
        self.hashes = HashMemory(folder / "hashes")
        self.started = datetime.now(UTC)
        self.warnings: list[str] = []
        self._notes: set[str] = set()
        self.record: list[dict[str, Any]] = []
        self.keys_in_use: set[str] = set()
        """The cached results that this command needs. The others are deleted when it ends."""

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.listener.warning(text)

    def device_for(
        self, title: str, libraries: Sequence[str], workload: Workload | None = None
    ) -> DeviceKind:
        """Choose a step's device as `Placement.choose` does, and tell the user of the choice."""
        choice = self.placement.choose(title, libraries, workload)
        note = f"Device for {title}: {choice.device} ({choice.reason})."
        if choice.is_degraded:
            self.warn(f"{choice.reason}; it runs on the CPU.")
        elif libraries and note not in self._notes:
            self._notes.add(note)
            self.listener.note(note)
        return choice.device

    @contextmanager
    def expecting(self, fits: int, example: object) -> Iterator[None]:
        """While this lasts, reading a file means that fits will follow, so their workers start."""
        self.placement.local.expect(fits, example)
        yield
        self.placement.local.expect(0, None)

    def run(self, title: str, steps: Sequence[Step]) -> list[list[Cached | Failure]]:
        """For each step, the results of its items in their order. The steps share the workers."""
        results = [list[Any](step.items) for step in steps]
        pending = [
            (step_number, place, Work(item, step.device, step.sizes[place] if step.sizes else None))
            for step_number, step in enumerate(steps)
            for place, item in enumerate(step.items)
            if not isinstance(item, Cached)
        ]
        # The largest files go first, so that none of them is left to finish alone. Among tasks
        # that read no file, the first of each step goes first. It may have to compile loops,
        # which the step's other tasks can then load.
        pending.sort(key=lambda entry: (-(entry[2].size or 0), entry[1] > 0))
        seconds, clock = [0.0] * len(steps), time.perf_counter()
        total, works = sum(map(len, results)), [work for _, _, work in pending]
        start = partial(self.placement.workers.map, works)
        for number, result in self._with_progress(title, start, total, total - len(works)):
            step_number, place, _ = pending[number]
            results[step_number][place] = result
            # Each wait counts for the step that ended it, so the steps add up to the time taken.
            now = time.perf_counter()
            seconds[step_number], clock = seconds[step_number] + now - clock, now
        for step, done, took in zip(steps, results, seconds, strict=True):
            self._record(step, [result for result in done if isinstance(result, Cached)], took)
        return results

    def call(
        self, title: str, jobs: Sequence[Job[Result]], *, is_portable: bool = True
    ) -> list[Result]:
        """The jobs' results, in their order. Their data stay on this machine."""
        works = [Work(partial(_call, job), is_portable=is_portable) for job in jobs]
        return self._collect(title, partial(self.placement.local.map, works), len(works))

    def begin(self, title: str, jobs: Sequence[Job[Result]]) -> Callable[[], list[Result]]:
        """Start the jobs in the standby process, if any. Returns a function that waits for them."""
        standby, self._standby = self._standby, None
        if not standby or not jobs:
            return partial(self.call, title, jobs)
        results = standby.begin([Work(partial(_call, job)) for job in jobs])
        return partial(self._collect, title, lambda on_progress: results, len(jobs))

    def _collect(self, title: str, start: _Start, count: int) -> list[Any]:
        results = dict(self._with_progress(title, start, count))
        for result in results.values():
            if isinstance(result, Failure):
                raise RunError(f"{title} failed. {result.reason} {MEMORY_ADVICE}")
        return [results[number] for number in range(count)]

    def _with_progress(
        self, title: str, start: _Start, total: int, done: int = 0
    ) -> Iterator[tuple[int, Any]]:
        """Of the `total` items, `done` needed no work."""
        if not total:
            return
        under_way = dict[int, float]()

        def on_progress(number: int, share: float) -> None:
            under_way[number] = share
            self.listener.progress(done + sum(under_way.copy().values()))

        self.listener.stage(title, total)
        self.listener.progress(done)
        for number, result in start(on_progress):
            done += 1
            on_progress(number, 0.0)
            del under_way[number]
            yield number, result

    def _record(self, step: Step, results: Sequence[Cached], seconds: float) -> None:
        self.keys_in_use.update(result.key for result in results)
        self.record.append(
            {
                "stage": step.name,
                "items": len(step.items),
                "reused": sum(isinstance(item, Cached) for item in step.items),
                "device": "+".join(sorted({result.notes["device"] for result in results})),
                "library": "+".join(sorted({result.notes["library"] for result in results})),
                "seconds": round(seconds, 3),
            }
        )


def _call(job: Job[Result], device: Device, progress: Progress) -> Result:
    return job(progress)
