"""`check`: every problem in a study, its sheet and its files' headers, before any work."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from gpu_thyro.errors import counted, listing
from gpu_thyro.modality.inputs import FileInputs
from gpu_thyro.study.cohort import Exclusion
from gpu_thyro.study.study_file import StudySource
from gpu_thyro.workflow.review import too_few_for_target
from gpu_thyro.workflow.stages.plan import Plan, make_plan


@dataclass(frozen=True)
class Checked:
    summary: list[str]
    """How the study was understood."""
    failed: list[Exclusion]
    """The damaged files, each of which would cost a run one sample."""
    warnings: list[str]


def check(study: StudySource) -> Checked:
    """Read a study, its sheet and its files' headers as a run would, and compute nothing.

    Parameters
    ----------
    study
        The study file, or its tables as a dict, in which the sheet may be a DataFrame.

    Raises
    ------
    InputError
        If the study is refused. It lists every problem.
    """
    plan = make_plan(study, "check")
    samples = plan.cohort.samples
    patients = {sample.patient for sample in samples}
    summary = [f"{counted(len(samples), 'sample')} from {counted(len(patients), 'patient')}."]
    summary += _design_in_words(plan)
    failed = []
    for part in plan.parts:
        modality, inputs = part.modality, part.inputs
        if isinstance(inputs, FileInputs):
            summary.append(f"{modality.title}: {counted(len(inputs.sources), 'file')}.")
            failed += [
                Exclusion(source.sample, modality.name, source.file, reason)
                for source, reason in inputs.damaged.items()
            ]
        else:
            summary.append(f"{modality.title}: {counted(len(inputs.samples), 'sample')}.")
        for kind, levels in part.batches.items():
            if (count := len(set(levels.values()))) > 1:
                summary.append(f"{modality.title}: {count} groups by {kind}.")
        if part.size:
            summary.append(f"{modality.title}: {part.size.in_words()}")
    return Checked(summary, failed, [*plan.warnings, *_target_warnings(plan)])


def _target_warnings(plan: Plan) -> Iterator[str]:
    if not (target := plan.study.validation.target_sensitivity) or plan.is_untrained:
        return
    cancers = plan.samples.query("set == 'cv' and outcome == 1")["patient"]
    for part in plan.parts if len(cancers) else ():
        count = cancers[cancers.index.isin(part.inputs.sample_names())].nunique()
        yield from (f"{part.modality.title} {doubt}" for doubt in too_few_for_target(target, count))


def _design_in_words(plan: Plan) -> Iterator[str]:
    cohort, samples = plan.cohort, plan.samples
    for cause, count in Counter(exclusion.cause for exclusion in cohort.left_out).items():
        yield f"Left out {counted(count, 'row')}: {cause}."
    if classes := plan.classes:
        for name, labels in (
            (classes.positive, classes.positive_labels),
            (classes.negative, classes.negative_labels),
        ):
            if len(labels) > 1:
                yield f"Counted as {name}: {'; '.join(labels)}."
        for split in ("train", "validation"):
            labels = tuple(sample.label for sample in cohort.samples if sample.split == split)
            if outcomes := list(map(classes.outcome, labels)):
                yield (
                    f"{split.capitalize()}: {outcomes.count(1)} {classes.positive} (positive), "
                    f"{outcomes.count(0)} {classes.negative}, {outcomes.count(None)} unlabelled."
                )
    if plan.cytology:
        is_counted = samples["is_indeterminate"] & samples["outcome"].notna()
        yield f"Indeterminate cytology: {counted(int(is_counted.sum()), 'labelled sample')}."
    for role in ("site", "batch"):
        if role in cohort.roles:
            counts = samples[role].replace("", "unknown").value_counts().items()
            levels = listing((f"{level} ({count:,})" for level, count in counts), most=8)
            yield f"{role.capitalize()}, from {cohort.roles[role]!r}: {levels}."
    if len(days := samples["date"].dropna()):
        span = f"{days.min():%Y-%m-%d} to {days.max():%Y-%m-%d}"
        yield f"Date, from {cohort.roles['date']!r}: {span}."
