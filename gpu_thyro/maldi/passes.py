"""The passes over a cube, declared here so that `check` imports none of their kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from gpu_thyro.compute.pace import Pace
from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.maldi.imzml.cube import Cube
from gpu_thyro.maldi.imzml.representation import holds_centroids
from gpu_thyro.maldi.settings import ExtractSettings
from gpu_thyro.modality.passes import (
    Dependencies,
    FilePass,
    PassResult,
    Piece,
    ScoredFile,
    Source,
    Workspace,
)

if TYPE_CHECKING:
    from gpu_thyro.maldi.auto.model import AutoModel
    from gpu_thyro.maldi.paper.model import MaldiModel

CUDA_LIBRARIES = ("cupy",)
PIXELS_GLANCED_AT = 20
# As measured on an H100 and its host, except that the card is given only the speed of PCIe 3.
PACES = {
    "auto": Pace(on_cpu=0.9, feeding_gpu=0.5, on_card=0.1, serial=0.0, start_seconds=3.0),
    "paper": Pace(on_cpu=2.1, feeding_gpu=0.7, on_card=0.1, serial=0.0, start_seconds=3.0),
}
CHECKSUM_SECONDS_PER_GIGABYTE = 0.6

ScoredCube: TypeAlias = ScoredFile["MaldiModel"]


def files_of(source: Source) -> tuple[Path, Path | None]:
    """The cube's imzML file, and its mask if it has one."""
    imzml, _ibd, *mask = source.paths
    return imzml, mask[0] if mask else None


@dataclass(frozen=True)
class CubeExtraction(FilePass[Source]):
    settings: ExtractSettings
    name = "extract"
    activity = "extracting"

    @property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.settings, cuda_libraries=CUDA_LIBRARIES)

    def run(self, subject: Source, work: Workspace) -> PassResult:
        return self.join(subject, (), work)

    def pace(self, subject: Source) -> Pace | None:
        if not self._holds_profiles(subject):
            return None
        pace = PACES[self.settings.method]
        return pace.with_serial(CHECKSUM_SECONDS_PER_GIGABYTE) if self.checksums(subject) else pace

    def can_cut(self, subject: Source) -> bool:
        """Centroids are gathered into cells of the whole cube, so only profiles can be cut."""
        return self._holds_profiles(subject)

    def checksums(self, subject: Source) -> Sequence[str]:
        checksum = Cube(subject.paths[0], PIXELS_GLANCED_AT).header.checksum
        return [checksum[0]] if checksum and self.settings.verify_checksum else []

    def run_piece(self, subject: Source, piece: Piece, work: Workspace) -> PassResult:
        from gpu_thyro.maldi.auto import extract as auto
        from gpu_thyro.maldi.paper import extract as paper

        extract_piece = (
            auto.extract_piece if self.settings.method == "auto" else paper.extract_piece
        )
        return extract_piece(*files_of(subject), self.settings, piece, work)

    def join(self, subject: Source, pieces: Sequence[Arrays], work: Workspace) -> PassResult:
        from gpu_thyro.maldi.auto import extract as auto
        from gpu_thyro.maldi.paper import extract as paper

        extract_cube = auto.extract_cube if self.settings.method == "auto" else paper.extract_cube
        return extract_cube(*files_of(subject), self.settings, work, pieces)

    def _holds_profiles(self, subject: Source) -> bool:
        glance = Cube(subject.paths[0], PIXELS_GLANCED_AT)
        return not holds_centroids(glance, self.settings.spectra)[0]


@dataclass(frozen=True)
class RiskMaps(FilePass[ScoredCube]):
    """Each pixel's risk, averaged over the models that scored the cube's sample."""

    settings: ExtractSettings
    name = "maps"
    activity = "drawing risk maps"

    @property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.settings, cuda_libraries=CUDA_LIBRARIES)

    def run(self, subject: ScoredCube, work: Workspace) -> PassResult:
        whole = self.run_piece(subject, Piece(0, 1), work)
        return replace(self.join(subject, [whole.arrays], work), device=whole.device)

    def pace(self, subject: ScoredCube) -> Pace | None:
        return None if subject.extract["is_centroid"] else PACES["paper"]

    def can_cut(self, subject: ScoredCube) -> bool:
        return not subject.extract["is_centroid"]

    def run_piece(self, subject: ScoredCube, piece: Piece, work: Workspace) -> PassResult:
        from gpu_thyro.maldi.paper.maps import pixel_risks

        return pixel_risks(subject, self.settings, piece, work)

    def join(self, subject: ScoredCube, pieces: Sequence[Arrays], work: Workspace) -> PassResult:
        from gpu_thyro.maldi.paper.maps import risk_map

        return PassResult(risk_map(subject, pieces), work.device.kind)


@dataclass(frozen=True)
class CellMaps(FilePass[ScoredFile["AutoModel"]]):
    """What each pixel holds, and each cell pixel's risk, from the stored matrix alone."""

    settings: ExtractSettings
    name = RiskMaps.name
    activity = "drawing maps"

    @property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.settings, cuda_libraries=CUDA_LIBRARIES)

    def run(self, subject: "ScoredFile[AutoModel]", work: Workspace) -> PassResult:
        from gpu_thyro.maldi.auto.maps import cell_map

        return PassResult(cell_map(subject, work.device.kind), work.device.kind)
