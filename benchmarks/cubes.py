"""Simulated cubes of any size, for the benchmarks."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from gpu_thyro.maldi.simulate import Proteome, time_of_flight_axis, write_imzml

POINTS = 30_000
DISTINCT_SPECTRA = 250
_WIDTH = 250


def write_cube(path: Path, pixels: int, points: int = POINTS, seed: int = 0) -> Path:
    """A cube with an odd `seed` is malignant."""
    axis = time_of_flight_axis(points, 3000, 25_000)
    rng = np.random.default_rng(seed)
    spectra = Proteome.random(seed=0, peaks=150).spectra(
        axis, np.full(min(pixels, DISTINCT_SPECTRA), seed % 2.0), rng
    )
    positions = ((pixel % _WIDTH + 1, pixel // _WIDTH + 1) for pixel in range(pixels))
    write_imzml(path, ((axis, *pixel) for pixel in zip(cycle(spectra), positions)))
    return path


def write_study(cube: Path, level: str | None = None) -> Path:
    """A study of one cube, by the paper's method at this level, or else by the default method."""
    cube.with_suffix(".csv").write_text(f"sample,file\ncube,{cube.name}\n")
    study = cube.with_name(f"{cube.stem}-{level}.toml")
    setting = f'level = "{level}"' if level else ""
    study.write_text(f'[cohort]\nsheet = "{cube.stem}.csv"\n[maldi]\n{setting}\n')
    return study


def write_cohort(paths: Sequence[Path], modality: str, setting: str = "") -> Path:
    """A study of these files, of which every second one is malignant."""
    sheet = paths[0].with_name(f"{len(paths)}.csv")
    rows = (f"{path.stem},{number % 2},{path.name}" for number, path in enumerate(paths))
    sheet.write_text("\n".join(["sample,label,file", *rows]))
    study = sheet.with_name(f"{len(paths)}-{len(setting)}.toml")
    study.write_text(
        f'[cohort]\nsheet = "{sheet.name}"\n[validation]\nfolds = 3\nrepeats = 1\n'
        f"[{modality}]\n{setting}\n"
    )
    return study
