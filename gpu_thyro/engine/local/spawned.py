"""Worker processes that start afresh, for where this one cannot be forked.

loky starts them without importing the user's script again, as `multiprocessing` would.
"""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from functools import partial

from loky import ProcessPoolExecutor

from gpu_thyro.engine.local.calls import DIED, Done, attempt, run_apart
from gpu_thyro.engine.local.one_thread import ONE_THREAD
from gpu_thyro.engine.workers import Task


class Spawned:
    """One process. Each has its own executor, because a process that dies breaks its executor."""

    def __init__(self, example: object) -> None:
        """Receiving `example` makes the process import what tasks of that kind need."""
        self._executor = ProcessPoolExecutor(
            1, initializer=_prepare, initargs=(os.getpid(),), env=ONE_THREAD
        )
        self._ready = self._executor.submit(_warm_up, example)
        self._has_died = False

    def work(
        self, turns: Iterator[int], task_of: Callable[[int], Task], tell: Callable[[Done], None]
    ) -> None:
        """Once the process is ready, give it tasks for as long as any are left."""
        if self._has_died or attempt(0, self._ready.result).error:
            return
        for number in turns:
            done = attempt(number, partial(self._run, task_of(number)))
            self._has_died = isinstance(done.error, BrokenExecutor)
            tell(Done(number, DIED) if self._has_died else done)
            if self._has_died:
                return

    def end(self) -> None:
        self._executor.shutdown(kill_workers=True)

    def _run(self, task: Task) -> object:
        return self._executor.submit(run_apart, task).result()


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
