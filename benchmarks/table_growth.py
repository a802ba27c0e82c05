"""The time and memory of whole commands on simulated tables, at ten times the nodules or columns.

Each command has one worker and default settings, and two run at a time. The time is CPU time,
start-up included.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import table_cohorts

MOST_RATIO = 11

Studies = tuple[Path, Path | None]
"""A study to train on, and one of new patients. Without the second, the first is only checked."""


def fused(folder: Path, nodules: int) -> Studies:
    return (
        table_cohorts.write_study(folder / "training", nodules),
        table_cohorts.write_new_patients(folder / "new", nodules),
    )


def wide(folder: Path, nodules: int, columns: int) -> Studies:
    return (
        table_cohorts.write_wide_study(folder / "training", nodules, columns),
        table_cohorts.write_wide_study(folder / "new", nodules, columns, seed=1),
    )


def workbook(folder: Path, nodules: int) -> Studies:
    study = table_cohorts.write_study(folder, nodules)
    pd.read_csv(folder / "sheet.csv").to_excel(folder / "sheet.xlsx", index=False)
    study.write_text(study.read_text().replace("sheet.csv", "sheet.xlsx"))
    return study, None


def cost(*arguments: str | Path) -> tuple[float, float]:
    """A command's CPU seconds, and its peak memory in MB."""
    line = [sys.executable, "-m", "gpu_thyro", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(line)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def costs(write: Callable[[Path], Studies]) -> dict[str, tuple[float, float]]:
    # Another process writes the files, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as writer:
        training, new = writer.submit(write, Path(name, "studies")).result()
        if new is None:
            return {"check": cost("check", training)}
        flags = ["--workers", "1", "--device", "cpu", "--ray", "off", "--out"]
        return {
            "run": cost("run", training, *flags, Path(name, "run")),
            "predict": cost("predict", Path(name, "run/model"), new, *flags, Path(name, "new")),
        }


def main() -> None:
    # The larger studies come first, so that any first compiling counts against the ratios.
    studies = {
        "more rows": partial(wide, nodules=1000, columns=300),
        "more fused": partial(fused, nodules=5000),
        "more columns": partial(wide, nodules=100, columns=3000),
        "fused": partial(fused, nodules=500),
        "wide": partial(wide, nodules=100, columns=300),
        "more Excel": partial(workbook, nodules=10_000),
        "Excel": partial(workbook, nodules=1000),
    }
    with ProcessPoolExecutor(2) as pool:
        found = dict(zip(studies, pool.map(costs, studies.values()), strict=True))
    cases = {
        "Three tests, 500 to 5,000 nodules": (found["fused"], found["more fused"]),
        "300 columns, 100 to 1,000 nodules": (found["wide"], found["more rows"]),
        "100 nodules, 300 to 3,000 columns": (found["wide"], found["more columns"]),
        "Excel, 1,000 to 10,000 nodules": (found["Excel"], found["more Excel"]),
    }
    print(f"{'':<44}{'CPU seconds':>14}{'ratio':>8}{'peak MB':>14}")
    ratios = []
    for title, (small, large) in cases.items():
        for command in small:
            (before, less), (after, more) = small[command], large[command]
            ratios.append(after / before)
            print(
                f"{title:<36}{command:<8}{before:>7.1f}{after:>7.1f}{ratios[-1]:>7.1f}x"
                f"{less:>7.0f}{more:>7.0f}"
            )
    if max(ratios) > MOST_RATIO:
        sys.exit(f"A command took over {MOST_RATIO} times as long.")


if __name__ == "__main__":
    main()
