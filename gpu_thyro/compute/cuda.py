"""Everything that we ask of CuPy. The tests stand a host-executed CuPy in its place."""

import re
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from xxhash import xxh3_128_digest

DeviceArray = Any

# Unfused multiply-adds round as the CPU path's do, so that both devices pick the same peaks.
COMPILE_OPTIONS = ("--fmad=false",)

MOST_CONSTANT_BYTES, _MOST_CONSTANTS = 256 << 20, 4096
# A context takes about half a gigabyte, and a batch of a slide's fields up to two.
_BYTES_PER_PROCESS = 4 << 30
_SHARED_MODE = 0

_KERNEL = re.compile(r'extern "C" __global__ void\s+(\w+)\(([^)]*)\)')
_PARAMETER = re.compile(r"(?:const )?(long long|unsigned \w+|\w+)(\*?) (?:__restrict__ )?(\w+)")
_C_TYPES: dict[str, type[np.generic]] = {
    "bool": np.bool_,
    "unsigned char": np.uint8,
    "unsigned short": np.uint16,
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
        module = cupy.RawModule(code=source, options=COMPILE_OPTIONS)
        self._signatures = {
            kernel: [
                _Parameter(name, _C_TYPES[c_type], bool(star))
                for c_type, star, name in _PARAMETER.findall(parameters)
            ]
            for kernel, parameters in _KERNEL.findall(source)
        }
        self._functions = {kernel: module.get_function(kernel) for kernel in self._signatures}

    def launch(
        self, kernel: str, blocks: int, threads: int, *arguments: Any, shared_bytes: int = 0
    ) -> None:
        typed = tuple(
            self._typed(kernel, parameter, argument)
            for parameter, argument in zip(self._signatures[kernel], arguments, strict=True)
        )
        if blocks:
            self._functions[kernel]((blocks,), (threads,), typed, shared_mem=shared_bytes)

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


class Lane:
    """One thread's way to the card: a stream, and page-locked host memory to copy through."""

    def __init__(self, gpu: "Gpu", stream: Any) -> None:
        self._gpu, self.stream = gpu, stream
        self._buffer = np.empty(0, np.uint8)
        self.held: list[Any] = []
        """The arrays that the stream's queued work reads, and that must not be freed before it."""

    def buffer(self, size: int) -> np.ndarray:
        """The lane's pinned bytes, once the card has finished with what they held before."""
        self.stream.synchronize()
        if size > len(self._buffer):
            self._buffer = self._gpu.pinned_bytes(size)
        return self._buffer[:size]

    def upload(self, array: np.ndarray) -> DeviceArray:
        """Copy a large array to the card through the pinned buffer."""
        staged = self.buffer(array.nbytes).view(array.dtype).reshape(array.shape)
        np.copyto(staged, array)
        return self._gpu.upload(staged)

    def download(self, array: DeviceArray) -> np.ndarray:
        """Copy a large array from the card through the pinned buffer."""
        staged = self.buffer(array.nbytes).view(array.dtype).reshape(array.shape)
        return array.get(out=staged).copy()


class Gpu:
    """CUDA device 0 of this process. Ray shows each actor its own card under that number.

    Threads never wait for one another to use it. Each works in a lane of its own, and the card
    interleaves the lanes' copies and kernels.
    """

    def __init__(self) -> None:
        import cupy
        import cupyx

        self._cupy, self._cupyx = cupy, cupyx
        self._lock, self._this_thread = threading.Lock(), threading.local()
        self._kernels: dict[Path, Kernels] = {}
        self._idle_lanes: list[Lane] = []
        self._constants: OrderedDict[tuple[Any, ...], DeviceArray] = OrderedDict()
        self._constant_bytes = 0

    def count(self) -> int:
        return int(self._cupy.cuda.runtime.getDeviceCount())

    def name(self) -> str:
        return str(self._cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())

    def most_processes(self) -> int:
        """How many processes may share the card. In exclusive mode, only one may."""
        if self._cupy.cuda.Device().attributes["ComputeMode"] != _SHARED_MODE:
            return 1
        free_bytes, _total = self._cupy.cuda.runtime.memGetInfo()
        return max(int(free_bytes) // _BYTES_PER_PROCESS, 1)

    def kernels(self, source: Path) -> Kernels:
        with self._lock:
            if source not in self._kernels:
                self._kernels[source] = Kernels(self._cupy, source.read_text(encoding="utf-8"))
            return self._kernels[source]

    @contextmanager
    def lane(self) -> Iterator[Lane]:
        """Send this thread's copies and kernels to a stream that no other thread is using.

        Lanes are reused, since pinning memory is slow and CuPy keeps freed memory apart by stream.
        """
        try:
            lane = self._idle_lanes.pop()
        except IndexError:
            lane = Lane(self, self._cupy.cuda.Stream(non_blocking=True))
        self._this_thread.lane = lane
        try:
            with lane.stream:
                yield lane
        finally:
            del self._this_thread.lane
            lane.stream.synchronize()
            lane.held.clear()
            self._idle_lanes.append(lane)

    @contextmanager
    def keeping_memory_pool(self) -> Iterator[None]:
        """For importing cuML, which gives CuPy an allocator that asks the driver every time."""
        allocator = self._cupy.cuda.get_allocator()
        try:
            yield
        finally:
            self._cupy.cuda.set_allocator(allocator)

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return self._cupy.empty(shape, dtype)

    def pinned_bytes(self, size: int) -> np.ndarray:
        """Page-locked host memory, which the card can read at the full speed of the bus."""
        try:
            return self._cupyx.empty_pinned(size, np.uint8)
        except self._cupy.cuda.runtime.CUDARuntimeError:
            # The host will lock no more. Copies from ordinary memory are slower, but as right.
            return np.empty(size, np.uint8)

    def upload(self, array: np.ndarray) -> DeviceArray:
        """Copy to the card. In a lane the copy is only queued, so `array` must not change yet."""
        on_device = self._cupy.empty(array.shape, array.dtype)
        on_device.set(array)
        self._hold(array)
        return on_device

    def constant(self, array: np.ndarray) -> DeviceArray:
        """The card's copy of an array that kernels only read. Equal arrays are uploaded once."""
        array = np.ascontiguousarray(array)
        key = array.dtype, array.shape, xxh3_128_digest(array.data)
        with self._lock:
            if (on_device := self._constants.get(key)) is not None:
                self._constants.move_to_end(key)
        if on_device is None:
            on_device = self.upload(array)
            # Other lanes will read it, and nothing else orders their work after this copy.
            self._cupy.cuda.get_current_stream().synchronize()
            self._keep(key, on_device)
        self._hold(on_device)
        return on_device

    def _hold(self, array: Any) -> None:
        if lane := getattr(self._this_thread, "lane", None):
            lane.held.append(array)

    def _keep(self, key: tuple[Any, ...], constant: DeviceArray) -> None:
        with self._lock:
            if key not in self._constants:
                self._constants[key] = constant
                self._constant_bytes += constant.nbytes
            while (
                self._constant_bytes > MOST_CONSTANT_BYTES or len(self._constants) > _MOST_CONSTANTS
            ):
                self._constant_bytes -= self._constants.popitem(last=False)[1].nbytes

    def download(self, array: DeviceArray) -> np.ndarray:
        return array.get()

    def run_trial_kernel(self) -> None:
        source = 'extern "C" __global__ void trial(int* lanes) { lanes[threadIdx.x] = 1; }'
        lanes = self.upload(np.zeros(32, np.int32))
        Kernels(self._cupy, source).launch("trial", 1, 32, lanes)
        if not self.download(lanes).all():
            raise RuntimeError("a trial kernel gave a wrong result")


_starting, _started = threading.Lock(), cache(Gpu)


def current_gpu() -> Gpu:
    """Threads that are the first to ask, all at once, must still be given the same one."""
    with _starting:
        return _started()
