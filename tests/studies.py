"""Writing studies, and reading what a command left."""

import json
import pickle
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pandas as pd

import gpu_thyro

ROOT = Path(__file__).parents[1]
HERE = {"device": "cpu", "ray": "off", "workers": 1}
"""All work stays in this process, where a monkeypatch reaches it and nothing has to start."""
HERE_ON_CUDA = HERE | {"device": "cuda"}
TWO_WORKERS = HERE | {"workers": 2}


@contextmanager
def charts_unrendered():
    """Charts are still built, but their layout and rendering would be half of a small run."""
    from gpu_thyro.modality.panels import new_figure
    from gpu_thyro.report import page

    def built(section):
        charts = charts_of(section)
        for chart in charts:
            pickle.loads(pickle.dumps(chart.draw))()
        blank = partial(new_figure, 0.1, 0.1, fit=False)
        return [replace(chart, draw=blank, formats=()) for chart in charts]

    charts_of = page.charts_of
    with patch.object(page, "charts_of", built):
        yield


def write_study(folder, rows, *, validation="", maldi="", cohort="", method="paper"):
    """Three folds, a small grid and the paper's method, which writes less, keep a run short."""
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(folder / "sheet.csv", index=False)
    (folder / "study.toml").write_text(
        f'[cohort]\nsheet = "sheet.csv"\n{cohort}\n'
        f"[validation]\nfolds = 3\ninner_folds = 3\n{validation}\n"
        f'[maldi]\nmethod = "{method}"\ncosts = [1, 10]\ngammas = [0.01]\n{maldi}\n'
    )
    return folder / "study.toml"


def run_rows(folder, rows, **tables):
    return gpu_thyro.run(write_study(folder, rows, **tables), out=folder / "out", **HERE).out


def changed(rows, number, **cells):
    return [row | cells if place == number else row for place, row in enumerate(rows)]


def table(path):
    options = {"dtype": {"sample": str}, "keep_default_na": False, "float_precision": "round_trip"}
    return pd.read_csv(path, index_col="sample", na_values={"probability": ""}, **options)


def predictions(out):
    return table(out / "maldi/predictions.csv")


def stages_of(out):
    return json.loads((out / "run.json").read_text())["stages"]


def computed(out):
    """How many items of each stage were not reused."""
    return [stage["items"] - stage["reused"] for stage in stages_of(out)]


def files_of(out):
    paths = (path for path in out.rglob("*") if path.is_file() and ".gpu_thyro" not in path.parts)
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in paths}


def results_of(out):
    """Every file but the two that hold dates and timings."""
    return {
        name: content
        for name, content in files_of(out).items()
        if name not in ("run.json", "report.html")
    }


def command(*arguments, module="gpu_thyro", **options):
    line = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, **options)


def imported_by(program):
    line = [sys.executable, "-c", f"{program}\nimport sys; print(*sys.modules)"]
    return set(subprocess.check_output(line, text=True, cwd=ROOT).split())
