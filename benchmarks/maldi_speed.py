"""From an imzML file to every pixel's peaks: gpu_thyro beside MALDIquant and pyimzML with SciPy.

Every contender reads the same simulated cube from the page cache, and must find the same peaks.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pyimzml.ImzMLParser import ImzMLParser

from benchmarks.cubes import POINTS, write_cube
from gpu_thyro.compute.device import Device, DeviceKind, probe_cuda, usable_cores
from gpu_thyro.files import FileDigest
from gpu_thyro.maldi import Recipe, pixel_peaks, read_imzml, reference
from gpu_thyro.maldi.extract import extract_cube
from gpu_thyro.maldi.settings import ExtractSettings

Contender = Callable[[Path], tuple[float, int]]
"""From a cube to the seconds taken and the peaks found."""

# Rounding can move a peak along a flat top, or across the noise threshold.
_ROUNDING_TIES = 1e-4


def timed(count_peaks: Callable[[Path], int]) -> Contender:
    def contender(path: Path) -> tuple[float, int]:
        started = time.perf_counter()
        peaks = count_peaks(path)
        return time.perf_counter() - started, peaks

    return contender


def maldiquant(path: Path) -> tuple[float, int]:
    script = Path(__file__).with_name("maldiquant_peaks.R")
    seconds, peaks = subprocess.check_output(["Rscript", script, path], text=True).split()
    return float(seconds), int(peaks)


def has_maldiquant() -> bool:
    command = ["Rscript", "-e", "library(MALDIquantForeign)"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def pyimzml_and_scipy(path: Path) -> int:
    recipe = Recipe()
    with ImzMLParser(str(path)) as parser:
        spectra = (parser.getspectrum(pixel) for pixel in range(len(parser.coordinates)))
        processed = (reference.process(mz, values, recipe) for mz, values in spectra)
        return sum(len(reference.peak_points(values, recipe)) for values in processed)


def read_to_peaks(path: Path, device: DeviceKind, threads: int) -> int:
    chunks = pixel_peaks(read_imzml(path), device=device, threads=threads)
    return sum(len(peaks.mz) for _, peaks in chunks)


def whole_extract(path: Path, device: DeviceKind, threads: int) -> int:
    ibd, settings = path.with_suffix(".ibd"), ExtractSettings(level="pixel")
    digests = {ibd: FileDigest(ibd)}
    result = extract_cube(path, None, settings, Device(device, threads), digests, lambda _: None)
    return int(result.arrays["peaks"])


def contenders(cores: int) -> dict[str, Contender]:
    chosen: dict[str, Contender] = {}
    if has_maldiquant():
        chosen["MALDIquant, 1 core"] = maldiquant
    else:
        print("MALDIquant is left out: it needs R with MALDIquant and MALDIquantForeign.")
    chosen["pyimzML + SciPy, 1 core"] = timed(pyimzml_and_scipy)
    chosen["gpu_thyro, 1 core"] = timed(partial(read_to_peaks, device="cpu", threads=1))
    devices: dict[DeviceKind, str] = {"cpu": f"{cores} cores"}
    if (probe := probe_cuda()).gpus:
        devices["cuda"] = probe.detail
    for device, name in devices.items():
        where = {"device": device, "threads": cores}
        chosen[f"gpu_thyro, {name}"] = timed(partial(read_to_peaks, **where))
        chosen[f"  with checksum, mean and pixel sample, {name}"] = timed(
            partial(whole_extract, **where)
        )
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pixels", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    field = contenders(usable_cores())
    with tempfile.TemporaryDirectory() as folder:
        warm_up = write_cube(Path(folder, "warm-up.imzML"), 4)
        cube = write_cube(Path(folder, "cube.imzML"), options.pixels)
        for contender in field.values():
            contender(warm_up)
        # Round by round, so that a busy spell on the machine falls on all alike.
        rounds = [[contender(cube) for contender in field.values()] for _ in range(options.rounds)]

    print(f"{options.pixels:,} simulated spectra of {POINTS:,} points; median of {options.rounds}")
    print(f"{'':<52}{'spectra/s':>10}{'ratio':>8}{'peaks':>12}")
    seconds = [statistics.median(own for own, _ in runs) for runs in zip(*rounds, strict=True)]
    expected = rounds[0][0][1]
    for name, taken, (_, peaks) in zip(field, seconds, rounds[0], strict=True):
        if abs(peaks - expected) > _ROUNDING_TIES * expected:
            raise SystemExit(f"{name} found {peaks} peaks, not {expected}.")
        print(f"{name:<52}{options.pixels / taken:>10,.0f}{seconds[0] / taken:>7.1f}x{peaks:>12,}")


if __name__ == "__main__":
    main()
