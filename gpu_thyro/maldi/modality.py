"""MALDI imaging, as the workflow sees it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpu_thyro.compute.device import Device
from gpu_thyro.files import FileDigest
from gpu_thyro.maldi.cohort_matrix import select_then_validate
from gpu_thyro.maldi.describe import describe
from gpu_thyro.maldi.estimator import MaldiClassifier
from gpu_thyro.maldi.extract import CubeExtract, extract_cube
from gpu_thyro.maldi.images import map_png
from gpu_thyro.maldi.maps import pixel_risks
from gpu_thyro.maldi.model import MaldiModel
from gpu_thyro.maldi.reference import self_test
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.maldi.simulate import Proteome, simulate_smear
from gpu_thyro.maldi.sources import find_sources, inspect_headers, mask_of
from gpu_thyro.modality.protocol import Arrays, Extraction, Progress, Record, Source
from gpu_thyro.study.labels import Classes


class Maldi:
    name = "maldi"
    title = "MALDI imaging"
    version = 1
    settings_type = MaldiSettings
    model_type: type[Any] = MaldiModel
    estimator_type: type[Any] = MaldiClassifier
    column_keys = frozenset({"file", "mask"})
    location_keys = column_keys | {"spectra", "verify_checksum"}
    cuda_libraries: tuple[str, ...] = ("cupy",)
    needs_every_file = True

    sources = staticmethod(find_sources)
    inspect = staticmethod(inspect_headers)
    extract_settings = staticmethod(MaldiSettings.for_extract)
    paper_protocol = staticmethod(select_then_validate)
    describe = staticmethod(describe)
    self_test = staticmethod(self_test)

    def extract(
        self,
        source: Source,
        settings: MaldiSettings,
        device: Device,
        digests: Mapping[Path, FileDigest],
        progress: Progress,
    ) -> Extraction:
        return extract_cube(source.paths[0], mask_of(source), settings, device, digests, progress)

    def training_rows(self, records: Sequence[Record], settings: MaldiSettings) -> int:
        rows = (sum(len(CubeExtract(arrays).row_peaks) for arrays in record) for record in records)
        return sum(min(count, settings.pixels_per_patient) for count in rows)

    def apply(
        self,
        source: Source,
        extract: Arrays,
        settings: MaldiSettings,
        models: Sequence[MaldiModel],
        classes: Classes,
        device: Device,
        progress: Progress,
    ) -> tuple[Arrays, str]:
        cube = CubeExtract(extract)
        risks, device_used = pixel_risks(source.paths[0], cube, settings, models, device, progress)
        png = np.frombuffer(map_png(extract["coordinates"], risks, classes), np.uint8)
        return {"risks": risks, "png": png}, device_used

    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> tuple[dict[str, list[str]], dict[str, Any]]:
        proteome, rng = Proteome.random(seed), np.random.default_rng(seed)
        files = [f"cubes/{sample}.imzML" for sample in samples]
        for file, outcome in zip(files, outcomes, strict=True):
            simulate_smear(folder / file, proteome, bool(outcome), rng)
        return {"imzml": files}, {"file": "imzml"}
