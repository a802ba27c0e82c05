"""Everything that the paper's method learns from other samples, to be fitted inside each fold."""

from dataclasses import replace

import numpy as np

from gpu_thyro.cytology.cases import POWERS, Case, is_same_size, require_enough_adequate, stacked
from gpu_thyro.cytology.model import PaperModel, is_adequate
from gpu_thyro.cytology.settings import CytologySettings
from gpu_thyro.learn.classifier import RiskModel, TunedClassifier
from gpu_thyro.learn.dataset import Arrays, Dataset, Records
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.imputation import MedianImputation
from gpu_thyro.learn.scaling import Scaling
from gpu_thyro.learn.scorers import LEAF, Trees
from gpu_thyro.learn.trainers import ENSEMBLES, Trainer
from gpu_thyro.modality.contract import Fit
from gpu_thyro.stats.disclosure import coarse_setting


def fit_model(
    settings: CytologySettings, training: Dataset[Records], inner: Folds, trainer: Trainer
) -> Fit[PaperModel]:
    """Impute undefined features, choose among the tree ensembles, and calibrate the winner."""
    records, outcomes = training.extracts, training.outcomes
    cases = [Case.of(record) for record in records]
    kept = np.flatnonzero([is_adequate(case, settings.min_nuclei) for case in cases])
    require_enough_adequate(training, kept)
    x, block = stacked([cases[number].combined_rows() for number in kept])
    samples, imputation = kept[block], MedianImputation.of(x)
    classifier = TunedClassifier(
        candidates=[ENSEMBLES[name](settings.trees, inner.seed) for name in settings.classifiers],
        subset_sizes=None,
        inner=inner,
        trainer=trainer,
    ).fit(imputation.apply(x), outcomes[samples], training.patients[samples], samples)

    extracts = [extract for record in records.take(kept) for extract in record]
    patients = np.repeat(training.patients[kept], list(map(len, records.take(kept))))
    sizes = np.array([float(extract["pixel_size_um"]) for extract in extracts])
    has_power = np.array(POWERS)[:, None] == [str(extract["power"]) for extract in extracts]
    limits = np.array([coarse_setting(sizes[among], patients[among]) for among in has_power])
    imputation, risk = _without_untested(imputation, classifier.model_)
    model = PaperModel(
        imputation=imputation,
        min_nuclei=settings.min_nuclei,
        knows_power=has_power.any(axis=1),
        pixel_sizes=np.full_like(limits, np.nan) if settings.in_micrometres else limits,
        risk=risk,
        overruled_sizes=_overruled_sizes([extract for record in records for extract in record]),
    )
    return Fit(model, classifier.held_out_risks(len(training)))


def _overruled_sizes(extracts: list[Arrays]) -> np.ndarray:
    """The pixel sizes in headers that the study corrected, and never relied on, to two digits."""
    overruled, trusted = set[float](), list[float]()
    for extract in extracts:
        in_header = float(extract["header_size_um"])
        if not extract["is_size_given"]:
            trusted.append(in_header)
        elif in_header > 0 and not is_same_size(in_header, float(extract["pixel_size_um"])):
            overruled.add(float(f"{in_header:.2g}"))
    return np.sort([size for size in overruled if not is_same_size(np.array(trusted), size).any()])


def _without_untested(
    imputation: MedianImputation, risk: RiskModel
) -> tuple[MedianImputation, RiskModel]:
    """Forget the median and scale of each feature that no tree tests.

    They change no risk, and where only one case has the feature they are that case's value.
    """
    scaling, trees = risk.classifier.scaling, risk.classifier.scorer
    assert isinstance(trees, Trees)
    is_tested = np.isin(risk.columns, trees.feature[trees.left != LEAF])
    scaling = Scaling(
        np.where(is_tested, scaling.mean, 0), np.where(is_tested, scaling.deviation, 1)
    )
    return (
        MedianImputation(np.where(is_tested, imputation.medians, 0)),
        replace(risk, classifier=replace(risk.classifier, scaling=scaling)),
    )
