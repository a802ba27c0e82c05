"""Tasks on long-lived Ray actors: one per GPU, or one per core.

Ray's own ActorPool stops at the first error and never replaces a dead actor, so the loop is ours.
"""

import logging
import time
import traceback
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from gpu_thyro.compute.device import Device, DeviceKind, probe_cuda
from gpu_thyro.engine.workers import Failure, OnProgress, Result, Task
from gpu_thyro.errors import RunError

_TRIES_PER_TASK = 3
_START_DEADLINE_SECONDS = 300


@dataclass(frozen=True)
class _Raised:
    """An exception comes back as a value: raised, Ray would log it, with any name that it holds."""

    error: BaseException
    trace: str


class _Actor:
    def __init__(self, device: Device) -> None:
        self._device = device
        # A warning can quote a patient's file, and whatever an actor prints stays in Ray's logs.
        warnings.simplefilter("ignore")
        logging.disable()

    def flaw(self) -> str | None:
        """Ray's GPUs are only a count, so each actor tries its own."""
        probe = probe_cuda() if self._device.kind == "cuda" else None
        return probe.detail if probe and not probe.gpus else None

    def run(self, task: Task[Result]) -> Result | _Raised:
        try:
            with threadpool_limits(1):
                return task(self._device, lambda share: None)
        except Exception as error:
            is_plain = isinstance(error, OSError | RunError)
            return _Raised(error if is_plain else RuntimeError(repr(error)), traceback.format_exc())


class RayActors:
    """Connects at first need, so that a run with nothing to compute never starts Ray."""

    def __init__(
        self, connect: Callable[[], AbstractContextManager[None]], most: int | None
    ) -> None:
        self._connect, self._most = connect, most
        self._connection: ExitStack | None = None
        self._actors: list[Any] = []
        self._kind: DeviceKind | None = None

    def close(self) -> None:
        if self._connection:
            with self._connection:
                self._end_actors()
            self._connection = None

    def resources(self) -> tuple[int, int]:
        """The cluster's cores and GPUs."""
        if self._connection is None:
            connection = ExitStack()
            connection.enter_context(self._connect())
            self._connection = connection
        import ray

        totals = ray.cluster_resources()
        return int(totals.get("CPU", 0)), int(totals.get("GPU", 0))

    def map(
        self,
        tasks: Sequence[Task[Result]],
        device: DeviceKind,
        on_progress: OnProgress,
        sizes: Sequence[int] | None = None,
    ) -> Iterator[tuple[int, Result | Failure]]:
        if not tasks:
            return
        self._staff(device, len(tasks))
        import ray

        waiting, crashes = deque(range(len(tasks))), Counter[int]()
        # What each actor is doing: a task's number, or None while it is starting.
        busy: dict[Any, tuple[Any, int | None]] = {
            actor.flaw.remote(): (actor, None) for actor in self._actors
        }
        unfinished, last_sign_of_life, failed_starts = len(tasks), time.monotonic(), 0
        while unfinished:
            ready, _ = ray.wait(list(busy), timeout=1.0)
            if ready or any(number is not None for _, number in busy.values()):
                last_sign_of_life = time.monotonic()
            elif time.monotonic() - last_sign_of_life > _START_DEADLINE_SECONDS:
                raise RunError(f"Ray granted no {device} worker in {_START_DEADLINE_SECONDS} s.")
            for call in ready:
                actor, number = busy.pop(call)
                try:
                    value = ray.get(call)
                except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
                    actor = self._replace(actor, device)
                    busy[actor.flaw.remote()] = actor, None
                    if number is None:
                        failed_starts += 1
                        if failed_starts > _TRIES_PER_TASK * len(self._actors):
                            raise RunError(
                                f"Ray's workers keep failing to start: {error}"
                            ) from None
                        continue
                    crashes[number] += 1
                    if crashes[number] < _TRIES_PER_TASK:
                        waiting.appendleft(number)
                    else:
                        unfinished -= 1
                        yield number, Failure(f"It crashed its worker {_TRIES_PER_TASK} times.")
                    continue
                if isinstance(value, _Raised):
                    value.error.add_note(f"In a Ray actor:\n{value.trace}")
                    raise value.error
                if number is None and value:
                    raise RunError(f"A Ray worker was given a GPU that does not work: {value}.")
                if waiting:
                    following = waiting.popleft()
                    busy[actor.run.remote(tasks[following])] = actor, following
                if number is not None:
                    unfinished -= 1
                    yield number, value

    def _staff(self, kind: DeviceKind, wanted: int) -> None:
        cpus, gpus = self.resources()
        available = gpus if kind == "cuda" else cpus
        if not available:
            raise RunError(
                f"The Ray cluster has no {'GPU' if kind == 'cuda' else 'CPU'} to work on."
            )
        # Actors of the other kind would hold the cores or cards that these need.
        if kind != self._kind:
            self._end_actors()
            self._kind = kind
        while len(self._actors) < min(wanted, available, self._most or available):
            self._actors.append(self._new_actor(kind))

    def _new_actor(self, kind: DeviceKind) -> Any:
        import ray

        actor_class = ray.remote(_Actor).options(num_cpus=1, num_gpus=int(kind == "cuda"))
        return actor_class.remote(Device(kind, threads=1))

    def _replace(self, dead: Any, kind: DeviceKind) -> Any:
        import ray

        ray.kill(dead)
        place = self._actors.index(dead)
        self._actors[place] = self._new_actor(kind)
        return self._actors[place]

    def _end_actors(self) -> None:
        import ray

        while self._actors:
            ray.kill(self._actors.pop())
