"""Worker processes that start afresh, for where this one cannot be forked.

loky starts them without importing the user's script again, as `multiprocessing` would.
"""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import partial

from loky import ProcessPoolExecutor

from gpu_thyro.compute.device import Device, DeviceKind
from gpu_thyro.engine.local.calls import DIED, Done, attempt
from gpu_thyro.engine.local.one_thread import ONE_THREAD
from gpu_thyro.engine.local.room import room_for_processes
from gpu_thyro.engine.workers import Result, Task


class Spawned:
    """One process. Each has its own executor, because a process that dies breaks its executor."""

    def __init__(self, example: object) -> None:
        """Receiving `example` makes the process import what tasks of that kind need."""
        self._executor = ProcessPoolExecutor(
            1, initializer=_prepare, initargs=(os.getpid(),), env=ONE_THREAD
        )
        self._ready = self._executor.submit(_warm_up, example)
        self.has_died = False

    def call(self, function: Callable[..., Result], *arguments: object) -> Future[Result]:
        return self._executor.submit(function, *arguments)

    def run(self, task: Task[Result], kind: DeviceKind = "cpu") -> Result:
        """Raises `BrokenExecutor` if the process dies."""
        try:
            return self.call(_run, task, kind).result()
        except BrokenExecutor:
            self.has_died = True
            raise

    def work(
        self, turns: Iterator[int], task_of: Callable[[int], Task], tell: Callable[[Done], None]
    ) -> None:
        """Once the process is ready, give it tasks for as long as any are left."""
        if self.has_died or attempt(0, self._ready.result).error:
            return
        for number in turns:
            done = attempt(number, partial(self.run, task_of(number)))
            tell(Done(number, DIED) if self.has_died else done)
            if self.has_died:
                return

    def end(self) -> None:
        self._executor.shutdown(kill_workers=True)


class SpawnedPool:
    """Processes that are started as they are wanted, by any thread, and last until `close`."""

    def __init__(self) -> None:
        self.processes: list[Spawned] = []
        self._lock, self._is_closed = threading.Lock(), False

    def grow_to(self, count: int, example: object = None) -> list[Spawned]:
        """Start as many of the missing processes as there is room for, and return those."""
        with self._lock:
            had = len(self.processes)
            if count > had and not self._is_closed:
                missing = min(count, room_for_processes()) - had
                self.processes += [Spawned(example) for _ in range(missing)]
            return self.processes[had:]

    def close(self) -> None:
        with self._lock, ThreadPoolExecutor(len(self.processes) + 1) as ending:
            self._is_closed = True
            for process in self.processes:
                ending.submit(process.end)


def _run(task: Task[Result], kind: DeviceKind) -> Result:
    """A task has one thread here, and nobody to tell of its progress."""
    return task(Device(kind, 1), lambda share: None)


def _prepare(driver: int) -> None:
    """Leave Ctrl-C to the driver, which ends its workers; and end too if the driver is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _warm_up(example: object) -> None:
    # The modules that came with the example stay, so the garbage collector can pass them over.
    gc.freeze()
