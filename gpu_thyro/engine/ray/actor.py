"""What runs inside one Ray actor."""

import logging
import sys
import traceback
import warnings
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from threadpoolctl import threadpool_limits

from gpu_thyro.compute.device import Device, DeviceKind, probe_cuda
from gpu_thyro.engine.local.relief import Relief
from gpu_thyro.engine.local.spawned import SpawnedPool
from gpu_thyro.engine.workers import Result, Task
from gpu_thyro.errors import RunError


@dataclass(frozen=True)
class Raised:
    """An exception comes back as a value: raised, Ray would log it, with any name that it holds."""

    error: BaseException
    trace: str


@dataclass(frozen=True)
class Greeting:
    node: str
    flaw: str | None
    """Why the actor's GPU does not work, if it does not."""


class Actor:
    """A GPU actor runs several tasks at once, each on a thread of its own."""

    def __init__(self, kind: DeviceKind) -> None:
        self._kind = kind
        self._relief: Relief | None = None
        _keep_quiet()

    @cached_property
    def _flaw(self) -> str | None:
        """Ray's GPUs are only a count, so each actor tries its own."""
        probe = probe_cuda() if self._kind == "cuda" else None
        return probe.detail if probe and not probe.gpus else None

    def greet(self) -> Greeting:
        import ray

        return Greeting(ray.get_runtime_context().get_node_id(), self._flaw)

    def take_cores(self, cores: int) -> None:
        """The processes that share these cores end when this one does."""
        self._relief = self._relief or Relief(SpawnedPool(), cores, _keep_quiet)

    def run(self, task: Task[Result], device: Device, reads_file: bool) -> Result | Raised:
        try:
            _use_one_blas_thread(len(sys.modules))
            if reads_file and self._relief:
                # If the file kills its process it is tried here, where a crash is dealt with.
                with suppress(BrokenExecutor):
                    return self._relief.run(task, device, lambda share: None)
            return task(device, lambda share: None)
        except Exception as error:
            is_plain = isinstance(error, OSError | RunError)
            return Raised(error if is_plain else RuntimeError(repr(error)), traceback.format_exc())


def _keep_quiet() -> None:
    """A warning can quote a patient's file, and whatever an actor prints stays in Ray's logs."""
    warnings.simplefilter("ignore")
    logging.disable()


@lru_cache(maxsize=1)
def _use_one_blas_thread(_modules_loaded: int) -> None:
    """Finding the thread pools takes longer than a small task, and only an import can add one."""
    threadpool_limits(1)
