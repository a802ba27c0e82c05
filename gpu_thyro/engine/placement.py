"""From the `--device`, `--ray` and `--workers` flags to a device and a set of workers."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from gpu_thyro.compute.device import DEVICE_FLAGS, DeviceChoice, choose_device, usable_cores
from gpu_thyro.engine.actors import RayActors
from gpu_thyro.engine.connection import cluster_ray, is_inside_ray, private_ray
from gpu_thyro.engine.workers import ThisProcess, Workers
from gpu_thyro.errors import InputError, require_choice

_ADDRESS = re.compile(r"(ray://)?[\w.\[\]:-]+:\d+")


@dataclass(frozen=True)
class Placement:
    device: DeviceChoice
    workers: Workers
    ray: str
    """`off`, `local` or `cluster`."""


@contextmanager
def place_work(device: str, ray: str, workers: int | None) -> Iterator[Placement]:
    require_choice("device", device, DEVICE_FLAGS)
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    if ray not in ("auto", "off", "local") and not _ADDRESS.fullmatch(ray):
        raise InputError(f"--ray cannot be {ray!r}. Give auto, off, local, or HOST:PORT.")

    if _ADDRESS.fullmatch(ray) or (ray == "auto" and is_inside_ray()):
        with closing(RayActors(partial(cluster_ray, ray), workers)) as actors:
            yield Placement(_cluster_device(device, gpus=actors.resources()[1]), actors, "cluster")
        return

    choice, cores = choose_device(device), workers or usable_cores()
    if ray == "local" or (ray == "auto" and choice.gpus > 1 and cores > 1):
        with closing(RayActors(partial(private_ray, cores, choice.gpus), cores)) as actors:
            yield Placement(choice, actors, "local")
    else:
        yield Placement(choice, ThisProcess(cores), "off")


def _cluster_device(requested: str, gpus: int) -> DeviceChoice:
    """The driver may have no GPU of its own, so the cluster's count decides."""
    if requested == "cpu":
        return DeviceChoice("cpu", "as asked")
    if requested == "cuda" and not gpus:
        raise InputError("--device cuda needs a GPU, but the Ray cluster has none.")
    reason = f"the cluster has {gpus} GPUs"
    return DeviceChoice("cuda" if gpus else "cpu", reason, gpus, requested == "auto")
