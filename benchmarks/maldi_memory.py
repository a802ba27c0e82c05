"""Peak memory of the command line on one large simulated cube, and on one a tenth its size."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.cubes import POINTS, write_cube, write_study


def measure(*arguments: object) -> tuple[float, float]:
    """The command's seconds, and its peak resident memory in GB (Linux counts it in KiB)."""
    command = [sys.executable, "-m", "gpu_thyro", *map(str, arguments), "--ray", "off"]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed.")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=8.0)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure("demo", "--out", folder / "demo")
        print(f"{'cube':>8}{'pixels':>9}  {'command':<24}{'seconds':>8}{'peak GB':>9}")
        for gigabytes in (options.gigabytes / 10, options.gigabytes):
            pixels = round(gigabytes * 1e9 / (4 * POINTS))
            # Written by another process: a child's peak starts from its parent's.
            with ProcessPoolExecutor(1) as writer:
                cube = writer.submit(write_cube, folder / f"cube{pixels}.imzML", pixels).result()
            commands = {
                "extract, mean level": ("extract", write_study(cube, "mean")),
                "extract, pixel level": ("extract", write_study(cube, "pixel")),
                "predict, with its map": (
                    "predict",
                    folder / "demo/model",
                    write_study(cube, "mean"),
                ),
            }
            for number, (title, command) in enumerate(commands.items()):
                seconds, peak = measure(*command, "--out", folder / f"out{pixels}-{number}")
                print(f"{gigabytes:>5.1f} GB{pixels:>9,}  {title:<24}{seconds:>8.1f}{peak:>9.2f}")


if __name__ == "__main__":
    main()
