"""Locking a run's models, and holding a new cohort against what they remember of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_thyro.engine.runner import Runner
from gpu_thyro.errors import InputError, listing
from gpu_thyro.fusion import FUSION
from gpu_thyro.fusion.model import FusionModel
from gpu_thyro.learn.fold_plan import LOCKED, FoldPlan
from gpu_thyro.learn.model_card import ModelCard, accuracy_by_set
from gpu_thyro.learn.model_folder import LockedModel, ModelFolder
from gpu_thyro.learn.plain_arrays import from_arrays, to_arrays
from gpu_thyro.stats.contrasts import Contrast, contrast_of, contrasts
from gpu_thyro.stats.diagnostics import AT_CHANCE
from gpu_thyro.stats.drift import differences, shareable_profile
from gpu_thyro.study.settings import RiskBands
from gpu_thyro.workflow.fold_scores import Fitted
from gpu_thyro.workflow.locked_settings import columns_to_lock
from gpu_thyro.workflow.modalities import MODALITIES
from gpu_thyro.workflow.stages.extract import Extracted
from gpu_thyro.workflow.stages.judge import Judged
from gpu_thyro.workflow.stages.known_patients import training_record
from gpu_thyro.workflow.stages.plan import Plan
from gpu_thyro.workflow.stages.score import Scored
from gpu_thyro.workflow.stages.validate import Validated


def lock(
    plan: Plan,
    folds: FoldPlan,
    validated: Sequence[Validated],
    stacks: Mapping[str, Fitted],
    scored: Sequence[Scored],
) -> ModelFolder:
    models, judged = {}, {test.name: test.require_judged() for test in scored}
    for result in validated:
        extracted, locked = result.extracted, result.fits[LOCKED]
        modality, data = extracted.part.modality, extracted.data
        rows = folds.among(data.names)[LOCKED].training
        training, features = data.take(rows), [result.features[row] for row in rows]
        by_class = contrasts(features, training.outcomes, training.patients)
        models[modality.name] = LockedModel(
            settings=extracted.part.settings.model_dump(
                mode="json", exclude=set(modality.path_keys)
            ),
            arrays=to_arrays(locked.model),
            threshold=locked.threshold,
            profile=shareable_profile(features, training.patients.tolist()),
            card=_card(judged[modality.name], by_class),
            is_custom=modality.name not in MODALITIES,
        )
    if stack := stacks.get(LOCKED):
        bands = plan.study.fusion.model_dump(include=set(RiskBands.model_fields))
        card = _card(judged[FUSION], {})
        models[FUSION] = LockedModel(bands, to_arrays(stack.model), stack.threshold, card=card)
    trained_on = training_record(plan, folds, validated)
    return ModelFolder(plan.require_classes(), models, columns_to_lock(plan.cohort), trained_on)


def _card(judged: Judged, features: dict[str, Contrast]) -> ModelCard:
    called = judged.held_out.query("set == 'cv'").dropna(subset="probability")
    risks = contrast_of(*(called[key].to_numpy() for key in ("probability", "outcome", "patient")))
    return ModelCard(accuracy=accuracy_by_set(judged.metrics), risks=risks, features=features)


def unlock(folder: Path, locked: ModelFolder) -> tuple[dict[str, Any], RiskBands]:
    """Each modality's model and fusion's, by name; and fusion's risk bands."""
    models, bands = {}, RiskBands()
    for name, stored in locked.models.items():
        try:
            kind = FusionModel if name == FUSION else MODALITIES[name].model_type
            models[name] = from_arrays(kind, stored.arrays)
            if name == FUSION:
                bands = RiskBands.model_validate(stored.settings)
                if set(models[name].modalities.tolist()) != locked.models.keys() - {FUSION}:
                    raise ValueError("it was made for other modalities")
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{folder}: the {name} model is not whole ({error!r}).") from None
    return models, bands


def with_drift(runner: Runner, locked: ModelFolder, validated: Validated) -> Validated:
    """Add the features in which the cohort is unlike the training one."""
    if found := differences(locked.models[validated.name].profile, validated.features):
        runner.warn(drift_warning(validated.name, found))
    return replace(validated, metrics={"unlike_training": found} | verdict(locked, validated.name))


def verdict(locked: ModelFolder, name: str) -> dict[str, Any]:
    """What a model's own validation adds to a new cohort's metrics, if it is recorded."""
    card = locked.models[name].card
    return {AT_CHANCE: card.is_at_chance} if card else {}


def warn_of_chance(runner: Runner, scored: Sequence[Scored]) -> None:
    """A fused risk allows for its weak tests, so then it alone is warned of."""
    for test in scored[:1] if scored[0].name == FUSION else scored:
        if test.require_judged().metrics.get(AT_CHANCE):
            runner.warn(
                f"[{test.name}] In its validation, this model could not be told from chance. Its "
                "risks are no reason to act on a nodule."
            )


def drift_of(locked: ModelFolder, model: Any, extracted: Extracted) -> list[dict[str, Any]]:
    modality = extracted.part.modality
    features = modality.features(model, extracted.data)
    return differences(locked.models[modality.name].profile, features)


def drift_warning(name: str, found: Sequence[Mapping[str, Any]]) -> str:
    return (
        f"[{name}] This cohort is unlike the training one in "
        f"{listing(change['feature'] for change in found)}, so its risks may not hold."
    )
