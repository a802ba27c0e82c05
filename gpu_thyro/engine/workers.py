"""What it means to map tasks over workers, whether they are on this machine or on Ray."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from gpu_thyro.compute.device import Device, DeviceKind

Result = TypeVar("Result")

Task = Callable[[Device, Callable[[float], None]], Result]
"""A picklable function of its device, and of a function to tell what share of it is done."""

OnProgress = Callable[[int, float], None]
"""It is told a task's number, and the share of that task that is done."""

STILL_WORKING = -1
"""Stands for a task's number beside the sum of other processes' shares."""


@dataclass(frozen=True)
class Work:
    task: Task[Any]
    device: DeviceKind = "cpu"
    size: int | None = None
    """For a task that reads a file, its bytes. Such a task can use several threads."""
    is_portable: bool = True
    """Whether it can be pickled. If not, only this process or a fork of it can run it."""

    def threads(self, cores: int, bytes_left: float) -> int:
        """Its share of the cores, so that a last or a large file does not leave the others idle."""
        share = (self.size or 0) / max(bytes_left, 1)
        return min(max(math.ceil(share * cores), 1), cores)


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a task whose input could not be used."""

    reason: str


class Workers(Protocol):
    def require(self, inputs: Iterable[Path], folder: Path) -> None:
        """Raise `InputError` unless every worker can read `inputs`, and write in `folder`."""

    def readers(self, device: DeviceKind) -> int:
        """How many processes read files. Within one, threads share a large file by themselves."""

    def cores(self, device: DeviceKind) -> int:
        """How many cores serve the work on this kind of device."""

    def map(self, works: Sequence[Work], on_progress: OnProgress) -> Iterator[tuple[int, Any]]:
        """Start the tasks in order, and yield each one's number and result or `Failure`."""
