"""A chunk of pixels, processed on the CPU."""

from collections.abc import Sequence

import numpy as np

from gpu_thyro.learn.batch_scoring import BatchScorer
from gpu_thyro.maldi.processing import loops, mobility, resampling
from gpu_thyro.maldi.processing.savitzky_golay import smoothing_weights
from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.spectra import Features, Spectra


def profile_peaks(spectra: Spectra, recipe: Recipe) -> Spectra:
    """The local maxima of processed spectra that stand above the MAD noise."""
    return Spectra(
        *loops.pick_peaks(
            spectra.intensity,
            spectra.starts,
            spectra.mz,
            spectra.mz_starts,
            recipe.peak_half_window_points,
            recipe.signal_to_noise,
            int(spectra.lengths.max(initial=0)),
        )
    )


def centroid_peaks(spectra: Spectra) -> Spectra:
    """The peaks of centroid spectra: every value above zero, since the instrument picked them."""
    present = spectra.intensity > 0
    starts = np.searchsorted(np.flatnonzero(present), spectra.starts)
    return Spectra(spectra.mz_of_point[present], spectra.intensity[present], starts)


def as_float32(intensity: np.ndarray) -> np.ndarray:
    # A value beyond float32 becomes infinite, and its pixel is then reported as invalid.
    with np.errstate(over="ignore"):
        return intensity.astype(np.float32, copy=False)


class CpuProfiles:
    """Smoothed, baseline-corrected and normalised spectra. Overwrites `raw`."""

    def __init__(self, raw: Spectra, recipe: Recipe) -> None:
        self._recipe = recipe
        self._spectra = Spectra(raw.mz, as_float32(raw.intensity), raw.starts)
        self.tic = loops.correct_and_normalise(
            self._spectra.intensity,
            raw.starts,
            raw.mz,
            raw.mz_starts,
            smoothing_weights(recipe.smoothing_half_window_points, recipe.smoothing_degree),
            recipe.baseline_half_window_points,
            recipe.order == "baseline,smooth",
            int(raw.lengths.max(initial=0)),
        )

    def spectra(self) -> Spectra:
        return self._spectra

    def peaks(self) -> Spectra:
        return profile_peaks(self._spectra, self._recipe)

    def sum_onto(self, axis: np.ndarray) -> np.ndarray:
        return resampling.sum_onto(self._spectra, self.tic > 0, axis)

    def features(self, features: Features) -> np.ndarray:
        return resampling.read_features(self._spectra, self.peaks(), features, interpolate=True)

    def scores(self, features: Features, scorers: Sequence[BatchScorer]) -> list[np.ndarray]:
        matrix = self.features(features)
        return [scorer.on_cpu(matrix) for scorer in scorers]


class Centroids:
    """Peak lists with one centroid for each ion, scaled to a sum of one. They need no GPU."""

    def __init__(self, raw: Spectra, *, has_mobility: bool = False) -> None:
        if has_mobility:
            raw = mobility.summed_ions(raw, mobility.SCATTER)
        elif raw.repeats_an_mz:
            raw = raw.with_equal_mz_summed()
        normalised, self.tic = loops.normalise_centroids(as_float32(raw.intensity), raw.starts)
        self._spectra = Spectra(raw.mz, normalised, raw.starts)

    def spectra(self) -> Spectra:
        return self._spectra

    def peaks(self) -> Spectra:
        return centroid_peaks(self._spectra)

    def features(self, features: Features) -> np.ndarray:
        return resampling.read_features(self._spectra, self.peaks(), features, interpolate=False)

    def scores(self, features: Features, scorers: Sequence[BatchScorer]) -> list[np.ndarray]:
        matrix = self.features(features)
        return [scorer.on_cpu(matrix) for scorer in scorers]
