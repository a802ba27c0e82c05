"""The time and memory of MALDI's `run` and `predict` for ten times the patients, pixels or peaks.

All settings are the defaults. Each case has a process of its own, and is timed once, in CPU
seconds. Name `patients`, `pixels` or `peaks` to run only those.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import gpu_thyro
from benchmarks import close_markers
from gpu_thyro.compute.device import usable_cores
from gpu_thyro.maldi.simulate import SmearDesign, SmearSimulator, write_imzml

# The effect is weak, since the fits take a short cut where the classes are far apart.
SMEARS = SmearDesign(width=12, height=10, points=3000, cell_share=(0.15, 0.3), effect=0.3)
FEW_CUBES, CENTROID_PIXELS = 6, 150


def smears(folder: Path, patients: int, copies: int = 1) -> list[Path]:
    """Each cube holds `copies` of one simulated smear, one below the other."""
    simulator, paths = SmearSimulator(SMEARS, seed=0), []
    for number in range(patients):
        smear = simulator.smear(number, number % 2 == 1)
        pixels = (
            (smear.mz, intensity, (x, y + copy * SMEARS.height))
            for copy in range(copies)
            for intensity, (x, y) in zip(
                smear.intensity, smear.truth.coordinates.tolist(), strict=True
            )
        )
        paths.append(folder / f"{number}.imzML")
        write_imzml(paths[-1], pixels)
    return paths


def large_smears(folder: Path, pixels: int) -> list[Path]:
    return smears(folder, FEW_CUBES, pixels // (SMEARS.width * SMEARS.height))


def centroids(folder: Path, ions: int) -> list[Path]:
    """A fifth of each pixel's centroids are noise."""
    write = partial(
        close_markers.write_cube, pixels=CENTROID_PIXELS, count=ions, noise_centroids=ions // 4
    )
    return [write(folder / f"{seed}.imzML", seed) for seed in range(FEW_CUBES)]


class Case(NamedTuple):
    title: str
    write: Callable[[Path, int], list[Path]]
    sizes: tuple[int, int, int]
    """The first is not timed. It pays for the imports, which would flatter the ratio."""


CASES = {
    "patients": Case("smears of 120 pixels", smears, (6, 16, 160)),
    "pixels": Case(f"pixels in {FEW_CUBES} smears", large_smears, (120, 1080, 10_800)),
    "peaks": Case(f"ions in {FEW_CUBES} centroid cubes", centroids, (40, 400, 4000)),
}


def write_studies(case: Case, parent: Path) -> list[Path]:
    studies = []
    for size in case.sizes:
        paths = case.write(folder := parent / str(size), size)
        rows = (f"{path.stem},{number % 2},{path.name}" for number, path in enumerate(paths))
        (folder / "cohort.csv").write_text("\n".join(["sample,label,file", *rows]))
        studies.append(folder / "study.toml")
        studies[-1].write_text('[cohort]\nsheet = "cohort.csv"\n[maldi]\n')
    return studies


def measure(studies: Sequence[Path]) -> list[tuple[float, float, float]]:
    """For each study, the seconds of `run` and of `predict`, and the peak gigabytes so far."""
    results = []
    for study in studies:
        trained, scored = study.with_name("trained"), study.with_name("scored")
        started = time.process_time()
        gpu_thyro.run(study, trained, device="cpu", ray="off", workers=1)
        between = time.process_time()
        gpu_thyro.predict(trained / "model", study, scored, device="cpu", ray="off", workers=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        results.append((between - started, time.process_time() - between, peak))
    return results


def main(names: Sequence[str]) -> None:
    cases = [CASES[name] for name in names]
    # Each task has a new process, so that none inherits another's peak memory.
    pool = ProcessPoolExecutor(usable_cores(), get_context("spawn"), max_tasks_per_child=1)
    print(f"{'Simulated':<42}{'run, s':>21}{'predict, s':>21}{'peak GB':>14}")
    with tempfile.TemporaryDirectory() as folder, pool:
        studies = pool.map(write_studies, cases, (Path(folder, name) for name in names))
        for case, (_, small, large) in zip(cases, pool.map(measure, studies), strict=True):
            title = f"{case.sizes[1]:,} to {case.sizes[2]:,} {case.title}"
            times = "".join(
                f"{less:>7.1f}{more:>7.1f}{more / less:>6.1f}x"
                for less, more in zip(small[:2], large[:2], strict=True)
            )
            print(f"{title:<42}{times}{small[2]:>7.2f}{large[2]:>7.2f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
