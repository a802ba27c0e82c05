"""Choosing between the CPU and a CUDA GPU, and saying why."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.errors import InputError, require_choice

DeviceKind = Literal["cpu", "cuda"]
DEVICE_FLAGS = ("auto", "cpu", "cuda")


def usable_cores() -> int:
    """The cores that this process may use, which a scheduler may have cut down."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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


def probe_cuda() -> CudaProbe:
    """Compile and run a kernel: CuPy imports without a driver, so an import proves nothing."""
    if find_spec("cupy") is None:
        return CudaProbe(0, "CuPy is not installed; the cuda12 or cuda13 extra brings it")
    try:
        gpu = current_gpu()
        gpu.run_trial_kernel()
        return CudaProbe(gpu.count(), gpu.name())
    except Exception as error:  # CuPy's loader, compiler and driver share no base class.
        if "cudaErrorInsufficientDriver" in str(error):
            return CudaProbe(0, "there is no NVIDIA driver, or it is too old for this CuPy")
        if "cudaErrorNoDevice" in str(error):
            return CudaProbe(0, "the NVIDIA driver shows this process no GPU")
        return CudaProbe(0, f"CuPy could not run a kernel ({error})")


@dataclass(frozen=True)
class DeviceChoice:
    kind: DeviceKind
    reason: str
    gpus: int = 0
    is_automatic: bool = False


def choose_device(requested: str) -> DeviceChoice:
    """The device of this machine for `auto`, `cpu` or `cuda`."""
    require_choice("device", requested, DEVICE_FLAGS)
    if requested == "cpu":
        return DeviceChoice("cpu", "as asked")
    probe = probe_cuda()
    if requested == "cuda" and not probe.gpus:
        raise InputError(f"--device cuda needs a working GPU, but {probe.detail}.")
    return DeviceChoice(
        "cuda" if probe.gpus else "cpu", probe.detail, probe.gpus, requested == "auto"
    )
