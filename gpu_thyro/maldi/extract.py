"""One cube's stored extract: its mean spectrum and peaks, and at pixel level a sample of pixels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpu_thyro.compute.device import Device
from gpu_thyro.errors import DamagedFileError
from gpu_thyro.files import FileDigest
from gpu_thyro.maldi.imzml.cube import Cube
from gpu_thyro.maldi.imzml.representation import holds_centroids
from gpu_thyro.maldi.masks import pixels_inside
from gpu_thyro.maldi.means import CentroidMean, ProfileMean
from gpu_thyro.maldi.processing.cpu import centroid_peaks, profile_peaks
from gpu_thyro.maldi.processing.scan import Processed, Scanner
from gpu_thyro.maldi.quality import count_clear_peaks
from gpu_thyro.maldi.settings import ExtractSettings
from gpu_thyro.maldi.spectra import Spectra
from gpu_thyro.modality.protocol import Arrays, Extraction, Progress

_STUB_SHARE = 0.1


@dataclass(frozen=True)
class CubeExtract:
    """A view of the stored arrays. Its rows are what a model sees: the mean, or sampled pixels."""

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


def extract_cube(
    imzml: Path,
    mask: Path | None,
    settings: ExtractSettings,
    device: Device,
    digests: Mapping[Path, FileDigest],
    progress: Progress,
) -> Extraction:
    cube = Cube(imzml)
    is_centroid, doubts = holds_centroids(cube, settings.spectra)
    scanner = Scanner(cube, settings, is_centroid, device)
    pixels = np.arange(len(cube)) if mask is None else pixels_inside(mask, cube.coordinates)
    hashes = {"sha1": digests[cube.ibd]}
    checksum = cube.header.checksum if settings.verify_checksum else None
    if checksum and checksum[0] not in hashes:
        hashes[checksum[0]] = FileDigest(cube.ibd, checksum[0])

    lengths = cube.header.mz.length[pixels]
    # Normalised over its sliver of the axis, a stub of a profile would swamp the mean there.
    scanned = pixels[lengths > (0 if is_centroid else _STUB_SHARE * np.median(lengths))]
    axis = _first_usable_axis(scanner, scanned)
    total = CentroidMean(axis, settings.tolerance_ppm / 1e6) if is_centroid else ProfileMean(axis)

    def summarise(chunk: Processed) -> tuple[np.ndarray, Any, int]:
        peaks = len(chunk.peaks().intensity) if settings.level == "pixel" else 0
        return chunk.tic, total.part(chunk), peaks

    tic, done, pixel_peaks = np.zeros(len(pixels)), 0, 0
    for chunk, (areas, part, peaks) in scanner.scan(scanned, summarise):
        tic[np.searchsorted(pixels, chunk)] = areas
        total.add(part)
        done, pixel_peaks = done + len(chunk), pixel_peaks + peaks
        for digest in hashes.values():
            digest.follow(cube.end_offset(chunk))
        progress(done / len(scanned))
    if checksum and hashes[checksum[0]].hexdigest() != checksum[1]:
        raise DamagedFileError(
            f"{cube.ibd.name} does not match the checksum in {imzml.name}, so it has changed since "
            "it was exported. Copy it again, or set verify_checksum = false in [maldi] if its "
            "software is known to write wrong checksums."
        )

    usable = pixels[tic > 0]
    mean = total.result(len(usable))
    mean_peaks = centroid_peaks(mean) if is_centroid else profile_peaks(mean, settings)
    clear = len(mean_peaks.mz) if is_centroid else count_clear_peaks(mean, mean_peaks, settings)
    arrays: dict[str, Any] = {
        "is_centroid": is_centroid,
        "pixels": len(cube),
        "usable_pixels": len(usable),
        "peaks": pixel_peaks if settings.level == "pixel" else len(mean_peaks.mz),
        "clear_peaks": clear,
        "mass_range": mean.mz[[0, -1]] if len(mean.mz) else np.full(2, np.nan),
        "region": pixels,
        "coordinates": cube.coordinates[pixels],
        "tic": tic,
        **mean.to_arrays("mean"),
        **mean_peaks.to_arrays("mean_peaks"),
    }
    if settings.level == "pixel":
        arrays |= _sample_pixels(scanner, usable, settings.pixels_per_cube)
    return Extraction(
        arrays={name: np.asarray(value) for name, value in arrays.items()},
        device=scanner.device_used,
        warnings=[*cube.header.warnings, *doubts],
    )


def _first_usable_axis(scanner: Scanner, pixels: np.ndarray) -> np.ndarray:
    """Nearly always the first pixel's, so the search starts small."""
    first, count = 0, 1
    while first < len(pixels):
        for chunk, tic in scanner.scan(pixels[first : first + count], lambda chunk: chunk.tic):
            if (tic > 0).any():
                return scanner.cube.read(chunk[tic > 0][:1]).mz
        first, count = first + count, 8 * count
    return np.empty(0)


def _sample_pixels(scanner: Scanner, usable: np.ndarray, most: int) -> dict[str, np.ndarray]:
    """A seeded sample, whatever the file's order. Its first few are a random sample too."""
    x, y = scanner.cube.coordinates[usable].T
    by_position = usable[np.lexsort((x, y))]
    chosen = by_position[np.random.default_rng(0).permutation(len(usable))[:most]]
    spectra, peaks = [], []
    for _, (processed, picked) in scanner.scan(chosen, lambda c: (c.spectra(), c.peaks())):
        spectra += processed.rows()
        peaks += picked.rows()
    return {
        **Spectra.from_rows(spectra).to_arrays("sampled"),
        **Spectra.from_rows(peaks).to_arrays("sampled_peaks"),
    }
