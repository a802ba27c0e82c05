"""MALDI imaging, as the workflow sees it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpu_thyro.maldi.cohort_matrix import select_then_validate
from gpu_thyro.maldi.describe import describe
from gpu_thyro.maldi.estimator import MaldiClassifier
from gpu_thyro.maldi.extract import CubeExtract, extract_cube, extract_piece
from gpu_thyro.maldi.images import map_png
from gpu_thyro.maldi.maps import pixel_risks
from gpu_thyro.maldi.model import MaldiModel
from gpu_thyro.maldi.reference import self_test
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.maldi.simulate import Proteome, simulate_smear
from gpu_thyro.maldi.sources import find_sources, holds_profiles, inspect_headers, mask_of, suggest
from gpu_thyro.modality.protocol import Arrays, Extraction, Piece, Record, Source, Workspace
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
    suggest = staticmethod(suggest)
    can_split = staticmethod(holds_profiles)
    extract_settings = staticmethod(MaldiSettings.for_extract)
    paper_protocol = staticmethod(select_then_validate)
    describe = staticmethod(describe)
    self_test = staticmethod(self_test)

    def extract(self, source: Source, settings: MaldiSettings, work: Workspace) -> Extraction:
        return extract_cube(source.paths[0], mask_of(source), settings, work)

    def extract_piece(
        self, source: Source, settings: MaldiSettings, piece: Piece, work: Workspace
    ) -> Extraction:
        return extract_piece(source.paths[0], mask_of(source), settings, piece, work)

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
        work: Workspace,
    ) -> Extraction:
        if work.pieces:
            risks = np.fmax.reduce([piece["risks"] for piece in work.pieces])
            device: str = work.device.kind
        else:
            whole = self.apply_piece(source, extract, settings, models, Piece(0, 1), work)
            risks, device = whole.arrays["risks"], whole.device
        png = np.frombuffer(map_png(extract["coordinates"], risks, classes), np.uint8)
        return Extraction({"risks": risks, "png": png}, device)

    def apply_piece(
        self,
        source: Source,
        extract: Arrays,
        settings: MaldiSettings,
        models: Sequence[MaldiModel],
        piece: Piece,
        work: Workspace,
    ) -> Extraction:
        return pixel_risks(source.paths[0], CubeExtract(extract), settings, models, piece, work)

    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> tuple[dict[str, list[str]], dict[str, Any]]:
        proteome, rng = Proteome.random(seed, effect=0.5), np.random.default_rng(seed)
        files = [f"cubes/{sample}.imzML" for sample in samples]
        for file, outcome in zip(files, outcomes, strict=True):
            simulate_smear(folder / file, proteome, bool(outcome), rng)
        return {"imzml": files}, {"file": "imzml"}
