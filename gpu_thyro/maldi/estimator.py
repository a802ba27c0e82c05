"""Everything that MALDI learns from other samples, as one estimator to fit inside a fold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpu_thyro.learn.classifier import TunedClassifier
from gpu_thyro.learn.folds import CannotFitError
from gpu_thyro.learn.trainers import Candidate, ForestCandidate, SvmCandidate
from gpu_thyro.maldi.binning import Bins, bin_peaks
from gpu_thyro.maldi.extract import CubeExtract
from gpu_thyro.maldi.model import (
    MIN_COVERAGE,
    MaldiModel,
    PeakFrame,
    covered,
    lack_of_signal,
)
from gpu_thyro.maldi.quality import share_recognised
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.maldi.spectra import Features, Spectra, relative_spacing
from gpu_thyro.modality.estimator import RecordClassifier
from gpu_thyro.modality.protocol import Record

# One cube with a short range is left out. When this share have one, the model's range is cut.
_SHORT_RANGE_SHARE = 0.25
# A cube must show this fraction of the peaks that the poorest tenth of the training cubes do.
_RECOGNITION_FRACTION, _POOREST = 2 / 3, 0.1


def bin_with(settings: MaldiSettings, peak_lists: Sequence[Spectra]) -> Bins:
    return bin_peaks(
        peak_lists,
        tolerance=settings.tolerance_ppm / 1e6,
        strict=settings.binning == "strict",
        min_frequency=settings.min_frequency,
    )


def training_rows(records: Sequence[Record], settings: MaldiSettings) -> int:
    rows = (sum(len(CubeExtract(arrays).row_peaks) for arrays in record) for record in records)
    return sum(min(count, settings.pixels_per_patient) for count in rows)


def candidates_of(settings: MaldiSettings, seed: int) -> list[Candidate]:
    if settings.classifier == "forest":
        return [ForestCandidate(seed=seed)]
    return [SvmCandidate(cost, gamma) for cost in settings.costs for gamma in settings.gammas]


@dataclass(frozen=True)
class _TrainingCube:
    sample: int
    cube: CubeExtract
    rows: int

    @property
    def peaks(self) -> Spectra:
        return Spectra.from_rows(self.cube.row_peaks.rows()[: self.rows])


class MaldiClassifier(RecordClassifier[MaldiSettings]):
    """Binning, the frequency filter, selection, tuning and calibration, from samples' extracts."""

    def fit(self, records: Sequence[Record], outcomes: np.ndarray, patients: np.ndarray) -> Self:
        settings = self.settings
        frame, cubes = self._learn_frame(self._training_cubes(records, patients))
        samples = np.repeat([own.sample for own in cubes], [own.rows for own in cubes])
        if len(set(outcomes[samples])) < 2:
            raise CannotFitError("only one class has cubes with usable signal")
        x = np.concatenate([frame.read(own.cube, frame.features)[: own.rows] for own in cubes])
        classifier = TunedClassifier(
            candidates=candidates_of(settings, self.seed),
            subset_sizes=settings.subset_sizes,
            keep=settings.keep_features,
            components=settings.pls_components,
            inner_folds=self.inner_folds,
            seed=self.seed,
            trainer=self.trainer,
        ).fit(x, outcomes[samples], patients[samples], samples)
        self.model_ = MaldiModel(frame, settings.min_clear_peaks, classifier.model_)
        self.inner_risks_ = classifier.held_out_risks(len(records))
        return self

    def _training_cubes(
        self, records: Sequence[Record], patients: np.ndarray
    ) -> list[_TrainingCube]:
        """The cubes with signal, sharing each patient's allowance of rows evenly."""
        cubes_of = defaultdict(list)
        for sample, record in enumerate(records):
            for cube in map(CubeExtract, record):
                if not lack_of_signal(cube, self.settings.min_clear_peaks):
                    cubes_of[patients[sample]].append((sample, cube))
        return [
            _TrainingCube(sample, cube, min(len(cube.row_peaks), allowance))
            for own in cubes_of.values()
            for allowance in [max(1, self.settings.pixels_per_patient // len(own))]
            for sample, cube in own
        ]

    def _learn_frame(self, cubes: list[_TrainingCube]) -> tuple[PeakFrame, list[_TrainingCube]]:
        """Keep only bins that every training cube covers: a range must not pass for a marker."""
        if not cubes:
            raise CannotFitError("no training cube has usable signal")
        tolerance, is_centroid = self.settings.tolerance_ppm / 1e6, cubes[0].cube.is_centroid
        bins = bin_with(self.settings, [own.peaks for own in cubes])
        if not len(bins.mz):
            raise CannotFitError("no peak is frequent enough; lower min_frequency in [maldi]")
        coverage = np.array([covered(own.cube, bins.mz, tolerance).mean() for own in cubes])
        enough = min(MIN_COVERAGE, np.quantile(coverage, _SHORT_RANGE_SHARE, method="lower"))
        cubes = [own for own, share in zip(cubes, coverage, strict=True) if share >= enough]
        ranges = np.array([own.cube.mass_range for own in cubes])
        # A peak list ends at its outermost peaks, which wander.
        slack = tolerance * is_centroid
        span = np.array([ranges[:, 0].max() * (1 - slack), ranges[:, 1].min() * (1 + slack)])
        shared = np.flatnonzero((bins.mz >= span[0]) & (bins.mz <= span[1]))
        if not len(shared):
            raise CannotFitError("the training cubes have no mass range in common")

        mz, heights = bins.mz[shared], bins.mean_height[shared]
        spacings = [relative_spacing(own.cube.mean.mz) for own in cubes]
        recognised = [
            share_recognised(own.cube.mean_peaks, mz, heights, tolerance) for own in cubes
        ]
        frame = PeakFrame(
            features=Features.around(bins.mz, tolerance).take(shared),
            frequency=bins.frequency[shared],
            mean_height=heights,
            span=span,
            spacings=np.array([min(spacings), max(spacings)]),
            min_recognised=float(_RECOGNITION_FRACTION * np.quantile(recognised, _POOREST)),
            tolerance=tolerance,
            is_centroid=is_centroid,
        )
        return frame, cubes
