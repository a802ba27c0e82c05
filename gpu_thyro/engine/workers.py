"""What it means to map tasks over workers, and how this process does it alone."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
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
    def map(
        self,
        tasks: Sequence[Task[Result]],
        device: DeviceKind,
        on_progress: OnProgress,
        *,
        threaded: bool,
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Each task's number and result, as they finish.

        A `threaded` task can use many cores by itself.
        """


@dataclass(frozen=True)
class ThisProcess:
    threads: int

    def map(
        self,
        tasks: Sequence[Task[Result]],
        device: DeviceKind,
        on_progress: OnProgress,
        *,
        threaded: bool,
    ) -> Iterator[tuple[int, Result | Failure]]:
        # One BLAS thread, as in an actor: its rounding depends on how a product is split.
        with threadpool_limits(1):
            if threaded or device == "cuda":
                for number, task in enumerate(tasks):
                    yield number, task(Device(device, self.threads), partial(on_progress, number))
                return
            pool = ThreadPoolExecutor(self.threads)
            try:
                numbers = {
                    pool.submit(task, Device(device, 1), partial(on_progress, number)): number
                    for number, task in enumerate(tasks)
                }
                for future in as_completed(numbers):
                    yield numbers[future], future.result()
            finally:
                pool.shutdown(cancel_futures=True)
