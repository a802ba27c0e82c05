"""What the first pass over a cube does and leaves behind, under either method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpu_thyro.errors import DamagedFileError
from gpu_thyro.hashing import FileHashes
from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.maldi.imzml.cube import Cube
from gpu_thyro.maldi.settings import ExtractSettings
from gpu_thyro.maldi.spectra import Spectra
from gpu_thyro.modality.passes import Workspace

_STUB_SHARE = 0.1


@dataclass(frozen=True)
class CubeExtract:
    """One cube's cached arrays. A model sees its `rows`: the mean spectrum, or sampled pixels."""

    arrays: Arrays

    @property
    def is_centroid(self) -> bool:
        return bool(self.arrays["is_centroid"])

    @property
    def usable_pixels(self) -> int:
        return int(self.arrays["usable_pixels"])

    @property
    def clear_peaks(self) -> int:
        return int(self.arrays["clear_peaks"])

    @property
    def mean(self) -> Spectra:
        return Spectra.from_arrays(self.arrays, "mean")

    @property
    def mean_peaks(self) -> Spectra:
        return Spectra.from_arrays(self.arrays, "mean_peaks")

    @property
    def mass_range(self) -> tuple[float, float]:
        lowest, highest = self.arrays["mass_range"].tolist()
        return lowest, highest

    @property
    def rows(self) -> Spectra:
        return Spectra.from_arrays(self.arrays, self._level)

    @property
    def row_peaks(self) -> Spectra:
        return Spectra.from_arrays(self.arrays, f"{self._level}_peaks")

    @property
    def _level(self) -> str:
        return "sampled" if "sampled_starts" in self.arrays else "mean"


def whole_spectra(cube: Cube, pixels: np.ndarray, is_centroid: bool) -> np.ndarray:
    """Leave out empty spectra, and stubs of profiles, which normalising would blow up."""
    lengths = cube.header.mz.length[pixels]
    return pixels[lengths > (0 if is_centroid else _STUB_SHARE * np.median(lengths))]


def scan_and_verify(
    cube: Cube, settings: ExtractSettings, work: Workspace, scan: Callable[[], None]
) -> bool:
    """Hash the ibd from the bytes that `scan` reads. Return whether a checksum vouches for it."""
    hashes = work.hashes.get(cube.ibd) or FileHashes(cube.ibd, threads=work.device.threads)
    checksum = cube.header.checksum if settings.verify_checksum else None
    if checksum:
        hashes.begin(checksum[0])
    cube.on_read = hashes.saw
    scan()
    cube.on_read = lambda offset, data: None
    if checksum and hashes.get(checksum[0]) != checksum[1]:
        raise DamagedFileError(
            f"{cube.ibd.name} does not match the checksum in {cube.path.name}, so it has changed "
            "since it was exported. Copy it again, or set verify_checksum = false in [maldi] if "
            "its software is known to write wrong checksums."
        )
    return bool(checksum)
