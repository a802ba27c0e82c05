"""`check`: every problem in a study, its sheet and its files' headers, before any work."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from gpu_thyro.errors import counted
from gpu_thyro.study.cohort import Exclusion
from gpu_thyro.workflow.prepare import prepare


@dataclass(frozen=True)
class Checked:
    summary: list[str]
    """How the study was understood."""
    failed: list[Exclusion]
    """The damaged files, each of which would cost a run one sample."""
    warnings: list[str]


def check(study: str | PathLike[str]) -> Checked:
    """Raises `InputError`, listing every problem, if a run would refuse the study."""
    prepared = prepare(Path(study), "check")
    samples = prepared.cohort.samples
    patients = {sample.patient for sample in samples}
    summary = [f"{counted(len(samples), 'sample')} from {counted(len(patients), 'patient')}."]
    if classes := prepared.classes:
        for split in ("train", "validation"):
            outcomes = [prepared.outcome(sample) for sample in samples if sample.split == split]
            if outcomes:
                summary.append(
                    f"{split.capitalize()}: {outcomes.count(1)} {classes.positive} (positive), "
                    f"{outcomes.count(0)} {classes.negative}, {outcomes.count(None)} unlabelled."
                )
    failed = []
    for part in prepared.parts:
        size = (len(part.samples), "sample") if part.reading else (len(part.sources), "file")
        summary.append(f"{part.modality.title}: {counted(*size)}.")
        failed += [
            Exclusion(source.sample, part.modality.name, source.file, reason)
            for source, reason in part.damaged.items()
        ]
    return Checked(summary, failed, prepared.warnings)
