"""Deciding which diagnoses count as positive, or that a study goes on without any."""

from gpu_thyro.errors import InputError, listing
from gpu_thyro.learn.model_folder import ModelFolder
from gpu_thyro.study.labels import Classes, find_classes
from gpu_thyro.study.study_file import Study
from gpu_thyro.study.table import is_missing
from gpu_thyro.workflow.modalities import MODALITIES
from gpu_thyro.workflow.stages.plan.values import Plan


def can_skip_training(study: Study) -> bool:
    return bool(study.modalities) and all(
        MODALITIES[name].can_skip_training(settings) for name, settings in study.modalities.items()
    )


def settle_classes(plan: Plan, locked: ModelFolder | None, problems: list[str]) -> None:
    cohort, settings, purpose = plan.cohort, plan.study.cohort, plan.purpose
    labels = [sample.label for sample in cohort.samples if not is_missing(sample.label)]
    if locked:
        plan.classes = locked.classes
        if strange := sorted({label for label in labels if locked.classes.outcome(label) is None}):
            plan.warnings.append(
                f"The model does not know the labels {listing(map(repr, strange))}; "
                "those samples are scored as unlabelled."
            )
    elif purpose != "extract" and not labels and can_skip_training(plan.study):
        plan.classes = Classes("benign", "malignant")
        plan.warnings.append(
            "No sample has a label, so nothing is trained or validated. If the sheet has "
            "diagnoses, name their column as `label` in [cohort]."
        )
    elif purpose == "check" and not labels:
        plan.warnings.append(
            "No sample has a label: this study can `extract` or `predict`, not `run`."
        )
    elif purpose != "extract" and "label" in cohort.roles:
        try:
            where = f"{cohort.table.path}, column {cohort.roles['label']!r}"
            plan.classes = find_classes(labels, settings.positive, settings.negative, where)
        except InputError as error:
            problems += error.problems
    elif purpose == "run" and not settings.label:
        problems.append(
            f"{cohort.table.path}: there is no column 'label'. Name the diagnosis as `label` in "
            f"[cohort]; the columns are {listing(map(repr, cohort.table.columns), most=30)}."
        )
