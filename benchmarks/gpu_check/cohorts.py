"""Whole runs on each device, on simulated cohorts that are in the page cache."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from benchmarks import cubes, cytology_speed
from benchmarks.gpu_check.results import PASSES, Section, same_results, stages_of, target
from benchmarks.gpu_check.sizes import FEW_CORES, LEAST_PATIENTS, Sizes
from benchmarks.race import command, move_bytes
from gpu_thyro.compute.device import usable_cores

SHARE_OF_FLOOR = 0.8
_METHODS, _DEVICES = {"auto": "The default", "paper": "The paper's"}, ("cpu", "cuda")
_HEADINGS = (
    *("Method", "Workers", "GB", "Device", "Whole run, s"),
    *("Passes over files, s", "Their share", "Extraction, GB/s"),
)


class Run(NamedTuple):
    method: str
    cores: int
    gigabytes: float
    flag: str
    seconds: float
    out: Path

    @property
    def extraction(self) -> dict:
        return next(stage for name, stage in stages_of(self.out).items() if "extract" in name)

    def row(self) -> list[str]:
        stages = stages_of(self.out).items()
        passes = sum(stage["seconds"] for name, stage in stages if name.endswith(PASSES))
        taken = self.extraction["device"] + ", which `auto` took" * (self.flag == "auto")
        return [
            *(
                _METHODS[self.method],
                str(self.cores),
                f"{self.gigabytes:.1f}",
                taken,
                f"{self.seconds:.1f}",
            ),
            *(f"{passes:.1f}", f"{passes / self.seconds:.0%}"),
            f"{self.gigabytes / self.extraction['seconds']:.2f}",
        ]


def time_cubes(folder: Path, sizes: Sizes) -> Section:
    paths = [folder / f"{number}.imzML" for number in range(sizes.patients)]
    with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as pool:
        for written in [
            pool.submit(cubes.write_cube, path, sizes.pixels, sizes.points, seed)
            for seed, path in enumerate(paths)
        ]:
            written.result()
    binaries, started = [path.with_suffix(".ibd") for path in paths], time.perf_counter()
    move_bytes(binaries, "cuda", "sha1")
    floor = time.perf_counter() - started

    runs, checks = [], []
    for method, title in _METHODS.items():
        on_cpu, on_cuda, *others = _runs("maldi", method, [[path] for path in paths])
        runs += [on_cpu, on_cuda, *others]
        share = floor / on_cuda.extraction["seconds"]
        checks += [
            same_results(f"{title} method, with CUDA", on_cpu.out, on_cuda.out, passes=["extract"]),
            target(
                f"{title} method extracts at {SHARE_OF_FLOOR:.0%} of the floor",
                share >= SHARE_OF_FLOOR,
                f"{share:.0%}",
            ),
        ]
    return Section(
        "Cubes",
        f"`gpu-thyro run` on {sizes.patients} cubes of {sizes.pixels:,} spectra of "
        f"{sizes.points:,} points, and on {LEAST_PATIENTS} of them with few workers. Each is timed "
        f"once, with its start-up. Starting CUDA takes {_cuda_start_seconds():.1f} s of that. The "
        "floor, which only reads the bytes, takes their SHA-1 and uploads them on every core, is "
        f"{_gigabytes(paths) / floor:.1f} GB/s.",
        _HEADINGS,
        [run.row() for run in runs],
        checks,
    )


def time_fields(folder: Path, sizes: Sizes) -> Section:
    each, (width, height) = sizes.fields_per_patient, sizes.field_shape
    paths = cytology_speed.write_fields(folder, sizes.patients * each, width, height)
    patients = [paths[first : first + each] for first in range(0, len(paths), each)]
    default, paper = (_runs("cytology", method, patients) for method in _METHODS)
    # The network's sums round differently on a card, so only the paper's method gives equal bytes.
    checks = [same_results("The paper's method, with CUDA", paper[0].out, paper[1].out)]
    return Section(
        "Fields",
        f"The same for {sizes.patients} patients with {each} uncompressed TIFFs of {width} x "
        f"{height} each.",
        _HEADINGS,
        [run.row() for run in (*default, *paper)],
        checks,
    )


def _runs(modality: str, method: str, patients: Sequence[Sequence[Path]]) -> list[Run]:
    """`patients` holds each one's files. The first runs are the CPU's and CUDA's on them all."""
    few, cores = patients[:LEAST_PATIENTS], usable_cores()

    def on_both(cohort: Sequence[Sequence[Path]], cores: int) -> list[Run]:
        """`auto` goes first, and then the device that it did not take."""
        study = _write_study(modality, method, cohort)
        gigabytes = _gigabytes([path for files in cohort for path in files])
        first = Run(method, cores, gigabytes, "auto", *_command(study, cores, "auto"))
        (other,) = set(_DEVICES) - {first.extraction["device"]}
        second = Run(method, cores, gigabytes, other, *_command(study, cores, other))
        return [first, second] if other == "cuda" else [second, first]

    if len(patients) == len(few):
        return on_both(few, cores)
    # The first command on a device compiles its loops or kernels.
    warm_up = _write_study(modality, method, [files[:1] for files in patients[: len(few) + 1]])
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(_command, warm_up, cores), _DEVICES))
    return [*on_both(patients, cores), *on_both(few, FEW_CORES)]


def _command(study: Path, cores: int, flag: str) -> tuple[float, Path]:
    out = Path(tempfile.mkdtemp(dir=study.parent))
    options = "--ray", "off", "--device", flag, "--workers", cores
    seconds = command("run", study, "--out", out, *options)
    # The caches would fill the disk.
    shutil.rmtree(out / ".gpu_thyro")
    return seconds, out


def _write_study(modality: str, method: str, patients: Sequence[Sequence[Path]]) -> Path:
    study = patients[0][0].with_name(f"{method}-{len(patients)}.toml")
    rows = (
        f"{number},{number % 2},{path.name}"
        for number, files in enumerate(patients)
        for path in files
    )
    study.with_suffix(".csv").write_text("\n".join(["sample,label,file", *rows]))
    study.write_text(f'[cohort]\nsheet = "{study.stem}.csv"\n[{modality}]\nmethod = "{method}"\n')
    return study


def _cuda_start_seconds() -> float:
    program = (
        "import time; from gpu_thyro.compute.device import probe_cuda; "
        "started = time.perf_counter(); probe_cuda(); print(time.perf_counter() - started)"
    )
    return float(subprocess.check_output([sys.executable, "-c", program]))


def _gigabytes(paths: Sequence[Path]) -> float:
    measured = (path.with_suffix(".ibd") if path.suffix == ".imzML" else path for path in paths)
    return sum(path.stat().st_size for path in measured) / 1e9
