"""From image files to features: gpu_thyro beside a warm ImageJ.

Both read the same simulated camera-size fields, and must find the same number of particles.
gpu_thyro's time is that of the whole `extract`, with its hashes, overlays and tables.
"""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import gpu_thyro
from benchmarks.race import Contender, devices, race, self_timed, timed
from gpu_thyro.cytology.simulate import Morphology

WIDTH, HEIGHT = 4080, 3072


def write_fields(folder: Path, count: int, suffix: str) -> Path:
    rng = np.random.default_rng(0)
    field = Morphology.random(False, rng).field(WIDTH, HEIGHT, rng)
    (folder / "fields").mkdir(parents=True)
    for number in range(count):
        shifted = np.roll(field, 97 * number, axis=1)
        Image.fromarray(shifted).save(folder / f"fields/{number}.{suffix}")
    (folder / "sheet.csv").write_text("file\nfields\n")
    (folder / "study.toml").write_text('[cohort]\nsheet = "sheet.csv"\n[cytology]\n')
    return folder


def imagej(jar: Path, folder: Path) -> tuple[float, int]:
    program, files = Path(__file__).with_name("ImageJParticles.java"), (folder / "fields").iterdir()
    return self_timed("java", "-Djava.awt.headless=true", "-cp", jar, program, *files)


def extract(folder: Path, device: str, workers: int | None) -> int:
    out = tempfile.mkdtemp(dir=folder)
    gpu_thyro.extract(folder / "study.toml", out, device=device, ray="off", workers=workers)
    return int(pd.read_csv(Path(out, "cytology/qc.csv"))["particles"].sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=16)
    parser.add_argument("--format", choices=["tif", "jpg", "png"], default="tif")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--imagej", type=Path, default=Path("/usr/share/java/ij.jar"))
    options = parser.parse_args()

    contenders: dict[str, Contender] = {}
    if shutil.which("java") and options.imagej.exists():
        contenders["ImageJ, warm, 1 thread"] = partial(imagej, options.imagej)
    else:
        print("ImageJ is left out: it needs a JDK, and its ij.jar as --imagej.")
    contenders["gpu_thyro, 1 core"] = timed(partial(extract, device="cpu", workers=1))
    for device, name in devices().items():
        contenders[f"gpu_thyro, {name}"] = timed(partial(extract, device=device, workers=None))

    print(f"{options.fields} simulated {options.format} fields of {WIDTH} x {HEIGHT}, to particles")
    with tempfile.TemporaryDirectory() as folder:
        warm_up = write_fields(Path(folder, "warm-up"), 1, options.format)
        fields = write_fields(Path(folder, "timed"), options.fields, options.format)
        race(contenders, warm_up, fields, items=options.fields, rounds=options.rounds)


if __name__ == "__main__":
    main()
