"""A fitted model of the default method, and what it makes of one cube."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.learn.calibration import Sigmoid
from gpu_thyro.learn.classifier import RiskModel
from gpu_thyro.learn.dataset import Record
from gpu_thyro.maldi.auto.cells import Content
from gpu_thyro.maldi.auto.frame import Frame
from gpu_thyro.maldi.auto.matrix import CubeMatrix
from gpu_thyro.maldi.auto.panel import Reading
from gpu_thyro.maldi.auto.pixel_model import PixelScorer, Pooling
from gpu_thyro.maldi.refusals import risk_from_cubes
from gpu_thyro.maldi.spectra import Features
from gpu_thyro.modality.contract import Risk

_PEAKS_SELECTED, _LEAST_SHARE_OF_SLOPE = 20, 0.05
# Bare glass has too few peaks to match anything, whatever its calibration.
_PEAKS_TO_MATCH = 15
NO_PEAKS = np.empty(0, int)


@dataclass(frozen=True)
class Examined:
    """One cube under one frame. The arrays of pixels are in the file's order."""

    reading: Reading
    refusal: str | None
    contents: np.ndarray
    scores: np.ndarray
    """Each cell pixel's score, and NaN elsewhere or without a scorer."""
    summed: np.ndarray
    """The sum of each peak's share of the ion current, over the cell pixels."""
    pictured: np.ndarray
    """Each pixel's strengths at the peaks that were asked for, and NaN if it is unusable."""

    @property
    def coordinates(self) -> np.ndarray:
        return self.reading.cube.arrays["coordinates"]

    @property
    def cell_pixels(self) -> int:
        return int(np.sum(self.contents == Content.CELLS))


def examine(
    frame: Frame,
    cube: CubeMatrix,
    scorer: PixelScorer | None = None,
    device: DeviceKind = "cpu",
    *,
    pictured: np.ndarray = NO_PEAKS,
    cells_only: bool = False,
) -> Examined:
    """Read a cube once, and keep the strengths of the `pictured` peaks.

    With `cells_only`, no time is spent on telling blood and glass from other material.
    """
    reading, count = frame.panel.reading(cube), len(cube.tic)
    contents, scores = np.full(count, Content.UNUSABLE, np.int8), np.full(count, np.nan)
    summed, levels = np.zeros(len(frame.panel.mz)), []
    kept = np.full((count, len(pictured)), np.nan, np.float32)
    if refusal := frame.refusal(reading):
        return Examined(reading, refusal, contents, scores, summed, kept)
    for block in cube.blocks():
        pixels = reading.read(block, device)
        is_cell, of_cells = frame.find_cells(cube, pixels)
        background = Content.OTHER if cells_only else frame.background(pixels)
        contents[pixels.numbers] = np.where(is_cell, Content.CELLS, background)
        # A slice copies nothing, where every pixel is kept.
        cells = slice(None) if is_cell.all() else is_cell
        summed += pixels.shares[cells].sum(axis=0, dtype=float)
        levels.append(of_cells)
        kept[pixels.numbers] = pixels.shares[:, pictured] / pixels.noise[:, None]
        if scorer:
            scores[pixels.numbers[cells]] = scorer.score(pixels.strengths[cells])
    refusal = frame.shortage(np.concatenate(levels))
    if refusal and not reading.measured.is_trusted and cube.clear_peaks >= _PEAKS_TO_MATCH:
        refusal += "; its peaks match the reference poorly, so check its calibration too"
    return Examined(reading, refusal, contents, scores, summed, kept)


def as_shares(summed: np.ndarray) -> np.ndarray:
    """Scale rows of peaks to a sum of one, so that ions outside of them dilute nothing."""
    totals = summed.sum(axis=-1, keepdims=True)
    return summed / np.where(totals > 0, totals, 1)


def mean_shares(cubes: Sequence[Examined]) -> np.ndarray:
    """A sample's mean row over the cell pixels of its cubes that can be called, or else NaN."""
    called = [cube.summed for cube in cubes if not cube.refusal]
    return as_shares(np.sum(called, axis=0)) if called else np.full_like(cubes[0].summed, np.nan)


@dataclass(frozen=True)
class Pooled:
    pooling: Pooling
    calibration: Sigmoid


@dataclass(frozen=True)
class AutoModel:
    cell_frame: Frame
    scorer: PixelScorer
    pixel_calibration: Sigmoid
    """It gives a pixel the risk of a sample whose highest quarter scored as that pixel does."""
    verdict: Pooled | RiskModel
    """The inner folds' choice: to call a sample by its pixels' scores, or by its mean spectrum."""

    @property
    def heaviest(self) -> np.ndarray:
        """The scorer's peaks that weigh most in a call, the heaviest first."""
        if isinstance(self.verdict, RiskModel):
            return self.verdict.columns
        sizes = np.abs(self.scorer.slopes)
        order = np.argsort(-sizes, kind="stable")[:_PEAKS_SELECTED]
        return order[sizes[order] >= _LEAST_SHARE_OF_SLOPE * sizes.max()]

    @property
    def columns(self) -> np.ndarray:
        """Where those peaks are in the panel."""
        return self.scorer.composition.columns[self.heaviest]

    @property
    def selected(self) -> Features:
        panel = self.cell_frame.panel
        return Features.around(panel.mz, panel.tolerance).take(self.columns)

    def examine(self, cube: CubeMatrix, device: DeviceKind = "cpu") -> Examined:
        return examine(self.cell_frame, cube, self.scorer, device)

    def selected_shares(self, cubes: Sequence[Examined]) -> np.ndarray:
        """The heaviest peaks' shares of the cells' own peaks, which blood does not dilute."""
        return as_shares(mean_shares(cubes)[self.scorer.composition.columns])[self.heaviest]

    def features(self, record: Record) -> dict[str, float]:
        return self.selected.by_name(self.selected_shares(self._cells_of(record, None)))

    def assess(self, record: Record) -> Risk:
        """One risk from the cell pixels of every cube of the sample that can be called."""
        cubes = self._cells_of(record, self.scorer if isinstance(self.verdict, Pooled) else None)
        return risk_from_cubes(cubes, [cube.refusal for cube in cubes], self._risk)

    def _cells_of(self, record: Record, scorer: PixelScorer | None) -> list[Examined]:
        cubes = map(CubeMatrix, record)
        return [examine(self.cell_frame, cube, scorer, cells_only=True) for cube in cubes]

    def _risk(self, cubes: list[Examined]) -> float:
        if isinstance(self.verdict, RiskModel):
            return self.verdict.sample_risk(self.selected_shares(cubes)[None])
        scores = np.concatenate([cube.scores[cube.contents == Content.CELLS] for cube in cubes])
        return float(self.verdict.calibration.probability(self.verdict.pooling.of(np.sort(scores))))
