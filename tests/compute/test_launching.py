"""The launch code, and that the host's stand-in for a card catches what it should."""

import sys
import threading

import numpy as np
import pytest

from gpu_thyro.compute.cuda import Kernels, current_gpu
from gpu_thyro.compute.device import choose_device, probe_cuda
from gpu_thyro.compute.threads import map_ahead
from gpu_thyro.errors import InputError
from tests.cuda_on_host.card import ORDERS, HostCard

SOURCE = """
extern "C" __global__ void scale(float* values, long long count, double factor) {
  if (threadIdx.x < count) values[threadIdx.x] *= factor;
}
extern "C" __global__ void no_barrier(int* out) {
  __shared__ int answer;
  if (threadIdx.x == 0) answer = 42;
  out[threadIdx.x] = answer;
}
extern "C" __global__ void divergent_barrier(int* out) {
  if (threadIdx.x < 40) __syncthreads();
}
extern "C" __global__ void divergent_shuffle(int* out) {
  if (threadIdx.x % 2) out[0] = __shfl_xor_sync(0xffffffffu, 1, 1);
}
"""


def kernels():
    return Kernels(sys.modules["cupy"], SOURCE)


def test_scalars_take_the_kernels_types(gpu):
    values = gpu.upload(np.arange(4, dtype=np.float32))
    kernels().launch("scale", 1, 32, values, 3, 2)
    assert gpu.download(values).tolist() == [0, 2, 4, 3]


def test_arrays_of_the_wrong_type_or_place_are_refused(gpu):
    for values in (gpu.upload(np.zeros(4)), np.zeros(4, np.float32)):
        with pytest.raises(TypeError, match="values must be a contiguous device array of float32"):
            kernels().launch("scale", 1, 32, values, 3, 2)


def test_a_pinned_buffer_may_be_refilled_once_uploaded(gpu):
    buffer = gpu.pinned_bytes(1 << 24)
    buffer[:] = 1
    on_device = gpu.upload(buffer)
    buffer[:] = 2
    assert (gpu.download(on_device) == 1).all()


def test_some_thread_order_exposes_a_missing_barrier():
    is_right = {}
    for order in ORDERS:
        with HostCard(order).installed():
            out = current_gpu().empty(64, np.int32)
            kernels().launch("no_barrier", 1, 64, out)
            is_right[order] = (out.get() == 42).all()
    assert is_right == {"forward": True, "reverse": False, "shuffled": False}


@pytest.mark.parametrize("kernel", ["divergent_barrier", "divergent_shuffle"])
def test_divergence_is_reported(host_card, kernel):
    with pytest.raises(RuntimeError, match="diverged"):
        kernels().launch(kernel, 1, 64, current_gpu().empty(64, np.int32))


def test_auto_takes_a_working_gpu(host_card):
    assert choose_device("auto").kind == "cuda"
    assert choose_device("cpu").kind == "cpu"


def test_a_missing_driver_is_explained(host_card, monkeypatch):
    def refuse(*arguments):
        raise RuntimeError("cudaErrorInsufficientDriver: CUDA driver version is insufficient")

    monkeypatch.setattr(sys.modules["cupy"], "empty", refuse)
    assert "no NVIDIA driver" in probe_cuda().detail
    assert choose_device("auto").kind == "cpu"
    with pytest.raises(InputError, match=r"--device cuda needs a working GPU.*no NVIDIA driver"):
        choose_device("cuda")


def test_map_ahead_works_ahead_but_no_further():
    started = [threading.Event() for _ in range(10)]

    def work(number):
        started[number].set()
        return number

    for number in map_ahead(work, range(10), threads=4, ahead=2):
        assert started[min(number + 2, 9)].wait(10)
        assert not any(event.is_set() for event in started[number + 3 :])
