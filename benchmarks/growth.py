"""`extract`'s time and memory for ten times the pixels, files or patients; and start-up times."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.cubes import write_cube, write_study
from benchmarks.race import command

ROUNDS = 5

# A first, tiny, study pays for start-up, which varies by more than a small study takes.
_DRIVER = """
import resource, sys, tempfile, time
import gpu_thyro

for study in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        gpu_thyro.extract(study, out, ray="off")
        seconds = time.perf_counter() - started
print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9)
"""


def cubes(folder: Path, count: int, pixels: int) -> Path:
    folder.mkdir()
    paths = [write_cube(folder / f"{number}.imzML", pixels + number % 7) for number in range(count)]
    study = write_study(paths[0], "pixel" if count == 1 else "mean")
    rows = (f"{number},{path.name}" for number, path in enumerate(paths))
    paths[0].with_suffix(".csv").write_text("\n".join(["sample,file", *rows]))
    return study


def measure(tiny: Path, study: Path) -> list[float]:
    """The seconds, and the peak resident gigabytes."""
    printed = subprocess.check_output([sys.executable, "-c", _DRIVER, tiny, study])
    return list(map(float, printed.split()))


def main() -> None:
    cases = {
        "pixels: 6,600 to 66,000 (8 GB)": [(1, 6600), (1, 66_000)],
        "files and patients: 30 to 300": [(30, 200), (300, 200)],
    }
    # Written by another process: a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as writer:
        tiny = writer.submit(cubes, Path(name, "tiny"), 1, 200).result()
        starts = {
            "--help": ["--help"],
            "check": ["check", tiny],
            "extract": ["extract", tiny, "--out", Path(name, "out")],
        }
        measure(tiny, tiny)
        print("On 200 pixels:", *(f"{own} {command(*starts[own]):.2f} s;" for own in starts))
        print(f"{'Ten times the':<34}{'seconds':>14}{'ratio':>9}{'peak GB':>14}")
        for title, sizes in cases.items():
            with tempfile.TemporaryDirectory() as folder:
                studies = [
                    writer.submit(cubes, Path(folder, str(own)), *own).result() for own in sizes
                ]
                os.sync()
                rounds = [[measure(tiny, own) for own in studies] for _ in range(ROUNDS)]
            (before, less), (after, more) = np.median(rounds, axis=0)
            ratio = after / before
            print(f"{title:<34}{before:>7.1f}{after:>7.1f}{ratio:>8.1f}x{less:>7.2f}{more:>7.2f}")


if __name__ == "__main__":
    main()
