"""Everything that MALDI learns from other samples, to be fitted inside each fold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpu_thyro.learn.dataset import Dataset, Records
from gpu_thyro.learn.folds import CannotFitError, Folds
from gpu_thyro.learn.trainers import Trainer
from gpu_thyro.maldi.binning import Bins, bin_peaks
from gpu_thyro.maldi.classifier import tuned_classifier
from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.maldi.paper.model import MaldiModel, PeakFrame
from gpu_thyro.maldi.paper.pixel_binning import clear_peaks, with_recurring_peaks
from gpu_thyro.maldi.quality import least_share_recognised, share_recognised
from gpu_thyro.maldi.refusals import covered, enough_coverage, lack_of_signal
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.maldi.spectra import Features, Spectra, relative_spacing
from gpu_thyro.modality.contract import Fit
from gpu_thyro.stats.disclosure import coarse_setting


def bin_with(settings: MaldiSettings, peak_lists: Sequence[Spectra]) -> Bins:
    return bin_peaks(
        peak_lists,
        tolerance_ppm=settings.tolerance_ppm,
        strict=settings.binning == "strict",
        min_frequency=settings.min_frequency,
    )


def bin_cubes(
    settings: MaldiSettings, cubes: Sequence[CubeExtract], peak_lists: Sequence[Spectra]
) -> Bins:
    """Bin the peaks of each cube's first rows. At pixel level, keep those of sparse cells too."""
    bins = bin_with(settings, peak_lists)
    if settings.level != "pixel":
        return bins
    clear = (
        clear_peaks(cube.rows, peaks, settings, cube.is_centroid)
        for cube, peaks in zip(cubes, peak_lists, strict=True)
    )
    return with_recurring_peaks(bins, peak_lists, clear, settings)


@dataclass(frozen=True)
class _TrainingCube:
    sample: int
    extract: CubeExtract
    rows: int

    @property
    def peaks(self) -> Spectra:
        return Spectra.from_rows(self.extract.row_peaks.rows()[: self.rows])


def fit_model(
    settings: MaldiSettings, training: Dataset[Records], inner: Folds, trainer: Trainer
) -> Fit[MaldiModel]:
    """Bin the peaks, filter them by frequency, and select, tune and calibrate a classifier."""
    outcomes, patients = training.outcomes, training.patients
    cubes = _training_cubes(settings, training.extracts, patients)
    frame, cubes = _learn_frame(settings, cubes, patients)
    samples = np.repeat([cube.sample for cube in cubes], [cube.rows for cube in cubes])
    if len(set(outcomes[samples])) < 2:
        raise CannotFitError("only one class has cubes with usable signal")
    x = np.concatenate([frame.read(cube.extract, frame.features)[: cube.rows] for cube in cubes])
    classifier = tuned_classifier(settings, inner, trainer)
    classifier.fit(x, outcomes[samples], patients[samples], samples)
    frame = _shareable(frame, classifier.model_.columns)
    model = MaldiModel(frame, settings.min_clear_peaks, classifier.model_)
    return Fit(model, classifier.held_out_risks(len(training)))


def _shareable(frame: PeakFrame, selected: np.ndarray) -> PeakFrame:
    """The same frame without the peaks' heights, or the counts of the peaks that are not selected.

    For a peak that few cubes have, both tell of single patients. No verdict on a cube changes.
    """
    places = np.arange(len(frame.features))
    tallest_first = np.argsort(-frame.mean_height, kind="stable")
    return replace(
        frame,
        frequency=np.where(np.isin(places, selected), frame.frequency, np.nan),
        mean_height=(len(places) - np.argsort(tallest_first)).astype(float),
    )


def _training_cubes(
    settings: MaldiSettings, records: Records, patients: np.ndarray
) -> list[_TrainingCube]:
    """The cubes with signal, sharing each patient's allowance of rows evenly."""
    cubes_of = defaultdict(list)
    for sample, record in enumerate(records):
        for cube in map(CubeExtract, record):
            if not lack_of_signal(cube, settings.min_clear_peaks):
                cubes_of[patients[sample]].append((sample, cube))
    cubes = []
    for of_patient in cubes_of.values():
        allowance = max(1, settings.pixels_per_patient // len(of_patient))
        cubes += [
            _TrainingCube(sample, cube, min(len(cube.row_peaks), allowance))
            for sample, cube in of_patient
        ]
    return cubes


def _learn_frame(
    settings: MaldiSettings, cubes: list[_TrainingCube], patients: np.ndarray
) -> tuple[PeakFrame, list[_TrainingCube]]:
    """Learn the bins that all kept cubes cover, and return the frame with those cubes.

    Otherwise a difference in m/z range could pass for a marker.
    """
    if not cubes:
        raise CannotFitError("no training cube has usable signal")
    tolerance, is_centroid = settings.tolerance_ppm / 1e6, cubes[0].extract.is_centroid
    bins = bin_cubes(settings, [cube.extract for cube in cubes], [cube.peaks for cube in cubes])
    if not len(bins.mz):
        raise CannotFitError("no peak is frequent enough; lower min_frequency in [maldi]")
    coverage = np.array([covered(cube.extract, bins.mz, tolerance).mean() for cube in cubes])
    enough = enough_coverage(coverage)
    cubes = [cube for cube, share in zip(cubes, coverage, strict=True) if share >= enough]
    ranges = np.array([cube.extract.mass_range for cube in cubes])
    # A peak list ends at its outermost peaks, which wander.
    slack = tolerance if is_centroid else 0.0
    span = np.array([ranges[:, 0].max() * (1 - slack), ranges[:, 1].min() * (1 + slack)])
    shared = np.flatnonzero((bins.mz >= span[0]) & (bins.mz <= span[1]))
    if not len(shared):
        raise CannotFitError("the training cubes have no mass range in common")

    mz, heights = bins.mz[shared], bins.mean_height[shared]
    spacings = np.array([relative_spacing(cube.extract.mean.mz) for cube in cubes])
    recognised = [
        share_recognised(cube.extract.mean_peaks, mz, heights, tolerance) for cube in cubes
    ]
    frame = PeakFrame(
        features=Features.around(bins.mz, tolerance).take(shared),
        frequency=bins.frequency[shared],
        mean_height=heights,
        span=span,
        spacings=np.array(coarse_setting(spacings, patients[[cube.sample for cube in cubes]])),
        min_recognised=least_share_recognised(recognised),
        tolerance=tolerance,
        is_centroid=is_centroid,
    )
    return frame, cubes
