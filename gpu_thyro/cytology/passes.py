"""The passes over an image or a slide, declared here so that `check` imports no kernel."""

import math
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from gpu_thyro.compute.pace import Pace
from gpu_thyro.cytology import segmenter
from gpu_thyro.cytology.images import count_pixels
from gpu_thyro.cytology.qupath.sidecars import Sidecars
from gpu_thyro.cytology.settings import ExtractSettings, SlideSettings
from gpu_thyro.cytology.slides import Slide, is_slide
from gpu_thyro.modality.passes import (
    Dependencies,
    FilePass,
    PassResult,
    ScoredFile,
    Source,
    Workspace,
)
from gpu_thyro.study.settings import Settings

CUDA_LIBRARIES = ("cupy", "cucim")
# JPEG leaves the last bit of a pixel to the decoder, and scikit-image supplies some thresholds.
_LIBRARIES = ("imagecodecs", "openslide-bin", "pillow", "scikit-image", "tifffile")
# For a gigabyte of decoded pixels, as measured on an H100 and its host.
PAPER_PACE = Pace(on_cpu=5.4, feeding_gpu=3.2, on_card=0.15, serial=0.0, start_seconds=3.0)
NUCLEI_PACE = Pace(on_cpu=37.0, feeding_gpu=6.5, on_card=0.3, serial=0.0, start_seconds=3.0)
_BYTES_PER_PIXEL = 3


def _for_files_like(source: Source, pace: Pace) -> Pace:
    path = source.paths[0]
    if is_slide(path):
        with closing(Slide(path)) as slide:
            pixels = math.prod(slide.scanned[2:])
    else:
        pixels = count_pixels(path)
    return pace.when_unpacked(_BYTES_PER_PIXEL * pixels / max(source.measurement.stat().st_size, 1))


@dataclass(frozen=True)
class FieldExtraction(FilePass[Source]):
    """The paper's threshold."""

    settings: ExtractSettings
    name = "extract"
    activity = "extracting"

    @property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.settings, libraries=_LIBRARIES, cuda_libraries=CUDA_LIBRARIES)

    def pace(self, subject: Source) -> Pace:
        return _for_files_like(subject, PAPER_PACE)

    def run(self, subject: Source, work: Workspace) -> PassResult:
        from gpu_thyro.cytology.extract import extract_file

        details = dict(subject.details)
        facts = details["power"], details["pixel_size_um"]
        return extract_file(subject.paths[0], *facts, self.settings, work, Sidecars.of(subject))


@dataclass(frozen=True)
class NucleiExtraction(FilePass[Source]):
    settings: SlideSettings
    name = "extract"
    activity = "finding nuclei"

    @property
    def dependencies(self) -> Dependencies:
        return Dependencies(
            self.settings,
            assets=segmenter.assets(),
            libraries=(*_LIBRARIES, *segmenter.LIBRARIES),
            cuda_libraries=CUDA_LIBRARIES,
            is_same_on_every_device=False,
        )

    def pace(self, subject: Source) -> Pace | None:
        """Another segmenter's nuclei are measured on the CPU."""
        return None if Sidecars.of(subject).nuclei else _for_files_like(subject, NUCLEI_PACE)

    def run(self, subject: Source, work: Workspace) -> PassResult:
        from gpu_thyro.cytology.nuclei.extract import extract_nuclei

        return extract_nuclei(subject, self.settings, work)


class Review(FilePass[ScoredFile[Any]]):
    """The pictures that need a model: a slide's risks, and what an object filter kept."""

    name = "review"
    activity = "drawing"

    @property
    def dependencies(self) -> Dependencies:
        return Dependencies(Settings(), libraries=_LIBRARIES)

    def applies_to(self, subject: ScoredFile[Any]) -> bool:
        if not subject.models:
            return False
        return bool(subject.extract["slide_regions"] or subject.models[0].reading.object_filter)

    def run(self, subject: ScoredFile[Any], work: Workspace) -> PassResult:
        from gpu_thyro.cytology.nuclei.review import review_file

        return PassResult(review_file(subject.source, subject.extract, subject.models))
