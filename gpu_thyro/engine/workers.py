"""What it means to map tasks over workers, and how this process does it alone."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from threadpoolctl import threadpool_limits

from gpu_thyro.compute.device import Device, DeviceKind

Result = TypeVar("Result")

Task = Callable[[Device, Callable[[float], None]], Result]
"""Picklable. Given its device, and a function to tell what share of it is done."""

OnProgress = Callable[[int, float], None]


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a task whose input could not be used."""

    reason: str


class Workers(Protocol):
    def require(self, inputs: Iterable[Path], folder: Path) -> None:
        """Raise `InputError` unless every worker can read `inputs`, and write in `folder`."""

    def processes(self, device: DeviceKind) -> int:
        """How many share the work. Within one, threads share a large file by themselves."""

    def map(
        self,
        tasks: Sequence[Task[Result]],
        device: DeviceKind,
        on_progress: OnProgress,
        sizes: Sequence[int] | None = None,
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Each task's number and result, as they finish. `sizes` are the tasks' relative costs."""


@dataclass(frozen=True)
class ThisProcess:
    threads: int

    def require(self, inputs: Iterable[Path], folder: Path) -> None:
        """What this process has opened, it can see."""

    def processes(self, device: DeviceKind) -> int:
        return 1

    def map(
        self,
        tasks: Sequence[Task[Result]],
        device: DeviceKind,
        on_progress: OnProgress,
        sizes: Sequence[int] | None = None,
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Tasks overlap, and share the threads. Only fits on a GPU go one at a time."""
        is_serial = device == "cuda" and not sizes
        costs = [size + 1 for size in sizes or [0] * len(tasks)]
        total, abandoned = sum(costs), threading.Event()

        def run(number: int) -> Result:
            def progress(share: float) -> None:
                if abandoned.is_set():
                    raise CancelledError
                on_progress(number, share)

            share = 1.0 if is_serial else costs[number] / total
            return tasks[number](Device(device, math.ceil(share * self.threads)), progress)

        pool = ThreadPoolExecutor(1 if is_serial else self.threads)
        # One BLAS thread, as in an actor: its rounding depends on how a product is split.
        with threadpool_limits(1):
            try:
                numbers = {pool.submit(run, number): number for number in range(len(tasks))}
                for future in as_completed(numbers):
                    yield numbers[future], future.result()
            finally:
                abandoned.set()
                pool.shutdown(cancel_futures=True)
