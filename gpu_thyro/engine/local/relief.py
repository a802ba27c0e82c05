"""Handing files from this process's threads to spawned processes, where it cannot be forked.

A field holds the GIL for part of its time, so threads alone keep only a few cores busy, and fewer
still once a GPU has taken over the rest. Each process has its own CUDA context on the same card.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.compute.device import Device, DeviceKind, probe_cuda
from gpu_thyro.engine.local.spawned import Spawned, SpawnedPool
from gpu_thyro.engine.workers import Result, Task

# Fewer threads seldom wait for the GIL. Starting the processes costs about this long.
LEAST_THREADS, LEAST_BUSY_SECONDS = 4, 5.0


class Relief:
    """A thread waits while a process works for it, so no more cores are busy than before."""

    def __init__(
        self, pool: SpawnedPool, cores: int, prepare: Callable[[], None] | None = None
    ) -> None:
        """Each process runs `prepare` before it is given a file."""
        self._pool, self._cores, self._prepare = pool, cores, prepare
        self._lock = threading.Lock()
        self._idle: list[Spawned] = []
        self._in_flight, self._busy_since, self._is_called = 0, 0.0, False

    def run(self, task: Task[Result], device: Device, progress: Callable[[float], None]) -> Result:
        """Run the task here unless a process is free. If that dies, raise `BrokenExecutor`."""
        if device.threads > 1:
            return task(device, progress)
        with self._counted(device.kind):
            try:
                process = self._idle.pop()
            except IndexError:
                return task(device, progress)
            try:
                return process.run(task, device.kind)
            finally:
                if not process.has_died:
                    self._idle.append(process)

    @contextmanager
    def _counted(self, kind: DeviceKind) -> Iterator[None]:
        with self._lock:
            now = time.monotonic()
            if not self._in_flight:
                self._busy_since = now
            self._in_flight += 1
            has_lasted = now - self._busy_since >= LEAST_BUSY_SECONDS
            is_due = has_lasted and self._in_flight >= LEAST_THREADS and not self._is_called
            self._is_called |= is_due
        try:
            if is_due:
                self._call_for_processes(kind)
            yield
        finally:
            with self._lock:
                self._in_flight -= 1

    def _call_for_processes(self, kind: DeviceKind) -> None:
        count = self._cores - 1
        if kind == "cuda":
            count = min(count, current_gpu().most_processes() - 1)
        modules = [name for name in list(sys.modules) if name.startswith("gpu_thyro.")]
        self._pool.grow_to(count)
        for process in self._pool.processes[:count]:
            # A process that has died, or has been ended, takes no more calls.
            with suppress(RuntimeError):
                ready = process.call(_get_ready, self._prepare, modules, kind)
                ready.add_done_callback(partial(self._admit, process))

    def _admit(self, process: Spawned, ready: Future[bool]) -> None:
        if not ready.cancelled() and not ready.exception() and ready.result():
            self._idle.append(process)


def _get_ready(
    prepare: Callable[[], None] | None, modules: Sequence[str], kind: DeviceKind
) -> bool:
    """Whether this process can work. Another program may have filled the card meanwhile."""
    if prepare:
        prepare()
    for name in modules:
        import_module(name)
    return kind == "cpu" or probe_cuda().gpus > 0
