"""A chunk of pixels, processed on a CUDA GPU. It stays there; only what is asked for comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpu_thyro.compute.cuda import DeviceArray, Gpu
from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.learn.batch_scoring import BatchScorer
from gpu_thyro.maldi.processing.savitzky_golay import smoothing_weights
from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.spectra import Features, Spectra

SOURCE = Path(__file__).with_name("kernels.cu")
RESAMPLING_SOURCE = SOURCE.with_name("resampling.cu")
_FLOAT_BYTES = 4


@dataclass(frozen=True)
class LaunchShape:
    """The tile leaves room in shared memory for the widest window that the settings allow."""

    threads: int = 256
    tile_points: int = 2048


class CudaProfiles:
    """Smoothed, baseline-corrected and normalised spectra."""

    def __init__(
        self,
        raw: Spectra,
        recipe: Recipe,
        gpu: Gpu,
        shape: LaunchShape | None = None,
        uploaded: DeviceArray = None,
    ) -> None:
        """`uploaded` holds the intensities, if they are on the card already. It is overwritten."""
        self._layout, self._recipe, self._gpu = raw, recipe, gpu
        self._shape = shape or LaunchShape()
        self._kernels = gpu.kernels(SOURCE)
        uploaded = gpu.upload(raw.intensity) if uploaded is None else uploaded
        self._values = uploaded.astype(np.float32, copy=False)
        # A cube's chunks nearly always have one layout and one axis.
        self._starts = gpu.constant(raw.starts)
        mz = gpu.upload(raw.mz) if raw.has_own_axes and len(raw) > 1 else gpu.constant(raw.mz)
        self._axes = mz, gpu.constant(raw.mz_starts)

        verdicts = gpu.empty(len(raw), np.float64)
        self._per_row("survey", self._values, self._starts, verdicts)
        steps = {"smooth": self._smooth, "baseline": self._remove_baseline}
        for step in recipe.order.split(","):
            steps[step]()
        self._areas = gpu.empty(len(raw), np.float64)
        self._per_row("normalise", *self._rows, verdicts, self._areas)
        self.tic = gpu.download(self._areas)

    def spectra(self) -> Spectra:
        return Spectra(self._layout.mz, self._gpu.download(self._values), self._layout.starts)

    def peaks(self) -> Spectra:
        return Spectra(*map(self._gpu.download, self._pick_peaks()))

    def sum_onto(self, axis: np.ndarray) -> np.ndarray:
        totals = self._gpu.empty((2, len(axis)), np.float64)
        threads = self._shape.threads
        self._gpu.kernels(RESAMPLING_SOURCE).launch(
            "sum_onto",
            -(-len(axis) // threads),
            threads,
            *self._rows,
            self._areas,
            len(self._layout),
            self._gpu.constant(axis),
            len(axis),
            self._layout.all_on(axis),
            totals,
        )
        return self._gpu.download(totals)

    def features(self, features: Features) -> np.ndarray:
        return self._gpu.download(self._read_features(features))

    def scores(self, features: Features, scorers: Sequence[BatchScorer]) -> list[np.ndarray]:
        matrix = self._read_features(features)
        return [scorer.on_cuda(matrix, self._gpu) for scorer in scorers]

    def _read_features(self, features: Features) -> DeviceArray:
        matrix = self._gpu.empty((len(self._layout), len(features)), np.float64)
        windows = map(self._gpu.constant, (features.mz, features.lower, features.upper))
        peaks = self._pick_peaks()
        arguments = *self._rows, *peaks, *windows, len(features), matrix
        self._gpu.kernels(RESAMPLING_SOURCE).launch(
            "read_features", len(self._layout), self._shape.threads, *arguments
        )
        return matrix

    @property
    def _rows(self) -> tuple[DeviceArray, ...]:
        return self._values, self._starts, *self._axes

    def _smooth(self) -> None:
        half = self._recipe.smoothing_half_window_points
        weights = self._gpu.constant(smoothing_weights(half, self._recipe.smoothing_degree))
        smoothed = self._gpu.empty(self._values.shape, np.float32)
        shared = half + 1 + self._shape.tile_points + 2 * half
        self._per_tile("smooth", smoothed, weights, half, shared_floats=shared)
        self._values = smoothed

    def _remove_baseline(self) -> None:
        half = self._recipe.baseline_half_window_points
        if half:
            negated_floor = self._gpu.empty(self._values.shape, np.float32)
            shared = 2 * (self._shape.tile_points + 2 * half)
            self._per_tile("erode", negated_floor, half, shared_floats=shared)
            self._per_tile("subtract_baseline", negated_floor, half, shared_floats=shared)

    def _pick_peaks(self) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        gpu, recipe = self._gpu, self._recipe
        half = recipe.peak_half_window_points
        slot_starts = starts_of(self._layout.lengths // (half + 1) + 1)
        slots = gpu.empty(int(slot_starts[-1]), np.int32), gpu.constant(slot_starts)
        counts = gpu.empty(len(self._layout), np.int32)
        self._per_row(
            "pick_peaks", self._values, self._starts, half, recipe.signal_to_noise, *slots, counts
        )
        starts = starts_of(gpu.download(counts))
        peak_starts, total = gpu.upload(starts), int(starts[-1])
        peak_mz, heights = gpu.empty(total, np.float64), gpu.empty(total, np.float32)
        self._per_row("gather_peaks", *self._rows, *slots, peak_starts, peak_mz, heights)
        return peak_mz, heights, peak_starts

    def _per_row(self, kernel: str, *arguments: object) -> None:
        self._kernels.launch(kernel, len(self._layout), self._shape.threads, *arguments)

    def _per_tile(
        self, kernel: str, other: DeviceArray, *arguments: object, shared_floats: int
    ) -> None:
        tile_points = self._shape.tile_points
        tiles_per_row = -(-int(self._layout.lengths.max(initial=0)) // tile_points)
        self._kernels.launch(
            kernel,
            len(self._layout) * tiles_per_row,
            self._shape.threads,
            self._values,
            other,
            self._starts,
            tiles_per_row,
            tile_points,
            *arguments,
            shared_bytes=_FLOAT_BYTES * shared_floats,
        )
