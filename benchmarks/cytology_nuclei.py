"""The default method, from one camera-size image file to its features, beside a warm ImageJ.

ImageJ applies the paper's threshold. Its particles are not nuclei, so no count has to agree.
"""

import tempfile
from pathlib import Path

import gpu_thyro
from benchmarks.cytology_speed import HEIGHT, WIDTH, imagej_if_installed, write_fields, write_study
from benchmarks.race import devices, race, timed
from gpu_thyro.compute.device import DeviceKind, usable_cores


def extract(study: Path, device: DeviceKind, workers: int) -> None:
    with tempfile.TemporaryDirectory(dir=study.parent) as out:
        gpu_thyro.extract(study, out, device=device, ray="off", workers=workers)


def main() -> None:
    print(f"A simulated TIFF of {WIDTH} x {HEIGHT}, with no hint of its scale.")
    with tempfile.TemporaryDirectory() as folder:
        fields = write_fields(Path(folder), 1)
        study, contenders = write_study(fields, "auto"), imagej_if_installed(fields)
        contenders["gpu_thyro, 1 core"] = timed(1, extract, study, "cpu", 1)
        for device, name in devices().items():
            contenders[f"gpu_thyro, {name}"] = timed(1, extract, study, device, usable_cores())
        race(contenders, "fields")


if __name__ == "__main__":
    main()
