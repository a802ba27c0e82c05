"""Cytology, as the workflow sees it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gpu_thyro.cytology import comparisons
from gpu_thyro.cytology.describe import describe
from gpu_thyro.cytology.estimator import CytologyClassifier, CytologyModel
from gpu_thyro.cytology.extract import extract_file
from gpu_thyro.cytology.images import IMAGE_SUFFIXES
from gpu_thyro.cytology.reference import self_test
from gpu_thyro.cytology.settings import CytologySettings
from gpu_thyro.cytology.simulate import Morphology, simulate_case
from gpu_thyro.cytology.slides import SLIDE_SUFFIXES
from gpu_thyro.cytology.sources import find_sources, inspect_headers
from gpu_thyro.learn.folds import Split
from gpu_thyro.modality.protocol import Extraction, Labelled, Record, Source, Suggestion, Workspace
from gpu_thyro.study.table import Table, path_from, plain_name


class Cytology:
    name = "cytology"
    title = "Cytology"
    version = 1
    settings_type = CytologySettings
    model_type: type[Any] = CytologyModel
    estimator_type: type[Any] = CytologyClassifier
    column_keys = location_keys = frozenset({"file", "magnification", "pixel_size_um"})
    cuda_libraries: tuple[str, ...] = ("cupy", "cucim")
    needs_every_file = False

    sources = staticmethod(find_sources)
    inspect = staticmethod(inspect_headers)
    extract_settings = staticmethod(CytologySettings.for_extract)
    compare_in_fold = staticmethod(comparisons.compare_in_fold)
    summarise_folds = staticmethod(comparisons.summarise_folds)
    describe = staticmethod(describe)
    self_test = staticmethod(self_test)

    def extract(self, source: Source, settings: CytologySettings, work: Workspace) -> Extraction:
        details = dict(source.details)
        power, size = details["power"], details["pixel_size_um"]
        return extract_file(source.measurement, power, size, settings, work.device, work.progress)

    def suggest(self, table: Table, columns: Sequence[str]) -> Suggestion | None:
        def names_images(cell: str) -> bool:
            path = path_from(table.path.parent, cell)
            with suppress(OSError, ValueError):
                inside = path.iterdir() if path.is_dir() and path != table.path.parent else [path]
                return any(own.suffix.lower() in IMAGE_SUFFIXES | SLIDE_SUFFIXES for own in inside)
            return False

        images = [own for own in columns if any(map(names_images, table.known(own)[:5]))]
        found = {"file": images[0]} if images else {}
        for key, name in (
            ("magnification", "magnif|objective|^power$"),
            ("pixel_size_um", "pixel_size|mpp"),
        ):
            if named := [own for own in columns if re.search(name, plain_name(own))]:
                found[key] = named[0]
        return Suggestion(found, list(found.values())) if images else None

    def training_rows(self, records: Sequence[Record], settings: CytologySettings) -> int:
        fields = sum(len(extract["counts"]) for record in records for extract in record)
        return fields if "forest" in settings.classifiers else 0

    def paper_protocol(
        self,
        settings: CytologySettings,
        training: Labelled,
        others: Sequence[Record],
        splits: Sequence[Split],
        seed: int,
    ) -> dict[str, Any]:
        return comparisons.split_by_image(settings, training, seed)

    def simulate(
        self, folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
    ) -> tuple[dict[str, list[str]], dict[str, Any]]:
        rng, cases = np.random.default_rng(seed), [f"fields/{sample}" for sample in samples]
        for case, outcome in zip(cases, outcomes, strict=True):
            simulate_case(folder / case, Morphology.random(bool(outcome), rng, effect=0.65), rng)
        return {"fields": cases}, {"file": "fields", "trees": 50}
