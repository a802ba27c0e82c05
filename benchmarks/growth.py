"""The command line's time and memory for ten times the pixels, files or patients; and its start."""

import os
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.cubes import write_cube, write_study
from benchmarks.race import command


def cubes(folder: Path, count: int, pixels: int) -> Path:
    folder.mkdir()
    paths = [write_cube(folder / f"{number}.imzML", pixels + number % 7) for number in range(count)]
    study = write_study(paths[0], "pixel" if count == 1 else "mean")
    rows = (f"{number},{path.name}" for number, path in enumerate(paths))
    paths[0].with_suffix(".csv").write_text("\n".join(["sample,file", *rows]))
    return study


def measure(study: Path) -> tuple[float, float]:
    def once() -> tuple[float, float]:
        with tempfile.TemporaryDirectory() as out:
            return command("extract", study, "--out", out, "--ray", "off")

    os.sync()
    seconds, gigabytes = zip(*(once() for _ in range(3)), strict=True)
    return statistics.median(seconds), max(gigabytes)


def main() -> None:
    cases = {
        "pixels: 6,600 to 66,000 (8 GB)": [(1, 6600), (1, 66_000)],
        "files and patients: 30 to 300": [(30, 200), (300, 200)],
    }
    # Written by another process: a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as writer:
        tiny = writer.submit(cubes, Path(name, "tiny"), 1, 100).result()
        start_up, _ = measure(tiny)
        print(
            f"--help {command('--help')[0]:.2f} s; check {command('check', tiny)[0]:.2f} s; "
            f"extract on 100 pixels {start_up:.1f} s"
        )
        print(f"{'Ten times the':<34}{'seconds':>14}{'less start-up':>15}{'peak GB':>14}")
        for title, sizes in cases.items():
            with tempfile.TemporaryDirectory() as folder:
                studies = (
                    writer.submit(cubes, Path(folder, str(own)), *own).result() for own in sizes
                )
                (before, less), (after, more) = map(measure, studies)
            ratio = (after - start_up) / (before - start_up)
            print(f"{title:<34}{before:>7.1f}{after:>7.1f}{ratio:>14.1f}x{less:>7.2f}{more:>7.2f}")


if __name__ == "__main__":
    main()
