"""The card beside the CPU, on simulated spectra and fields that are in memory."""

import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from multiprocessing.synchronize import Barrier

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import cubes
from benchmarks.cytology_speed import simulated_field
from benchmarks.gpu_check.results import Check, Section, target
from benchmarks.gpu_check.sizes import Sizes
from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.compute.device import Device, DeviceKind, usable_cores
from gpu_thyro.compute.threads import map_ahead
from gpu_thyro.cytology.nuclei.finding import Finder
from gpu_thyro.cytology.scans import Patch
from gpu_thyro.maldi import Recipe, Spectra
from gpu_thyro.maldi.processing.cpu import CpuProfiles
from gpu_thyro.maldi.processing.cuda import CudaProfiles
from gpu_thyro.maldi.simulate import Proteome, time_of_flight_axis

SPECTRA_PER_SECOND, TIMES_THE_CPU_FOR_NUCLEI = 500_000, 10
# The network's sums round differently on a card, which can decide a doubtful nucleus.
_NUCLEI_TOLERANCE = 0.005
_PIXEL_SIZE_UM = 0.25


def _medians(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The contenders take turns, so that a busy spell on the machine falls on all alike."""
    laps = [[contender() for contender in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(statistics.median, zip(*laps, strict=True)), strict=True))


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def time_spectra(sizes: Sizes) -> Section:
    axis, recipe = time_of_flight_axis(sizes.points, 3000, 25_000), Recipe()
    count, cores, gpu = sizes.resident_spectra, usable_cores(), current_gpu()
    distinct = Proteome.random(seed=0, peaks=150).spectra(
        axis, np.zeros(min(count, cubes.DISTINCT_SPECTRA)), np.random.default_rng(0)
    )
    raw = Spectra.from_rows([(axis, distinct[row % len(distinct)]) for row in range(count)])
    resident = gpu.upload(raw.intensity)

    def on_cuda() -> int:
        # Smoothing comes first, and leaves its input as it was.
        with gpu.lane():
            return len(CudaProfiles(raw, recipe, gpu, uploaded=resident).peaks().mz)

    def on_cpu() -> int:
        def peaks(first: int) -> int:
            part = raw.between(first, first + 32)
            return len(
                CpuProfiles(Spectra(axis, part.intensity.copy(), part.starts), recipe).peaks().mz
            )

        return sum(map_ahead(peaks, range(0, count, 32), threads=cores, ahead=2 * cores))

    found = on_cpu(), on_cuda()
    contenders = {
        f"CPU, {cores} cores": partial(_seconds, on_cpu),
        "CUDA": partial(_seconds, on_cuda),
    }
    rates = {name: count / took for name, took in _medians(contenders, 3 * sizes.rounds).items()}
    return Section(
        "Kernels",
        f"{count:,} spectra of {sizes.points:,} points that are in the device's memory, from "
        f"smoothing to peak lists on the host. Medians of {3 * sizes.rounds} rounds.",
        ("", "Spectra/s"),
        [(name, f"{rate:,.0f}") for name, rate in rates.items()],
        [
            Check(
                "As many peaks on each",
                "passed" if found[0] == found[1] else "FAILED",
                f"{found[1]:,}",
            ),
            target(
                f"{SPECTRA_PER_SECOND:,} spectra/s",
                rates["CUDA"] >= SPECTRA_PER_SECOND,
                f"{rates['CUDA']:,.0f}",
            ),
        ],
    )


def time_nuclei(sizes: Sizes) -> Section:
    (width, height), cores, context = sizes.field_shape, usable_cores(), get_context("spawn")
    names: dict[DeviceKind, str] = {"cpu": f"CPU, {cores} cores", "cuda": "CUDA"}
    fields, found = [sizes.field_shape] * (sizes.fields_per_patient * cores // 2 + 1), {}
    start = sizes.field_shape, context.Barrier(cores)
    with ProcessPoolExecutor(cores, context, _get_ready, start) as pool:

        def count(device: DeviceKind) -> None:
            found[device] = sum(pool.map(partial(_count_nuclei, device), fields))

        # No task ends until every process is ready.
        list(pool.map(int, range(cores)))
        seconds = _medians({name: partial(_seconds, count, name) for name in names}, sizes.rounds)
    gain = seconds["cpu"] / seconds["cuda"]
    is_alike = abs(found["cuda"] - found["cpu"]) <= _NUCLEI_TOLERANCE * found["cpu"]
    return Section(
        "Nuclei",
        f"{len(fields)} decoded fields of {width} x {height} in the host's memory, from the upload "
        f"to each nucleus's measurements and outline, in a process for each core. "
        f"Medians of {sizes.rounds} rounds.",
        ("", "Fields/s"),
        [(name, f"{len(fields) / seconds[device]:,.2f}") for device, name in names.items()],
        [
            Check(
                f"As many nuclei on each, within {_NUCLEI_TOLERANCE:.1%}",
                "passed" if found["cpu"] and is_alike else "FAILED",
                f"{found['cuda']:,} and {found['cpu']:,}",
            ),
            target(
                f"{TIMES_THE_CPU_FOR_NUCLEI} times the CPU's speed",
                gain >= TIMES_THE_CPU_FOR_NUCLEI,
                f"{gain:.1f}",
            ),
        ],
    )


def _get_ready(field_shape: tuple[int, int], everyone: Barrier) -> None:
    """The first field loads the network and the kernels."""
    threadpool_limits(1)
    _count_nuclei("cpu", field_shape), _count_nuclei("cuda", field_shape)
    everyone.wait()


def _count_nuclei(kind: DeviceKind, field_shape: tuple[int, int]) -> int:
    patches, device = [Patch((0, 0, *field_shape), _field(field_shape))], Device(kind, 1)
    return len(Finder.suited_to(patches, _PIXEL_SIZE_UM, device).nuclei_in(patches, device)[0])


@cache
def _field(shape: tuple[int, int]) -> np.ndarray:
    return simulated_field(*shape)
