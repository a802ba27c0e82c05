"""A fitted MALDI model: frozen m/z features, the cubes that they can read, and a classifier."""

from dataclasses import dataclass

import numpy as np

from gpu_thyro.learn.classifier import RiskModel
from gpu_thyro.learn.dataset import Record
from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.maldi.processing.resampling import read_features
from gpu_thyro.maldi.quality import mass_drift_ppm, share_recognised
from gpu_thyro.maldi.refusals import (
    MIN_COVERAGE,
    covered,
    lack_of_coverage,
    lack_of_familiar_peaks,
    lack_of_signal,
    other_kind,
    risk_from_cubes,
)
from gpu_thyro.maldi.spectra import MAX_SPACING_RATIO, Features, relative_spacing
from gpu_thyro.modality.contract import Risk
from gpu_thyro.stats.means import mean_of_defined


@dataclass(frozen=True)
class PeakFrame:
    """The training cohort's bins, frozen. Reading a cube against them involves no other cube."""

    features: Features
    frequency: np.ndarray
    """The share of training spectra with each selected peak, and NaN for the other peaks."""
    mean_height: np.ndarray
    """Only the order of the heights is used, so a fitted model holds their ranks."""
    span: np.ndarray
    """The m/z range that the training cubes share."""
    spacings: np.ndarray
    """The finest and the coarsest `relative_spacing` among the training cubes."""
    min_recognised: float
    tolerance: float
    is_centroid: bool

    def unfamiliarity(self, cube: CubeExtract) -> str | None:
        """Return how a cube is unlike the training cubes, or None. An SVM cannot tell this."""
        against = cube.mean_peaks, self.features.mz, self.mean_height, self.tolerance
        share = share_recognised(*against)
        if share >= self.min_recognised:
            return None
        drift = mass_drift_ppm(*against)
        if share_recognised(*against, shift_ppm=drift) >= self.min_recognised:
            return (
                f"the masses have drifted by {drift:+.0f} ppm, and the model's tolerance is "
                f"{self.tolerance * 1e6:.0f} ppm; recalibrate the cube"
            )
        return lack_of_familiar_peaks(share, self.min_recognised)

    def rescaling(self, cube: CubeExtract) -> float:
        """The factor that normalises a cube over `span`. Ions outside it dilute every feature."""
        mz, values = cube.mean[0]
        inside = (mz >= self.span[0]) & (mz <= self.span[1])
        if inside.all():
            return 1.0
        if cube.is_centroid:
            whole, within = values.sum(dtype=float), values[inside].sum(dtype=float)
        else:
            whole, within = np.trapezoid(values, mz), np.trapezoid(values[inside], mz[inside])
        return float(whole / within) if within > 0 else 1.0

    def read(self, cube: CubeExtract, features: Features) -> np.ndarray:
        """A matrix with a row for each of the cube's rows, and a column for each feature."""
        matrix = read_features(
            cube.rows, cube.row_peaks, features, interpolate=not cube.is_centroid
        )
        return matrix * self.rescaling(cube)


@dataclass(frozen=True)
class MaldiModel:
    frame: PeakFrame
    min_clear_peaks: int
    risk: RiskModel

    @property
    def selected(self) -> Features:
        return self.frame.features.take(self.risk.columns)

    def refusal(self, cube: CubeExtract) -> str | None:
        """Return the reason that a cube cannot be called, or None if it can."""
        frame = self.frame
        if reason := lack_of_signal(cube, self.min_clear_peaks):
            return reason
        if reason := other_kind(cube, frame.is_centroid):
            return reason
        is_covered = covered(cube, frame.features.mz, frame.tolerance)
        if is_covered.mean() < MIN_COVERAGE or not is_covered[self.risk.columns].all():
            return lack_of_coverage(cube, frame.features.mz)
        if not cube.is_centroid:
            spacing, (finest, coarsest) = relative_spacing(cube.mean.mz), frame.spacings
            if not finest / MAX_SPACING_RATIO <= spacing <= coarsest * MAX_SPACING_RATIO:
                return (
                    f"the cube's points are {spacing / np.clip(spacing, finest, coarsest):.2g} "
                    "times as far apart as the training cubes'; export it with their sampling"
                )
        return frame.unfamiliarity(cube)

    def mean_row(self, record: Record, features: Features) -> np.ndarray:
        """The features' means over the cubes that can be called; NaN if there are none."""
        cubes = [cube for cube in map(CubeExtract, record) if not self.refusal(cube)]
        rows = (self.frame.read(cube, features) for cube in cubes)
        return mean_of_defined(np.concatenate([np.empty((0, len(features))), *rows]))

    def features(self, record: Record) -> dict[str, float]:
        return self.selected.by_name(self.mean_row(record, self.selected))

    def assess(self, record: Record) -> Risk:
        """One risk from every cube of the sample that can be called."""
        cubes = [CubeExtract(arrays) for arrays in record]
        return risk_from_cubes(cubes, [self.refusal(cube) for cube in cubes], self._risk)

    def _risk(self, cubes: list[CubeExtract]) -> float:
        rows = np.concatenate([self.frame.read(cube, self.selected) for cube in cubes])
        return self.risk.sample_risk(rows)
