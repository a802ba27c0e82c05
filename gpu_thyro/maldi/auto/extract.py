"""One cube's extract: its mean spectrum, its own peaks, and every pixel's stored columns."""

from collections import ChainMap
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.maldi.auto.matrix import BLOCK_PIXELS, SAMPLE, block_name, block_names
from gpu_thyro.maldi.auto.stored_columns import CentroidColumns, ProfileColumns, Survey
from gpu_thyro.maldi.extraction import scan_and_verify, whole_spectra
from gpu_thyro.maldi.imzml.cube import SEGMENT_PIXELS, Cube
from gpu_thyro.maldi.imzml.representation import holds_centroids
from gpu_thyro.maldi.imzml.zero_fill import refuse_zero_fill
from gpu_thyro.maldi.masks import pixels_inside
from gpu_thyro.maldi.processing.scan import segments_of
from gpu_thyro.maldi.settings import ExtractSettings
from gpu_thyro.modality.passes import PassResult, Piece, Workspace
from gpu_thyro.modality.spool import Spool


class _GrowingMatrix:
    """What the pass gathers from a cube, or from a piece of it. The codes go straight to disk."""

    def __init__(
        self, imzml: Path, mask: Path | None, settings: ExtractSettings, work: Workspace
    ) -> None:
        self.cube = cube = Cube(imzml, memo=work.memo)
        self.in_mask = np.zeros(len(cube), bool)
        if mask:
            self.in_mask[pixels_inside(mask, cube.coordinates)] = True
        is_centroid, self.doubts = holds_centroids(cube, settings.spectra)
        self.scanned = whole_spectra(cube, np.arange(len(cube)), is_centroid)
        kind = CentroidColumns if is_centroid else ProfileColumns
        self.columns = kind(
            cube, Survey(self.scanned, cube.coordinates, self.in_mask), settings, work
        )
        self.tic, self.floor = np.zeros(len(cube)), np.zeros(len(cube), np.float32)
        self.segments: list[np.ndarray] = []
        self.blocks, self._progress = Spool(work.scratch), work.progress

    def scan(self, piece: Piece) -> None:
        pixels, done = segments_of(self.scanned, piece), 0
        waiting: list[np.ndarray] = []
        written = int(np.searchsorted(self.scanned, pixels[0])) if len(pixels) else 0
        summaries = self.columns.scanner.scan(pixels, self.columns.summarise)
        for chunk, (areas, codes, floors, counts) in summaries:
            self.tic[chunk], self.floor[chunk] = areas, floors
            # Each segment is summed separately, so that sharing them out changes no rounding.
            if done % SEGMENT_PIXELS == 0:
                self.segments.append(np.zeros(len(counts)))
            self.segments[-1] += counts
            waiting.append(codes)
            done += len(chunk)
            is_last = done % SEGMENT_PIXELS == 0 or done == len(pixels)
            while waiting and (is_last or sum(map(len, waiting)) >= BLOCK_PIXELS):
                block, rest = np.split(np.concatenate(waiting), [BLOCK_PIXELS])
                self.blocks.write(block_name(written), block)
                waiting, written = [rest] if len(rest) else [], written + len(block)
            self._progress(done / len(pixels))

    def join(self, pieces: Sequence[Arrays]) -> None:
        for piece in pieces:
            self.tic, self.floor = self.tic + piece["tic"], self.floor + piece["floor"]
            self.segments += list(piece["segments"])
            for _, name in block_names(piece):
                self.blocks.borrow(name, piece)

    def sample(self) -> dict[str, np.ndarray]:
        """A block's worth of pixels for the fits, unless the cube has no more than that."""
        if len(blocks := block_names(self.blocks)) < 2:
            return {}
        usable = np.flatnonzero(self.tic > 0)
        pixels = Survey(usable, self.cube.coordinates, self.in_mask).some(BLOCK_PIXELS)
        rows, parts = np.searchsorted(self.scanned, pixels), []
        for first, name in blocks:
            block = self.blocks[name]
            parts.append(block[rows[(rows >= first) & (rows < first + len(block))] - first])
        return {SAMPLE: np.concatenate(parts), f"{SAMPLE}_pixels": pixels}


def extract_piece(
    imzml: Path, mask: Path | None, settings: ExtractSettings, piece: Piece, work: Workspace
) -> PassResult:
    """One piece's share of the matrix and the sums, for a cube of profiles."""
    found = _GrowingMatrix(imzml, mask, settings, work)
    found.scan(piece)
    arrays = {"tic": found.tic, "floor": found.floor, "segments": np.array(found.segments)}
    return PassResult(_with_blocks(arrays, found.blocks), found.columns.scanner.device_used)


def extract_cube(
    imzml: Path,
    mask: Path | None,
    settings: ExtractSettings,
    work: Workspace,
    pieces: Sequence[Arrays] = (),
) -> PassResult:
    """`pieces` are the results of `extract_piece` in file order, if the cube was cut.

    The pixels outside a mask are kept too, since they show what is not a cell.
    """
    found = _GrowingMatrix(imzml, mask, settings, work)
    cube, scanner, in_mask = found.cube, found.columns.scanner, found.in_mask
    gather = partial(found.join, pieces) if pieces else partial(found.scan, Piece(0, 1))
    if not scan_and_verify(cube, settings, work, gather):
        judged = found.scanned[in_mask[found.scanned]] if mask else found.scanned
        refuse_zero_fill(cube, judged, found.tic[judged] == 0)

    usable = int((found.tic > 0).sum())
    total = sum(found.segments, np.zeros(found.columns.summed_length))
    described = found.columns.described((total / max(usable, 1)).astype(np.float32))
    arrays: dict[str, Any] = {
        "is_centroid": scanner.is_centroid,
        "pixels": len(cube),
        "usable_pixels": usable,
        "peaks": len(described["mean_peaks_mz"]),
        "coordinates": cube.coordinates,
        "tic": found.tic,
        "floor": found.floor,
        "in_mask": in_mask,
        "scanned": found.scanned,
        **described,
        **found.sample(),
    }
    return PassResult(
        arrays=_with_blocks(arrays, found.blocks),
        device=scanner.device_used,
        warnings=[*cube.header.warnings, *found.doubts],
    )


def _with_blocks(arrays: dict[str, Any], blocks: Spool) -> Arrays:
    return ChainMap({name: np.asarray(value) for name, value in arrays.items()}, cast(Any, blocks))
