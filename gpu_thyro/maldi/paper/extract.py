"""One cube's extract: its mean spectrum and peaks, and at pixel level a sample of its pixels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.maldi.extraction import scan_and_verify, whole_spectra
from gpu_thyro.maldi.imzml.cube import SEGMENT_PIXELS, Cube
from gpu_thyro.maldi.imzml.representation import holds_centroids
from gpu_thyro.maldi.imzml.zero_fill import refuse_zero_fill
from gpu_thyro.maldi.masks import pixels_inside
from gpu_thyro.maldi.paper.means import CentroidMean, ProfileMean
from gpu_thyro.maldi.processing.cpu import centroid_peaks, profile_peaks
from gpu_thyro.maldi.processing.scan import Processed, Scanner, segments_of
from gpu_thyro.maldi.quality import count_clear_peaks
from gpu_thyro.maldi.settings import ExtractSettings
from gpu_thyro.maldi.spectra import Spectra
from gpu_thyro.modality.passes import PassResult, Piece, Workspace


class _CubeSums:
    """What the first pass adds up over a cube's region, or over a piece of it."""

    def __init__(
        self, imzml: Path, mask: Path | None, settings: ExtractSettings, work: Workspace
    ) -> None:
        self.cube = cube = Cube(imzml, memo=work.memo)
        is_centroid, self.doubts = holds_centroids(cube, settings.spectra)
        self.scanner = Scanner(cube, settings, is_centroid, work.device)
        self.pixels = (
            np.arange(len(cube)) if mask is None else pixels_inside(mask, cube.coordinates)
        )
        self.scanned = whole_spectra(cube, self.pixels, is_centroid)
        axis, tolerance = (
            _first_usable_axis(self.scanner, self.scanned),
            settings.tolerance_ppm / 1e6,
        )
        self.total = CentroidMean(axis, tolerance) if is_centroid else ProfileMean(axis)
        self.tic, self.peaks = np.zeros(len(self.pixels)), 0
        self._counts_peaks, self._progress = settings.level == "pixel", work.progress

    def scan(self, piece: Piece) -> None:
        def summarise(chunk: Processed) -> tuple[np.ndarray, Any, int]:
            peaks = len(chunk.peaks().intensity) if self._counts_peaks else 0
            return chunk.tic, self.total.part(chunk), peaks

        pixels, done = segments_of(self.scanned, piece), 0
        for chunk, (areas, part, peaks) in self.scanner.scan(pixels, summarise):
            self.tic[np.searchsorted(self.pixels, chunk)] = areas
            self.total.add(part, begins_segment=done % SEGMENT_PIXELS == 0)
            done, self.peaks = done + len(chunk), self.peaks + peaks
            self._progress(done / len(pixels))

    def join(self, pieces: Sequence[Arrays]) -> None:
        for piece in pieces:
            self.tic, self.peaks = self.tic + piece["tic"], self.peaks + int(piece["peaks"])
            for segment in piece["segments"]:
                self.total.add(segment, begins_segment=True)


def extract_piece(
    imzml: Path, mask: Path | None, settings: ExtractSettings, piece: Piece, work: Workspace
) -> PassResult:
    """One piece's share of the sums, for a cube of profiles."""
    sums = _CubeSums(imzml, mask, settings, work)
    sums.scan(piece)
    segments = np.array(cast(ProfileMean, sums.total).segments)
    arrays = {"tic": sums.tic, "peaks": np.array(sums.peaks), "segments": segments}
    return PassResult(arrays, sums.scanner.device_used)


def extract_cube(
    imzml: Path,
    mask: Path | None,
    settings: ExtractSettings,
    work: Workspace,
    pieces: Sequence[Arrays] = (),
) -> PassResult:
    """`pieces` are the results of `extract_piece` in file order, if the cube was cut."""
    sums = _CubeSums(imzml, mask, settings, work)
    cube, scanner, is_centroid = sums.cube, sums.scanner, sums.scanner.is_centroid
    gather = partial(sums.join, pieces) if pieces else partial(sums.scan, Piece(0, 1))
    if not scan_and_verify(cube, settings, work, gather):
        is_scanned = np.isin(sums.pixels, sums.scanned)
        refuse_zero_fill(cube, sums.scanned, sums.tic[is_scanned] == 0)

    usable = sums.pixels[sums.tic > 0]
    mean = sums.total.result(len(usable))
    mean_peaks = centroid_peaks(mean) if is_centroid else profile_peaks(mean, settings)
    clear = len(mean_peaks.mz) if is_centroid else count_clear_peaks(mean, mean_peaks, settings)
    arrays: dict[str, Any] = {
        "is_centroid": is_centroid,
        "pixels": len(cube),
        "usable_pixels": len(usable),
        "peaks": sums.peaks if settings.level == "pixel" else len(mean_peaks.mz),
        "clear_peaks": clear,
        "mass_range": mean.mz[[0, -1]] if len(mean.mz) else np.full(2, np.nan),
        "region": sums.pixels,
        "coordinates": cube.coordinates[sums.pixels],
        "tic": sums.tic,
        **mean.to_arrays("mean"),
        **mean_peaks.to_arrays("mean_peaks"),
    }
    if settings.level == "pixel":
        arrays |= _sample_pixels(scanner, usable, settings.pixels_per_cube)
    return PassResult(
        arrays={name: np.asarray(value) for name, value in arrays.items()},
        device=scanner.device_used,
        warnings=[*cube.header.warnings, *sums.doubts],
    )


def _first_usable_axis(scanner: Scanner, pixels: np.ndarray) -> np.ndarray:
    """The m/z axis of the first pixel with signal, which is nearly always the very first one."""
    first, count = 0, 1
    while first < len(pixels):
        for chunk, tic in scanner.scan(pixels[first : first + count], lambda chunk: chunk.tic):
            if (tic > 0).any():
                return scanner.cube.read(chunk[tic > 0][:1]).mz
        first, count = first + count, 8 * count
    return np.empty(0)


def _sample_pixels(scanner: Scanner, usable: np.ndarray, most: int) -> dict[str, np.ndarray]:
    """A seeded sample of pixels that ignores the file's order. Any first part is random too."""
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
