"""From an imzML file to every pixel's peaks: `gpu-thyro extract` beside its peers and the floor.

The slow peers get a shorter cube of the same spectra, and must find as many peaks a pixel as
`method = "paper"` does. The default method makes a pixel-by-peak matrix instead, and writes it out.
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from pyimzml.ImzMLParser import ImzMLParser

import gpu_thyro
from benchmarks.cubes import DISTINCT_SPECTRA, POINTS, write_cube, write_study
from benchmarks.race import Contender, Lap, devices, has_r, move_bytes, race, self_timed, timed
from gpu_thyro.hashing import FileHashes
from gpu_thyro.maldi import Recipe, reference

PEER_PIXELS, PIXELS, GPU_PIXELS = DISTINCT_SPECTRA, 8000, 40_000
# Only at pixel level does the paper's method pick the peaks of every pixel.
_LEVELS = {"paper": "pixel", "auto": None}
# Rounding can move a peak along a flat top, or across the noise threshold.
_ROUNDING_TIES = 1e-4
_M2AIA = """
import os, sys, time
os.chdir(os.path.dirname(sys.argv[1]))  # It writes its preferences where it runs.
import m2aia
started = time.perf_counter()
cube = m2aia.ImzMLReader(sys.argv[1], "TopHat", 100, "TIC", "SavitzkyGolay", 10)
cube.GetMeanSpectrum()
print(f"\\n{time.perf_counter() - started}")
"""


def pyimzml_and_scipy(path: Path) -> float:
    recipe = Recipe()
    with ImzMLParser(str(path)) as parser:
        spectra = (parser.getspectrum(pixel) for pixel in range(PEER_PIXELS))
        processed = (reference.process(mz, values, recipe) for mz, values in spectra)
        return sum(len(reference.peak_points(values, recipe)) for values in processed) / PEER_PIXELS


def extraction(pixels: int, cubes: Sequence[Path], level: str | None, **options: Any) -> Contender:
    """`extract` on the second cube, less its time on the first, which has `pixels` fewer.

    Both run in this process, whose start-up is over. A new process varies by more than they take.
    """
    studies = [write_study(cube, level) for cube in cubes]

    def contender() -> Lap:
        seconds = []
        for study in studies:
            with tempfile.TemporaryDirectory() as out:
                started = time.perf_counter()
                gpu_thyro.extract(study, out, ray="off", **options)
                seconds.append(time.perf_counter() - started)
                qc = pd.read_csv(Path(out, "maldi/qc.csv"))
        found = qc["peaks"].sum() / qc["pixels"].sum() if level else None
        return Lap(pixels / (seconds[1] - seconds[0]), found)

    return contender


def main() -> None:
    pixels = GPU_PIXELS if "cuda" in devices() else PIXELS
    print(f"{pixels:,} simulated spectra of {POINTS:,} points. Found: peaks a pixel.")
    with tempfile.TemporaryDirectory() as folder:
        tiny, short, long = (
            write_cube(Path(folder, f"{size}.imzML"), size) for size in (3, PEER_PIXELS, pixels)
        )
        contenders = {}
        if has_r("MALDIquantForeign"):
            line = "Rscript", Path(__file__).with_name("maldiquant_peaks.R"), tiny, short
            contenders["MALDIquant, 1 core"] = self_timed(PEER_PIXELS, *line)
        contenders["pyimzML and SciPy, 1 core"] = timed(PEER_PIXELS, pyimzml_and_scipy, short)
        if find_spec("m2aia"):
            contenders["pyM2aia, all cores, to the mean but no peaks"] = self_timed(
                PEER_PIXELS, sys.executable, "-c", _M2AIA, short
            )
        ours = partial(extraction, pixels - PEER_PIXELS, (short, long))
        for method, level in _LEVELS.items():
            contenders[f"gpu_thyro, {method}, 1 core"] = ours(level, device="cpu", workers=1)
        for device, name in devices().items():
            for method, level in _LEVELS.items():
                contenders[f"gpu_thyro, {method}, {name}"] = ours(level, device=device)
            files = [long, long.with_suffix(".ibd")]
            contenders[f"The floor, {name}"] = timed(pixels, move_bytes, files, device)
        contenders["SHA-1 of the cube alone, 1 core"] = timed(pixels, checksum, long)
        race(contenders, "spectra", _ROUNDING_TIES)


def checksum(cube: Path) -> None:
    FileHashes(cube.with_suffix(".ibd")).get("sha1")


if __name__ == "__main__":
    main()
