"""Small simulated cubes and cohorts."""

import numpy as np

from gpu_thyro.compute.device import Device
from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.maldi.paper.extract import extract_cube
from gpu_thyro.maldi.settings import ExtractSettings
from gpu_thyro.maldi.simulate import Proteome, time_of_flight_axis, write_imzml
from gpu_thyro.modality.passes import Workspace

AXIS = time_of_flight_axis(3000)
PROTEOME = Proteome.random(seed=1, peaks=24, markers=6, effect=1.2)


def write_cube(path, spectra, axes=AXIS, positions=None, **options):
    """`axes` is one axis, or a list with one per pixel."""
    if isinstance(axes, list):
        options.setdefault("mode", "processed")
    else:
        axes = [axes] * len(spectra)
    positions = positions or [(place % 3 + 1, place // 3 + 1) for place in range(len(spectra))]
    write_imzml(path, zip(axes, spectra, positions, strict=True), **options)
    return path


def patient_spectra(seed, malignant=False, pixels=6, axis=AXIS):
    return PROTEOME.spectra(axis, np.full(pixels, float(malignant)), np.random.default_rng(seed))


def extracted(path, mask=None, device="cpu", threads=2, **settings):
    result = extract_cube(
        path, mask, ExtractSettings(method="paper", **settings), Workspace(Device(device, threads))
    )
    return CubeExtract(result.arrays)


def write_cohort(folder, training=10, validation=4, pixels=6):
    """Returns the sheet's rows. Odd numbers are malignant."""
    rows = []
    for number in range(training + validation):
        name = f"s{number:02}"
        write_cube(folder / f"{name}.imzML", patient_spectra(number, number % 2, pixels))
        rows.append(
            {
                "sample": name,
                "patient": f"p{number:02}",
                "label": ("benign", "malignant")[number % 2],
                "split": "train" if number < training else "test",
                "file": str(folder / f"{name}.imzML"),
            }
        )
    return rows
