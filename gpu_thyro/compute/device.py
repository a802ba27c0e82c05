"""Choosing between the CPU and a CUDA GPU, and saying why."""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Literal

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.errors import InputError, require_choice

DeviceKind = Literal["cpu", "cuda"]
DEVICE_FLAGS = ("auto", "cpu", "cuda")


@cache
def usable_cores() -> int:
    """The cores that this process may use, which a scheduler or a container may have cut down."""
    from loky import cpu_count

    return cpu_count()


@dataclass(frozen=True)
class Device:
    """Where one process does its heavy work, and how many CPU threads it may use there."""

    kind: DeviceKind
    threads: int


@dataclass(frozen=True)
class CudaProbe:
    """How many GPUs work here, with the first one's name or else the reason for none."""

    gpus: int
    detail: str
    most_processes: int = 1
    """How many processes the first GPU has room for."""


def probe_cuda() -> CudaProbe:
    """Compile and run a kernel: CuPy imports without a driver, so an import proves nothing."""
    if find_spec("cupy") is None:
        return CudaProbe(0, "CuPy is not installed; the cuda12 or cuda13 extra brings it")
    try:
        gpu = current_gpu()
        gpu.run_trial_kernel()
        return CudaProbe(gpu.count(), gpu.name(), gpu.most_processes())
    except Exception as error:  # CuPy's loader, compiler and driver share no base class.
        if "cudaErrorInsufficientDriver" in str(error):
            return CudaProbe(0, "there is no NVIDIA driver, or it is too old for this CuPy")
        if "cudaErrorNoDevice" in str(error):
            return CudaProbe(0, "the NVIDIA driver shows this process no GPU")
        return CudaProbe(0, f"CuPy could not run a kernel ({error})")


def count_gpus() -> int:
    """How many GPUs the driver shows. Unlike `probe_cuda`, this takes no memory on any of them."""
    if find_spec("cupy") is None:
        return 0
    try:
        return current_gpu().count()
    except Exception:  # CuPy's loader and driver share no base class.
        return 0


def choose_device(requested: str, *, gains_from_gpu: bool) -> DeviceKind:
    """This machine's device for `auto`, `cpu` or `cuda`, outside a study."""
    require_choice("device", requested, DEVICE_FLAGS)
    if requested == "cpu" or (requested == "auto" and not gains_from_gpu):
        return "cpu"
    probe = probe_cuda()
    if requested == "cuda" and not probe.gpus:
        raise InputError(f"--device cuda needs a working GPU, but {probe.detail}.")
    return "cuda" if probe.gpus else "cpu"
