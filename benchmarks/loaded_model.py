"""What a nodule costs through the Python API, once a model is loaded.

    python -m benchmarks.loaded_model [DEMO]

The nodules are the demo's simulated ones that have every test. Given no folder, it runs the demo.
"""

import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import gpu_thyro

NODULES, ROUNDS = 10, 3


def nodules_with_every_test(demo: Path) -> pd.DataFrame:
    sheet = pd.read_csv(demo / "simulated/cohort.csv").drop(columns=["label", "split"])
    cts = pd.read_csv(demo / "mirna/features.csv")
    tested = sheet.dropna(subset=["imzml", "fields", "bethesda", "composition", "BRAF"])
    return tested.merge(cts, on="sample")


def time_calls(demo: Path) -> None:
    model, nodules = gpu_thyro.load_model(demo / "model"), nodules_with_every_test(demo)

    def seconds(frame: pd.DataFrame) -> float:
        started = time.perf_counter()
        model.predict(frame)
        return time.perf_counter() - started

    with contextlib.chdir(demo / "simulated"):
        print(f"The first call, with its imports: {seconds(nodules[:1]):.2f} s")
        alone = [seconds(nodules[row : row + 1]) for row in range(1, NODULES + 1)]
        print(f"A later call with one nodule: {statistics.median(alone):.2f} s")
        starts = range(NODULES + 1, (ROUNDS + 1) * NODULES + 1, NODULES)
        together = [seconds(nodules[first : first + NODULES]) for first in starts]
        print(f"Each of {NODULES} in one call: {statistics.median(together) / NODULES:.2f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        time_calls(Path(sys.argv[1]).absolute() if sys.argv[1:] else gpu_thyro.demo(folder).out)


if __name__ == "__main__":
    main()
