"""Simulated cubes of any size, for the benchmarks."""

from itertools import cycle
from pathlib import Path

import numpy as np

from gpu_thyro.maldi.simulate import Proteome, time_of_flight_axis, write_imzml

POINTS = 30_000
DISTINCT_SPECTRA = 250
_WIDTH = 250


def write_cube(path: Path, pixels: int, points: int = POINTS) -> Path:
    axis = time_of_flight_axis(points, 3000, 25_000)
    rng = np.random.default_rng(0)
    spectra = Proteome.random(seed=0, peaks=150).spectra(axis, np.zeros(DISTINCT_SPECTRA), rng)
    positions = ((pixel % _WIDTH + 1, pixel // _WIDTH + 1) for pixel in range(pixels))
    write_imzml(path, ((axis, *pixel) for pixel in zip(cycle(spectra), positions)))
    return path


def write_study(cube: Path, level: str) -> Path:
    cube.with_suffix(".csv").write_text(f"sample,file\ncube,{cube.name}\n")
    study = cube.with_name(f"{cube.stem}-{level}.toml")
    study.write_text(f'[cohort]\nsheet = "{cube.stem}.csv"\n[maldi]\nlevel = "{level}"\n')
    return study
