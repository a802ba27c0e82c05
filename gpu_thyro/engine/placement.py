"""From the flags to a set of workers, and to a device for each step."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec

from threadpoolctl import threadpool_limits

from gpu_thyro.compute.device import (
    DEVICE_FLAGS,
    CudaProbe,
    DeviceKind,
    count_gpus,
    usable_cores,
)
from gpu_thyro.compute.pace import Workload
from gpu_thyro.engine.local.forks import call_apart
from gpu_thyro.engine.local.workers import LocalWorkers
from gpu_thyro.engine.ray.actors import RayActors
from gpu_thyro.engine.ray.connection import cluster_ray, is_inside_ray, private_ray
from gpu_thyro.engine.workers import Workers
from gpu_thyro.errors import InputError, require_choice

_ADDRESS = re.compile(r"[\w.\[\]:-]+:\d+")
_NO_GAIN = "a GPU is not known to be faster for this work"


def is_installed(library: str) -> bool:
    return find_spec(library) is not None


@dataclass(frozen=True)
class Flags:
    """Where the user asked for the work to run."""

    device: str = "auto"
    ray: str = "auto"
    workers: int | None = None
    trainer: str = "auto"

    def __post_init__(self) -> None:
        require_choice("device", self.device, DEVICE_FLAGS)
        require_choice("trainer", self.trainer, ("auto", "cuml", "sklearn"))
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers must be at least 1, not {self.workers}.")
        if self.ray not in ("auto", "off", "local") and not _ADDRESS.fullmatch(self.ray):
            problem = f"--ray cannot be {self.ray!r}. Give auto, off, local, or HOST:PORT."
            if self.ray.startswith("http"):
                problem += " For a cluster's http address, use `gpu-thyro submit`."
            raise InputError(problem)
        if self.trainer == "cuml" and self.device == "cpu":
            raise InputError("--trainer cuml needs a GPU, but the device is the CPU (as asked).")

    @property
    def demands_gpu(self) -> bool:
        return self.device == "cuda" or self.trainer == "cuml"


@dataclass(frozen=True)
class Choice:
    device: DeviceKind
    reason: str
    is_degraded: bool = False
    """Whether a GPU would have been taken, had a library not been missing."""


class Placement:
    """A GPU is tried only when a step first wants one, because starting CUDA takes seconds."""

    def __init__(self, flags: Flags, local: LocalWorkers, actors: RayActors | None) -> None:
        self.flags, self.local, self._actors = flags, local, actors
        self.workers: Workers = actors or local
        self.ray = "off" if actors is None else "cluster" if actors.is_cluster else "local"
        self.summary = Choice("cpu", "as asked" if flags.device == "cpu" else _NO_GAIN)
        """What `run.json` says of the whole command: the GPU, if any step was given one."""
        if flags.demands_gpu:
            self.summary = self._demanded_gpu()

    @cached_property
    def gpu(self) -> CudaProbe:
        """A worker tries the card, so that the driver holds no memory on any."""
        if self._actors:
            return self._actors.probe_gpus()
        # cuML takes too long to import for each fork to do so.
        return self.local.probe_gpus(in_this_process=self.flags.trainer == "cuml")

    def choose(
        self, title: str, libraries: Sequence[str], workload: Workload | None = None
    ) -> Choice:
        """The device for a step whose CUDA path needs `libraries`.

        Under `auto` it is the GPU only if the `workload`'s pace is better there.
        """
        if self.flags.device == "cpu" or not libraries:
            return Choice("cpu", "as asked" if libraries else "it has no CUDA path")
        if self.flags.device == "auto" and not (workload and self._gains(workload)):
            return Choice("cpu", _NO_GAIN)
        choice = Choice("cuda" if self.gpu.gpus else "cpu", self.gpu.detail)
        if self.gpu.gpus and (missing := self._missing(libraries)):
            lack = f"{title} on a GPU needs {missing}, which the cuda12 or cuda13 extra brings"
            if self.flags.device == "cuda":
                raise InputError(f"{lack}.")
            choice = Choice("cpu", lack, is_degraded=True)
        if self.summary.device == "cpu":
            self.summary = choice
        return choice

    def _gains(self, workload: Workload) -> bool:
        return workload.is_faster_on_gpu(
            cpu_cores=self.workers.cores("cpu"),
            gpu_cores=self.workers.cores("cuda"),
            cards=self.workers.readers("cuda"),
        )

    def _demanded_gpu(self) -> Choice:
        flag = "--device cuda" if self.flags.device == "cuda" else "--trainer cuml"
        if not self.gpu.gpus:
            raise InputError(f"{flag} needs a working GPU, but {self.gpu.detail}.")
        if self.flags.trainer == "cuml" and self._missing(["cuml"]):
            raise InputError("--trainer cuml needs cuML, which the cuda12 or cuda13 extra brings.")
        return Choice("cuda", self.gpu.detail)

    def _missing(self, libraries: Sequence[str]) -> str | None:
        """The first of these that is not installed where the GPUs are, which need not be here."""
        if self._actors and self._actors.is_cluster:
            lacked = self._actors.nodes.lacked_libraries
            return next((name for name in libraries if name in lacked), None)
        return next((name for name in libraries if not is_installed(name)), None)


@contextmanager
def place_work(
    flags: Flags,
    workloads: Sequence[Workload] = (),
    note: Callable[[str], None] = lambda text: None,
) -> Iterator[Placement]:
    """`workloads` are the passes that lie ahead. They say whether several GPUs are worth a Ray."""
    cores, actors = flags.workers or usable_cores(), None
    if _ADDRESS.fullmatch(flags.ray) or (flags.ray == "auto" and is_inside_ray()):
        actors = RayActors(
            partial(cluster_ray, flags.ray), flags.workers, is_cluster=True, note=note
        )
    elif flags.ray != "off":
        gains = flags.device == "auto" and any(
            workload.is_faster_on_gpu(cpu_cores=cores, gpu_cores=cores) for workload in workloads
        )
        gpus = call_apart(count_gpus) if flags.demands_gpu or gains else 0
        if flags.ray == "local" or (gpus > 1 and cores > 1):
            actors = RayActors(partial(private_ray, cores, min(gpus, cores)), cores, note=note)

    with ExitStack() as stack:
        # The statistics between the stages stay on one thread too, whatever `--workers` is.
        stack.enter_context(threadpool_limits(1))
        local = stack.enter_context(
            closing(LocalWorkers(min(cores, usable_cores()) if actors else cores))
        )
        if actors:
            stack.enter_context(closing(actors))
        if actors and actors.is_cluster:
            actors.nodes.require()
            if not actors.cores("cpu"):
                raise InputError(
                    "The Ray cluster has no CPU to work on. Start at least one worker node."
                )
        yield Placement(flags, local, actors)
