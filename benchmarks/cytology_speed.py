"""The paper's method, from image files to particles: `extract` beside a warm ImageJ and the floor.

The slow peers get the first few of the same simulated camera-size fields.
"""

import math
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage
from skimage import filters, measure, restoration, transform

from benchmarks.race import Contender, devices, extraction, move_bytes, race, self_timed, timed
from gpu_thyro.compute.device import DeviceKind, usable_cores
from gpu_thyro.compute.threads import map_ahead
from gpu_thyro.cytology import Recipe, read_image
from gpu_thyro.cytology.fields import analyse_field
from gpu_thyro.cytology.simulate import Morphology

WIDTH, HEIGHT, PEER_FIELDS, FIELDS = 4080, 3072, 4, 44
IMAGEJ = Path("/usr/share/java/ij.jar")
_PROPERTIES = (
    *("area", "intensity_mean", "intensity_std", "intensity_min", "intensity_max", "perimeter"),
    *("feret_diameter_max", "solidity", "axis_major_length", "axis_minor_length"),
)


def simulated_field(width: int, height: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return Morphology.random(False, rng).field(width, height, rng)


def write_fields(folder: Path, count: int, width: int = WIDTH, height: int = HEIGHT) -> list[Path]:
    field = simulated_field(width, height)
    paths = [folder / f"{number}.tif" for number in range(count)]

    def write(number: int) -> None:
        Image.fromarray(np.roll(field, 59 * number, axis=1)).save(paths[number])

    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(write, range(count)))
    return paths


def write_study(fields: list[Path], method: str = "paper") -> Path:
    study = fields[0].with_name(f"{len(fields)}.toml")
    study.with_suffix(".csv").write_text("\n".join(["file", *(own.name for own in fields)]))
    study.write_text(f'[cohort]\nsheet = "{study.stem}.csv"\n[cytology]\nmethod = "{method}"\n')
    return study


def imagej_if_installed(fields: list[Path]) -> dict[str, Contender]:
    if not (shutil.which("java") and IMAGEJ.exists()):
        print(f"ImageJ is left out: it needs a JDK, and {IMAGEJ}.")
        return {}
    program = Path(__file__).with_name("ImageJParticles.java")
    line = "java", "-Djava.awt.headless=true", "-cp", IMAGEJ, program, *fields
    return {"ImageJ, warm, 1 thread": self_timed(len(fields), *line)}


def first_particles(out: Path) -> float:
    return pd.read_csv(out / "cytology/qc.csv")["particles"][:PEER_FIELDS].sum()


def with_scikit_image(fields: list[Path]) -> None:
    """The nearest that it offers, on a shrunken image as in ImageJ. Its particles differ."""
    for path in fields:
        dark = 255 - np.asarray(Image.open(path))[..., 1].astype(np.float32)
        small = measure.block_reduce(ndimage.uniform_filter(dark, 3), 4, np.min)
        dark -= transform.resize(restoration.rolling_ball(small, radius=12), dark.shape)
        mask = ndimage.binary_fill_holes(dark > filters.threshold_isodata(dark))
        measure.regionprops_table(measure.label(mask), dark, _PROPERTIES)


def once_decoded(pictures: list[np.ndarray], device: DeviceKind) -> float:
    def count(rgb: np.ndarray) -> int:
        return len(analyse_field(rgb, Recipe(), math.nan, device).singles)

    threads, repeats = usable_cores(), FIELDS // PEER_FIELDS
    return sum(map_ahead(count, pictures * repeats, threads=threads, ahead=threads)) / repeats


def main() -> None:
    print(
        f"{FIELDS} simulated TIFFs of {WIDTH} x {HEIGHT}. Found: particles in the first "
        f"{PEER_FIELDS}."
    )
    with tempfile.TemporaryDirectory() as folder:
        fields = write_fields(Path(folder), FIELDS)
        few = fields[:PEER_FIELDS]
        contenders = imagej_if_installed(few)
        contenders["scikit-image, 1 core"] = timed(1, with_scikit_image, few[:1])
        ours = FIELDS - PEER_FIELDS, write_study(fields), write_study(few), first_particles
        contenders["gpu_thyro, 1 core"] = extraction(*ours, "--device", "cpu", "--workers", 1)
        pictures = list(map(read_image, few))
        for device, name in devices().items():
            contenders[f"gpu_thyro, {name}"] = extraction(*ours, "--device", device)
            contenders[f"  once decoded, and writing nothing, {name}"] = timed(
                FIELDS, once_decoded, pictures, device
            )
            contenders[f"The floor, {name}"] = timed(FIELDS, move_bytes, fields, device)
        race(contenders, "fields")


if __name__ == "__main__":
    main()
