"""A stand-in for the little of CuPy that the product uses, as unforgiving as a card.

Device arrays start as junk and cannot be read by NumPy. A copy from pinned memory happens only
when the stream is next waited on, so reusing a buffer too early gives wrong numbers.
"""

import ctypes
import sys
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np

from gpu_thyro.compute.cuda import SHARED_BYTES_LIMIT, current_gpu
from tests.cuda_on_host.compilers import host_library

ORDERS = ("forward", "reverse", "shuffled")


class HostCard:
    def __init__(self, order="forward", free_bytes=1 << 30, sanitize=False):
        self.order, self.free_bytes, self.sanitize = order, free_bytes, sanitize
        self.launched, self.pinned, self.downloaded_bytes = [], [], 0
        self.queued_copies = []

    def synchronize(self):
        while self.queued_copies:
            np.copyto(*self.queued_copies.pop(0), casting="no")

    def empty(self, shape, dtype):
        memory = np.empty(shape, dtype)
        memory.reshape(-1).view(np.uint8)[:] = 0x6B
        return DeviceArray(self, memory)

    def empty_pinned(self, shape, dtype):
        self.pinned.append(np.empty(shape, dtype))
        return self.pinned[-1]

    def raw_module(self, *, code, options):
        library = host_library(code, self.sanitize)
        return SimpleNamespace(get_function=lambda name: self._kernel(library, name))

    def _kernel(self, library, name):
        entry = getattr(library, f"launch_{name}")
        entry.restype = ctypes.c_char_p

        def launch(grid, block, arguments, shared_mem):
            assert shared_mem <= SHARED_BYTES_LIMIT
            self.synchronize()
            self.launched.append(name)
            cells = [
                np.array(own.memory.ctypes.data if isinstance(own, DeviceArray) else own)
                for own in arguments
            ]
            addresses = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
            sizes = (ctypes.c_int * len(cells))(*(cell.nbytes for cell in cells))
            order = ORDERS.index(self.order)
            if fault := entry(*grid, *block, shared_mem, addresses, sizes, len(cells), order):
                raise RuntimeError(f"{name}: {fault.decode()}")

        return launch

    @contextmanager
    def installed(self):
        """While this lasts, `import cupy` gives this card."""
        runtime = SimpleNamespace(
            getDeviceCount=lambda: 1,
            getDeviceProperties=lambda device: {"name": b"kernels executed on the host"},
            memGetInfo=lambda: (self.free_bytes, self.free_bytes),
        )
        cupy = SimpleNamespace(
            __spec__=ModuleSpec("cupy", None),
            ndarray=DeviceArray,
            empty=self.empty,
            RawModule=self.raw_module,
            cuda=SimpleNamespace(runtime=runtime, get_current_stream=lambda: self),
            get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
        )
        stand_ins = {"cupy": cupy, "cupyx": SimpleNamespace(empty_pinned=self.empty_pinned)}
        # Not patch.dict, which would also forget every module imported meanwhile.
        real = {name: sys.modules[name] for name in stand_ins if name in sys.modules}
        sys.modules.update(stand_ins)
        current_gpu.cache_clear()
        try:
            yield self
        finally:
            current_gpu.cache_clear()
            for name in stand_ins:
                del sys.modules[name]
            sys.modules.update(real)


class DeviceArray:
    def __init__(self, card, memory):
        self._card, self.memory = card, memory
        self.shape, self.dtype, self.flags = memory.shape, memory.dtype, memory.flags

    def __array__(self, *arguments, **options):
        raise TypeError("a device array cannot be read on the host")

    def set(self, array):
        assert array.shape == self.shape
        is_pinned = any(np.may_share_memory(array, buffer) for buffer in self._card.pinned)
        self._card.queued_copies.append((self.memory, array if is_pinned else array.copy()))

    def get(self):
        self._card.synchronize()
        self._card.downloaded_bytes += self.memory.nbytes
        return self.memory.copy()

    def astype(self, dtype, copy=True):
        self._card.synchronize()
        with np.errstate(over="ignore"):
            return DeviceArray(self._card, self.memory.astype(dtype, copy=copy))
