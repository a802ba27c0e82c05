"""A chunk of pixels in fine bins of log m/z, and peaks read from such bins, on either device.

Binning comes before smoothing and the baseline. That makes their windows the same in m/z on every
sampling, and leaves them about a tenth of the points to work on.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpu_thyro.compute.cuda import Gpu, current_gpu
from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.maldi.processing import bin_loops
from gpu_thyro.maldi.processing.cpu import CpuProfiles, as_float32
from gpu_thyro.maldi.processing.cuda import RESAMPLING_SOURCE, CudaProfiles, LaunchShape
from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.spectra import Grid, Spectra

SOURCE = Path(__file__).with_name("bins.cu")


class CpuBins(CpuProfiles):
    """Binned, baseline-corrected and normalised spectra."""

    def __init__(self, raw: Spectra, grid: Grid, recipe: Recipe) -> None:
        self._binned = bin_loops.average_into_bins(
            as_float32(raw.intensity), raw.starts, raw.mz, raw.mz_starts, grid.edges
        )
        starts = len(grid) * np.arange(len(raw) + 1)
        super().__init__(Spectra(grid.mz, self._binned.ravel(), starts), recipe)

    def summed_counts(self) -> np.ndarray:
        """The spectra's sum as they were before normalising, in which bare glass weighs little."""
        return bin_loops.sum_counts(self._binned, self.tic)

    def packed(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The codes of these bins in every pixel, and each pixel's median code over all bins."""
        codes = bin_loops.encoded(self._binned)
        chosen = codes if len(columns) == codes.shape[1] else codes.take(columns, axis=1)
        no_hints = np.zeros(len(codes), np.uint16)
        return chosen, bin_loops.median_codes(codes, 0, codes.shape[1], no_hints)


class CudaBins(CudaProfiles):
    """The same on a card, from which only the codes and the sum come back."""

    def __init__(
        self, raw: Spectra, grid: Grid, recipe: Recipe, gpu: Gpu, shape: LaunchShape | None = None
    ) -> None:
        rows, self._bins, threads = len(raw), len(grid), (shape or LaunchShape()).threads
        self._bin_kernels = gpu.kernels(SOURCE)
        binned = gpu.empty(rows * self._bins, np.float32)
        gpu.kernels(RESAMPLING_SOURCE).launch(
            "average_into_bins",
            -(-rows * self._bins // threads),
            threads,
            gpu.upload(raw.intensity).astype(np.float32, copy=False),
            gpu.constant(raw.starts),
            gpu.upload(raw.mz) if raw.has_own_axes and rows > 1 else gpu.constant(raw.mz),
            gpu.constant(raw.mz_starts),
            rows,
            gpu.constant(grid.edges),
            self._bins,
            binned,
        )
        # The values are on the card, so the layout needs only their number.
        absent = np.broadcast_to(np.float32(0), rows * self._bins)
        layout = Spectra(grid.mz, absent, self._bins * np.arange(rows + 1))
        super().__init__(layout, recipe, gpu, shape, uploaded=binned)

    def summed_counts(self) -> np.ndarray:
        totals, threads = self._gpu.empty(self._bins, np.float64), self._shape.threads
        arguments = self._values, self._areas, len(self._layout), self._bins, totals
        self._bin_kernels.launch("sum_counts", -(-self._bins // threads), threads, *arguments)
        return self._gpu.download(totals)

    def packed(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gpu, rows = self._gpu, len(self._layout)
        codes, medians = gpu.empty((rows, len(columns)), np.uint16), gpu.empty(rows, np.uint16)
        arguments = self._values, self._bins, gpu.constant(columns), len(columns), codes, medians
        self._bin_kernels.launch("pack_rows", rows, self._shape.threads, *arguments)
        return gpu.download(codes), gpu.download(medians)


@dataclass(frozen=True)
class PeakWindows:
    """Each peak as a weighted sum over a run of a cube's stored columns."""

    firsts: np.ndarray
    """The first column of each peak's run."""
    starts: np.ndarray
    """Where each peak's weights begin, followed by their total number."""
    weights: np.ndarray

    def read(self, codes: np.ndarray, device: DeviceKind = "cpu") -> np.ndarray:
        """Return the pixel-by-peak matrix for these rows of codes."""
        parts = self.firsts, self.starts, self.weights
        if device == "cpu":
            return bin_loops.read_peaks(codes, *parts)
        gpu, threads, peaks = current_gpu(), LaunchShape().threads, len(self.firsts)
        with gpu.lane() as lane:
            matrix = gpu.empty((len(codes), peaks), np.float32)
            arguments = lane.upload(codes), *codes.shape, *map(gpu.constant, parts), peaks, matrix
            blocks = -(-len(codes) * peaks // threads)
            gpu.kernels(SOURCE).launch("read_peaks", blocks, threads, *arguments)
            return gpu.download(matrix)
