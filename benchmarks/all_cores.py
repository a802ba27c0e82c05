"""A whole `run` by default, beside the same on one worker; and how soon Ctrl-C ends it.

It takes the public cervical fields in ../shared if they are there, and else the demo's cohort.
"""

import filecmp
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.race import command
from gpu_thyro.workflow.demo import simulate_study

STUDY = Path(__file__).parents[2] / "shared/studies/cytology_cric.toml"
ROUNDS = 2
_SHARES_AT_WHICH_TO_INTERRUPT = (0.3, 0.5, 0.7)


def differing(first: filecmp.dircmp) -> list[str]:
    _, unequal, _ = filecmp.cmpfiles(first.left, first.right, first.common_files, shallow=False)
    below = [name for folder in first.subdirs.values() for name in differing(folder)]
    return [*unequal, *first.left_only, *first.right_only, *below]


def seconds_to_stop(study: Path, out: Path, after: float) -> float:
    line = [sys.executable, "-m", "gpu_thyro", "run", study, "--out", out]
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as driver:
        time.sleep(after)
        started = time.perf_counter()
        driver.send_signal(signal.SIGINT)
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study = STUDY if STUDY.exists() else simulate_study(folder / "cohort", 120, 40)
        laps = []
        for lap in range(ROUNDS):
            one, every = folder / f"one{lap}", folder / f"all{lap}"
            laps.append(
                (
                    command("run", study, "--out", one, "--workers", 1),
                    command("run", study, "--out", every),
                )
            )
            dated = ["run.json", "report.html", ".gpu_thyro"]
            if unequal := differing(filecmp.dircmp(one, every, ignore=dated)):
                raise SystemExit(f"The number of workers changed {unequal[0]}.")
        alone, together = map(statistics.median, zip(*laps, strict=True))
        print(f"{study.name}, with identical results; medians of {ROUNDS} rounds.")
        print(f"--workers 1: {alone:.1f} s. By default: {together:.1f} s. {alone / together:.2f}x.")
        stops = [
            seconds_to_stop(study, folder / f"cut{share}", share * together)
            for share in _SHARES_AT_WHICH_TO_INTERRUPT
        ]
        print(f"Ctrl-C ended it in at most {max(stops):.1f} s.")


if __name__ == "__main__":
    main()
