"""Everything that we ask of CuPy. The tests stand a host-executed CuPy in its place."""

import re
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

DeviceArray = Any

# Unfused multiply-adds round as the CPU path's do, so that both devices pick the same peaks.
COMPILE_OPTIONS = ("--fmad=false",)

_KERNEL = re.compile(r'extern "C" __global__ void\s+(\w+)\(([^)]*)\)')
_PARAMETER = re.compile(r"(?:const )?(long long|unsigned char|\w+)(\*?) (?:__restrict__ )?(\w+)")
_C_TYPES: dict[str, type[np.generic]] = {
    "bool": np.bool_,
    "unsigned char": np.uint8,
    "float": np.float32,
    "double": np.float64,
    "int": np.int32,
    "long long": np.int64,
}


@dataclass(frozen=True)
class _Parameter:
    name: str
    dtype: type[np.generic]
    is_array: bool


class Kernels:
    """The kernels of one `.cu` file, launched with arguments checked against their signatures.

    CuPy passes whatever bytes it is given: a Python int for an `int`, or an array of the wrong
    type, gives wrong numbers and no error.
    """

    def __init__(self, cupy: Any, source: str) -> None:
        self._cupy = cupy
        self._module = cupy.RawModule(code=source, options=COMPILE_OPTIONS)
        self._signatures = {
            kernel: [
                _Parameter(name, _C_TYPES[c_type], bool(star))
                for c_type, star, name in _PARAMETER.findall(parameters)
            ]
            for kernel, parameters in _KERNEL.findall(source)
        }

    def launch(
        self, kernel: str, blocks: int, threads: int, *arguments: Any, shared_bytes: int = 0
    ) -> None:
        typed = tuple(
            self._typed(kernel, parameter, argument)
            for parameter, argument in zip(self._signatures[kernel], arguments, strict=True)
        )
        if blocks:
            function = self._module.get_function(kernel)
            function((blocks,), (threads,), typed, shared_mem=shared_bytes)

    def _typed(self, kernel: str, parameter: _Parameter, argument: Any) -> Any:
        if not parameter.is_array:
            return parameter.dtype(argument)
        if not (
            isinstance(argument, self._cupy.ndarray)
            and argument.dtype == parameter.dtype
            and argument.flags.c_contiguous
        ):
            raise TypeError(
                f"{kernel}: {parameter.name} must be a contiguous device array "
                f"of {parameter.dtype.__name__}"
            )
        return argument


class Gpu:
    """CUDA device 0 of this process. Ray shows each actor its own card under that number."""

    def __init__(self) -> None:
        import cupy
        import cupyx

        self._cupy, self._cupyx = cupy, cupyx
        self._kernels: dict[Path, Kernels] = {}
        self._lanes: dict[int, Any] = {}
        self.turn = threading.RLock()
        """Held while launching, so that threads decode together but fill the card one by one."""

    def count(self) -> int:
        return int(self._cupy.cuda.runtime.getDeviceCount())

    def name(self) -> str:
        return str(self._cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())

    def free_bytes(self) -> int:
        """What the driver has free, and what CuPy's pool holds unused."""
        free, _total = self._cupy.cuda.runtime.memGetInfo()
        return int(free + self._cupy.get_default_memory_pool().free_bytes())

    def kernels(self, source: Path) -> Kernels:
        if source not in self._kernels:
            self._kernels[source] = Kernels(self._cupy, source.read_text(encoding="utf-8"))
        return self._kernels[source]

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return self._cupy.empty(shape, dtype)

    def pinned_bytes(self, size: int) -> np.ndarray:
        """Page-locked host memory, which the card can read at the full speed of the bus."""
        return self._cupyx.empty_pinned(size, np.uint8)

    def upload(self, array: np.ndarray) -> DeviceArray:
        """Copy to the card. The host array may be reused as soon as this returns."""
        on_device = self._cupy.empty(array.shape, array.dtype)
        on_device.set(array)
        # From pinned memory, `set` only queues the copy.
        self._cupy.cuda.get_current_stream().synchronize()
        return on_device

    def upload_aside(self, array: np.ndarray, lane: int) -> DeviceArray:
        """The same on a stream of its own, so that it overlaps the kernels.

        CuPy keeps freed memory apart by stream. So the lanes last, and the result must be held
        until the kernels that read it have finished.
        """
        if lane not in self._lanes:
            self._lanes[lane] = self._cupy.cuda.Stream(non_blocking=True)
        with self._lanes[lane]:
            return self.upload(array)

    def download(self, array: DeviceArray) -> np.ndarray:
        return array.get()

    def run_trial_kernel(self) -> None:
        source = 'extern "C" __global__ void trial(int* lanes) { lanes[threadIdx.x] = 1; }'
        lanes = self.upload(np.zeros(32, np.int32))
        Kernels(self._cupy, source).launch("trial", 1, 32, lanes)
        if not self.download(lanes).all():
            raise RuntimeError("a trial kernel gave a wrong result")


@cache
def current_gpu() -> Gpu:
    return Gpu()
