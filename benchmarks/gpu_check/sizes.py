"""How much simulated input the timings use."""

import shutil
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from benchmarks.cubes import POINTS
from benchmarks.cytology_speed import HEIGHT, WIDTH
from gpu_thyro.compute.device import usable_cores

FEW_CORES, LEAST_PATIENTS = 2, 6


class Sizes(NamedTuple):
    patients: int = 48
    points: int = POINTS
    pixels: int = 5000
    fields_per_patient: int = 6
    field_shape: tuple[int, int] = (WIDTH, HEIGHT)
    resident_spectra: int = 4000
    rounds: int = 3

    @classmethod
    def for_this_machine(cls, folder: Path) -> Self:
        """The cubes must fit in the page cache, and a machine with few cores gets fewer."""
        room = min(psutil.virtual_memory().available, shutil.disk_usage(folder).free) * 2 // 3
        full = cls(patients=min(max(3 * usable_cores(), LEAST_PATIENTS), cls().patients))
        return full._replace(pixels=min(full.pixels, room // (4 * full.points * full.patients)))


TINY = Sizes(
    patients=LEAST_PATIENTS,
    points=3000,
    pixels=2,
    fields_per_patient=1,
    field_shape=(480, 360),
    resident_spectra=4,
    rounds=1,
)
