"""Sharing tasks among this machine's cores.

This process is itself one of the workers. The others are forked for each list of tasks where that
is safe. Elsewhere they take seconds to start, so they are spawned only for long work, and are kept.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from gpu_thyro.compute.device import CudaProbe, DeviceKind, probe_cuda
from gpu_thyro.engine.local.forks import call_apart
from gpu_thyro.engine.local.spawned import SpawnedPool
from gpu_thyro.engine.local.under_way import UnderWay
from gpu_thyro.engine.workers import OnProgress, Work

SPAWN_AFTER_SECONDS = 0.25
"""Where there is no forking, processes are started only once a `map` has taken this long."""

_GRACE_SECONDS = 0.5


class LocalWorkers:
    """Spawned processes last until `close`. After a `map` has raised, only close it."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._spawned = SpawnedPool()
        self._expected: tuple[int, object] = (0, None)
        self._latest: UnderWay | None = None
        self._gpu_processes = 1

    def probe_gpus(self, *, in_this_process: bool = False) -> CudaProbe:
        """Once CUDA has started in this process it stays for every task, and nothing is forked."""
        probe = probe_cuda() if in_this_process or self._cores == 1 else call_apart(probe_cuda)
        self._gpu_processes = probe.most_processes
        return probe

    def expect(self, count: int, example: object) -> None:
        """Let processes be spawned while files are still being read, for tasks that will follow."""
        self._expected = count, example

    def close(self) -> None:
        """A thread that is deep in a library is left behind, and stops at its next progress."""
        if self._latest:
            self._latest.cancel()
        self._spawned.close()
        if self._latest:
            self._latest.wait(_GRACE_SECONDS)

    def require(self, inputs: Iterable[Path], folder: Path) -> None:
        """Every worker here sees what this process sees."""

    def readers(self, device: DeviceKind) -> int:
        return 1

    def cores(self, device: DeviceKind) -> int:
        return self._cores

    def map(self, works: Sequence[Work], on_progress: OnProgress) -> Iterator[tuple[int, Any]]:
        if not works:
            return
        libraries, began = ThreadpoolController(), time.monotonic()
        under_way = UnderWay(works, self._cores, self._spawned, on_progress, libraries)
        self._latest = under_way
        with libraries.limit(limits=1):
            under_way.start(self._gpu_processes)
            if under_way.can_use_spawned:
                under_way.enlist(self._spawned.processes)
            for _ in works:
                done = None
                while done is None:
                    if time.monotonic() - began >= SPAWN_AFTER_SECONDS:
                        self._spawn_for(under_way)
                    done = under_way.next_done()
                if done.error:
                    raise done.error
                yield done.number, done.result
            # No thread may be left, or the next map could not fork.
            under_way.cancel()
            under_way.wait()
            self._latest = None

    def _spawn_for(self, under_way: UnderWay) -> None:
        if under_way.can_use_spawned:
            wanted, example = under_way.waiting() or self._expected
            under_way.enlist(self._spawned.grow_to(min(wanted, self._cores - 1), example))
