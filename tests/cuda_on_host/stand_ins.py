"""Stand-ins for all that the product uses of CuPy, cuCIM and cuML, under the real names.

They take only the arguments that the product passes, and `check_api` holds them against the real
libraries. So a name or argument that does not exist fails either there or in the tests.

They are as unforgiving as a card. Device arrays start as junk and cannot be read by NumPy. A copy
on a stream of its own happens only when that stream is next waited on.
"""

import ctypes
import threading
from typing import NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tests.cuda_on_host.compilers import host_library

# Every CUDA card grants a block this much without opting in.
SHARED_BYTES_LIMIT = 48 * 1024
ORDERS = ("forward", "reverse", "shuffled")
STAND_INS = {}
card = None
"""The `HostCard` that is installed."""


def stands_for(name):
    def register(stand_in):
        STAND_INS[name] = stand_in
        return stand_in

    return register


@stands_for("cupy.ndarray")
class DeviceArray(NDArrayOperatorsMixin):
    T = property(lambda self: _on_device(_contents(self).T))
    shape = property(lambda self: self._memory.shape)
    dtype = property(lambda self: self._memory.dtype)
    flags = property(lambda self: self._memory.flags)
    nbytes = property(lambda self: self._memory.nbytes)

    def __array__(self, *arguments, **options):
        raise TypeError("a device array cannot be read on the host")

    def __int__(self):
        return int(_contents(self))

    def __getitem__(self, index, /):
        return _on_device(self._memory[index])

    def __float__(self):
        return float(_contents(self))

    def __array_ufunc__(self, ufunc, method, *inputs):
        """As in CuPy, an array on the host cannot meet one on the device."""
        if method != "__call__" or any(isinstance(given, np.ndarray) for given in inputs):
            return NotImplemented
        return _on_device(
            ufunc(*(_contents(each) if isinstance(each, DeviceArray) else each for each in inputs))
        )

    def sum(self, axis, /):
        return _on_device(_contents(self).sum(axis))

    def max(self):
        return _on_device(_contents(self).max())

    def set(self, array, /):
        assert array.shape == self.shape
        card.copies.append(Copy("up", array.nbytes, _is_pinned(array), current_stream()))
        current_stream().queued.append((self._memory, array))
        if current_stream() is _default:
            _default.synchronize()

    def get(self, *, out=None):
        card.copies.append(Copy("down", self.nbytes, _is_pinned(out), current_stream()))
        out = np.empty_like(self._memory) if out is None else out
        np.copyto(out, _contents(self), casting="no")
        return out

    def astype(self, dtype, /, *, copy):
        with np.errstate(over="ignore"):
            return _on_device(_contents(self).astype(dtype, copy=copy))


class Copy(NamedTuple):
    direction: str
    size: int
    is_pinned: bool
    stream: object


def _is_pinned(array):
    return array is not None and any(np.may_share_memory(array, buffer) for buffer in card.pinned)


def _on_device(memory):
    array = DeviceArray()
    array._memory = np.asarray(memory)
    return array


def _contents(array):
    current_stream().synchronize()
    return array._memory


@stands_for("cupy.empty")
def empty(shape, dtype, /):
    memory = np.empty(shape, dtype)
    if memory.nbytes > card.largest_array_bytes:
        card.refusals += 1
        raise MemoryError
    memory.reshape(-1).view(np.uint8)[:] = 1 if dtype == np.bool_ else 0x6B
    return _on_device(memory)


@stands_for("cupy.cuda.runtime.CUDARuntimeError")
class CudaRuntimeError(RuntimeError):
    pass


# AnnData imports these wherever CuPy is installed. The product never uses them.
for _name in ("csc_matrix", "csr_matrix", "spmatrix"):
    stands_for(f"cupyx.scipy.sparse.{_name}")(type(_name, (), {}))


@stands_for("cupyx.empty_pinned")
def empty_pinned(shape, dtype, /):
    if not card.can_pin:
        raise CudaRuntimeError
    card.pinned.append(np.empty(shape, dtype))
    return card.pinned[-1]


@stands_for("cupy.cuda.Stream")
class Stream:
    def __init__(self, *, non_blocking):
        self.queued = []

    def __enter__(self):
        _entered.stream = self

    def __exit__(self, *_):
        del _entered.stream

    def synchronize(self):
        with _copying:
            while self.queued:
                np.copyto(*self.queued.pop(0), casting="no")


_entered, _copying, _default = threading.local(), threading.Lock(), Stream(non_blocking=False)
# The host's runtime has one set of CUDA threads, so kernels take turns, as they may on a card.
_executing = threading.Lock()


def current_stream():
    return getattr(_entered, "stream", _default)


STAND_INS |= {
    "cupy.cuda.get_current_stream": current_stream,
    "cupy.cuda.get_allocator": lambda: card.allocator,
    "cupy.cuda.set_allocator": lambda allocator, /: setattr(card, "allocator", allocator),
    "cupy.cuda.runtime.getDeviceCount": lambda: 1,
    "cupy.cuda.runtime.getDeviceProperties": lambda device, /: {"name": b"executed on the host"},
    "cupy.cuda.runtime.memGetInfo": lambda: (card.free_bytes, 16 << 30),
}


@stands_for("cupy.cuda.Device")
class Device:
    attributes = property(lambda self: {"ComputeMode": 3 if card.is_exclusive else 0})


@stands_for("cupy.RawModule")
class RawModule:
    def __init__(self, *, code, options):
        self._library = host_library(code, card.sanitize)

    def get_function(self, name, /):
        kernel = RawKernel()
        kernel._name, kernel._entry = name, getattr(self._library, f"launch_{name}")
        kernel._entry.restype = ctypes.c_char_p
        return kernel


@stands_for("cupy.RawKernel")
class RawKernel:
    def __call__(self, grid, block, arguments, /, *, shared_mem):
        assert shared_mem <= SHARED_BYTES_LIMIT
        card.launched.append(self._name)
        cells = [
            np.array(_contents(given).ctypes.data if isinstance(given, DeviceArray) else given)
            for given in arguments
        ]
        addresses = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
        sizes = (ctypes.c_int * len(cells))(*(cell.nbytes for cell in cells))
        order = ORDERS.index(card.order)
        with _executing:
            fault = self._entry(*grid, *block, shared_mem, addresses, sizes, len(cells), order)
        if fault:
            raise RuntimeError(f"{self._name}: {fault.decode()}")


@stands_for("cupyx.scipy.ndimage.binary_fill_holes")
def binary_fill_holes(mask, /):
    from scipy import ndimage

    return _on_device(ndimage.binary_fill_holes(_contents(mask)))


@stands_for("cucim.skimage.measure.label")
def label(mask, /, *, return_num, connectivity):
    """Numbered backwards, since cuCIM promises no order."""
    from skimage import measure

    labels, count = measure.label(_contents(mask), return_num=return_num, connectivity=connectivity)
    return _on_device(np.where(labels, count + 1 - labels, 0).astype(np.int32)), count


def _threshold(name):
    def threshold(plane, /):
        from skimage import filters

        return _on_device(getattr(filters, name)(_contents(plane)))

    return threshold


for _method in ("otsu", "isodata", "yen", "triangle"):
    STAND_INS[f"cucim.skimage.filters.threshold_{_method}"] = _threshold(f"threshold_{_method}")


@stands_for("cuml.svm.SVC")
class Svc:
    support_vectors_ = property(lambda self: self._svm.support_vectors_)
    dual_coef_ = property(lambda self: self._svm.dual_coef_)
    intercept_ = property(lambda self: self._svm.intercept_)

    def __init__(self, *, C, gamma, output_type):
        from sklearn.svm import SVC

        self._svm = SVC(C=C, gamma=gamma)

    def fit(self, x, y, /, *, sample_weight):
        card.launched.append("cuml")
        self._svm.fit(x, y, sample_weight=sample_weight)
        return self


@stands_for("cuml.linear_model.LogisticRegression")
class Logistic:
    coef_ = property(lambda self: self._model.coef_)

    def __init__(self, *, C, output_type):
        from sklearn.linear_model import LogisticRegression

        self._model = LogisticRegression(C=C)

    def fit(self, x, y, /, *, sample_weight):
        card.launched.append("cuml")
        self._model.fit(x, y, sample_weight=sample_weight)
        return self


@stands_for("cuml.ensemble.RandomForestClassifier")
class Forest:
    feature_importances_ = property(lambda self: self._forest.feature_importances_)

    def __init__(self, *, n_estimators, random_state, n_streams, n_bins):
        from sklearn.ensemble import RandomForestClassifier

        self._forest = RandomForestClassifier(n_estimators, random_state=random_state)

    def fit(self, x, y, /, *, sample_weight):
        card.launched.append("cuml")
        self._forest.fit(x, y, sample_weight=sample_weight)
        return self

    def as_treelite(self):
        import treelite

        return treelite.sklearn.import_model(self._forest)
