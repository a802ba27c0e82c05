"""From an imzML file to every pixel's peaks: gpu_thyro beside MALDIquant and pyimzML with SciPy.

Every contender reads the same simulated cube from the page cache, and must find the same peaks.
"""

import argparse
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from pyimzml.ImzMLParser import ImzMLParser

from benchmarks.cubes import POINTS, write_cube
from benchmarks.race import Contender, devices, race, self_timed, timed
from gpu_thyro.compute.device import Device, DeviceKind, usable_cores
from gpu_thyro.files import FileDigest
from gpu_thyro.maldi import Recipe, pixel_peaks, read_imzml, reference
from gpu_thyro.maldi.extract import extract_cube
from gpu_thyro.maldi.settings import ExtractSettings
from gpu_thyro.modality.protocol import Workspace

# Rounding can move a peak along a flat top, or across the noise threshold.
_ROUNDING_TIES = 1e-4


def maldiquant(path: Path) -> tuple[float, int]:
    return self_timed("Rscript", Path(__file__).with_name("maldiquant_peaks.R"), path)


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
    result = extract_cube(path, None, settings, Workspace(Device(device, threads), digests=digests))
    return int(result.arrays["peaks"])


def contenders(cores: int) -> dict[str, Contender]:
    chosen: dict[str, Contender] = {}
    if has_maldiquant():
        chosen["MALDIquant, 1 core"] = maldiquant
    else:
        print("MALDIquant is left out: it needs R with MALDIquant and MALDIquantForeign.")
    chosen["pyimzML + SciPy, 1 core"] = timed(pyimzml_and_scipy)
    chosen["gpu_thyro, 1 core"] = timed(partial(read_to_peaks, device="cpu", threads=1))
    for device, name in devices().items():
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

    print(f"{options.pixels:,} simulated spectra of {POINTS:,} points, to peaks")
    with tempfile.TemporaryDirectory() as folder:
        race(
            contenders(usable_cores()),
            warm_up=write_cube(Path(folder, "warm-up.imzML"), 4),
            subject=write_cube(Path(folder, "cube.imzML"), options.pixels),
            items=options.pixels,
            rounds=options.rounds,
            tolerance=_ROUNDING_TIES,
        )


if __name__ == "__main__":
    main()
