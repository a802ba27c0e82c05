"""Whole commands with their start-up, beside release 44d6e00 on the same files and libraries.

    python -m benchmarks.whole_commands [CASE ...]

The release comes from the git history. It and the inputs are kept in build/whole_commands.
"""

import io
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchmarks import cubes, table_cohorts

ROOT = Path(__file__).parents[1]
FOLDER, STUDIES = ROOT / "build/whole_commands", ROOT.parent / "shared/studies"
RELEASE, ROWS, CUBES = "44d6e00", 20_000, 43
ROUNDS, LONGEST_REPEATED_SECONDS = 3, 20


class Version(NamedTuple):
    name: str
    code: Path

    def out(self, name: str) -> Path:
        return FOLDER / "results" / self.name / name

    def seconds(self, *arguments: Any, out: str, is_fresh: bool = True) -> float:
        if is_fresh:
            shutil.rmtree(self.out(out), ignore_errors=True)
        # `-m` finds the package in the current folder before the installed one.
        line = [sys.executable, "-m", "gpu_thyro", *map(str, (*arguments, "--out", self.out(out)))]
        started = time.perf_counter()
        ended = subprocess.run(line, cwd=self.code, capture_output=True, text=True)
        if ended.returncode:
            raise SystemExit(f"{self.name}: {' '.join(line[3:])}\n{ended.stderr}")
        return time.perf_counter() - started


OLD, NEW = Version(RELEASE, FOLDER / RELEASE), Version("now", ROOT)


class Case(NamedTuple):
    title: str
    target: float
    seconds: Callable[[Version], float]


def real_study(name: str, target: float, method: str = "") -> Iterator[Case]:
    """`method` goes into the study's last table, for the version that knows the key."""
    if not (study := STUDIES / f"{name}.toml").exists():
        print(f"{name} is left out: the reference data are not in ../shared.")
        return
    text = study.read_text().replace('"../', f'"{STUDIES.parent}/')

    def seconds(version: Version) -> float:
        copy = FOLDER / f"{name}-{version.name}.toml"
        copy.write_text(f'{text}method = "{method}"\n' if method and version is NEW else text)
        return version.seconds("run", copy, out=name)

    yield Case(f"run {name}", target, seconds)


def unchanged() -> Iterator[Case]:
    paths = [FOLDER / f"cubes/{number}.imzML" for number in range(CUBES)]
    for seed, path in enumerate(paths):
        if not path.exists():
            cubes.write_cube(path, 250, seed=seed)
    study = cubes.write_cohort(paths, "maldi", 'level = "mean"')

    def seconds(version: Version) -> float:
        return version.seconds("run", study, out="cubes", is_fresh=False)

    seconds(OLD), seconds(NEW)
    yield Case(f"run {CUBES} cubes again, unchanged", 5, seconds)


def one_nodule() -> Iterator[Case]:
    """Each version scores a nodule of its own demo that has every test, with that demo's model."""
    studies = {}
    for version in (OLD, NEW):
        version.seconds("demo", "--ray", "off", out="demo", is_fresh=False)
        simulated = version.out("demo") / "simulated"
        sheet = pd.read_csv(simulated / "cohort.csv", dtype=str).drop(columns=["label", "split"])
        plates = {plate: plate.read_text() for plate in sorted(simulated.glob("plates/*.txt"))}
        sheet = sheet.dropna(subset=["imzml", "fields", "composition"])
        plate, nodule = next(
            (plate, sheet[sheet["sample"] == sample])
            for sample in sheet["sample"][::-1]
            for plate, wells in plates.items()
            if sample in wells
        )
        for column in ("imzml", "fields"):
            nodule[column] = f"{simulated}/" + nodule[column]
        studies[version] = study = FOLDER / f"nodule-{version.name}.toml"
        nodule.to_csv(study.with_suffix(".csv"), index=False)
        study.write_text(f'[cohort]\nsheet = "{study.stem}.csv"\n[mirna]\nfiles = ["{plate}"]\n')

    def seconds(version: Version) -> float:
        model = version.out("demo") / "model"
        return version.seconds("predict", model, studies[version], out="nodule")

    yield Case("predict one nodule with every test", 2.5, seconds)


def many_rows() -> Iterator[Case]:
    known = table_cohorts.write_study(FOLDER / "known", ROWS)
    new = table_cohorts.write_new_patients(FOLDER / "new", ROWS)

    def predict(version: Version) -> float:
        return version.seconds("predict", version.out("known") / "model", new, out="new")

    yield Case(f"run {ROWS:,} rows", 4, lambda version: version.seconds("run", known, out="known"))
    yield Case(f"predict {ROWS:,} rows", 4, predict)


# The demos come first, because they also make each version compile its loops.
CASES = {
    "one_nodule": one_nodule,
    "cytology_cric": partial(real_study, "cytology_cric", 6, "paper"),
    "mirna_thca": partial(real_study, "mirna_thca", 4),
    "clinical_xi": partial(real_study, "clinical_xi", 2),
    "unchanged": unchanged,
    "many_rows": many_rows,
}


def unpack_release() -> None:
    if not OLD.code.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "gpu_thyro"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(OLD.code, filter="data")


def medians(case: Case) -> tuple[float, float]:
    """The versions take turns, but one that takes long is timed only once."""
    laps: dict[Version, list[float]] = {OLD: [], NEW: []}
    for _ in range(ROUNDS):
        for version, taken in laps.items():
            if not taken or taken[0] < LONGEST_REPEATED_SECONDS:
                taken.append(case.seconds(version))
    return statistics.median(laps[OLD]), statistics.median(laps[NEW])


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"There is no {', '.join(unknown)}. Choose from: {', '.join(CASES)}.")
    unpack_release()
    print(f"{'Seconds':<40}{OLD.name:>10}{NEW.name:>8}{'ratio':>9}{'target':>9}", flush=True)
    for name in sys.argv[1:] or CASES:
        for case in CASES[name]():
            old, new = medians(case)
            ratios = f"{old / new:>8.1f}x{case.target:>8}x"
            print(f"{case.title:<40}{old:>10.1f}{new:>8.1f}{ratios}", flush=True)


if __name__ == "__main__":
    main()
