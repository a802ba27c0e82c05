"""The paper's classifier of a peak matrix, which is also a candidate of the default method."""

from gpu_thyro.learn.classifier import RiskModel, TunedClassifier
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.trainers import Candidate, ForestCandidate, SvmCandidate, Trainer
from gpu_thyro.maldi.settings import MaldiSettings


def candidates_of(settings: MaldiSettings, seed: int) -> list[Candidate]:
    if settings.classifier == "forest":
        return [ForestCandidate(seed=seed)]
    return [SvmCandidate(cost, gamma) for cost in settings.costs for gamma in settings.gammas]


def tuned_classifier(settings: MaldiSettings, inner: Folds, trainer: Trainer) -> TunedClassifier:
    return TunedClassifier(
        candidates=candidates_of(settings, inner.seed),
        subset_sizes=settings.subset_sizes,
        keep=settings.keep_features,
        components=settings.pls_components,
        inner=inner,
        trainer=trainer,
    )


def classifier_in_words(model: RiskModel) -> str:
    candidate = model.candidate
    if isinstance(candidate, SvmCandidate):
        return f"A radial SVM (cost {candidate.cost:g}, gamma {candidate.gamma:g})"
    assert isinstance(candidate, ForestCandidate), "MALDI has no other candidates"
    return f"A random forest of {candidate.trees} trees"
