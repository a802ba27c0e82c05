"""The two passes over a modality's files: extract before fitting, and apply after it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from gpu_thyro.engine.rows import Keyed
from gpu_thyro.engine.store import Stored
from gpu_thyro.engine.workers import Failure
from gpu_thyro.modality.protocol import Applies, FileModality, Source
from gpu_thyro.study.cohort import Exclusion
from gpu_thyro.study.labels import Classes
from gpu_thyro.workflow.file_tasks import Apply, Extract
from gpu_thyro.workflow.fitting import Fitted
from gpu_thyro.workflow.job import Job
from gpu_thyro.workflow.prepare import Part
from gpu_thyro.workflow.splitting import run_pass


@dataclass(frozen=True)
class Extracted:
    """Each usable sample's extracts; and for each sample with a failed file, the reason."""

    extracts: Mapping[Source, Keyed]
    records: Mapping[str, Sequence[Keyed]]
    losses: dict[str, str]


def extract_files(job: Job, part: Part) -> Extracted:
    modality = cast(FileModality[Any], part.modality)
    name = modality.name
    sources = [source for source in part.sources if source not in part.damaged]
    tasks = [Extract(modality, part.settings, own, job.store, job.hashes) for own in sources]
    results: dict[Source, Stored | Failure] = {
        source: Failure(reason) for source, reason in part.damaged.items()
    }
    results |= zip(sources, run_pass(job, "extract", "extracting", tasks), strict=True)

    losses = {}
    for source in part.sources:
        if isinstance(result := results[source], Failure):
            job.fail(Exclusion(source.sample, name, source.file, result.reason))
            losses[source.sample] = result.reason
    extracts, records = {}, defaultdict(list)
    for source in sources:
        is_lost = source.sample in losses and modality.needs_every_file
        if not is_lost and isinstance(result := results[source], Stored):
            extracts[source] = result
            records[source.sample].append(result)
            for warning in result.notes["warnings"]:
                job.warn(f"{source.file}: {warning}")
            job.inputs += [
                {"sample": source.sample, "modality": name, "file": path.name, "sha1": sha1}
                for path, sha1 in zip(source.paths, result.notes["sha1"], strict=True)
            ]
    job.excluded += [
        Exclusion(sample.name, name, "", "the sheet names no file")
        for sample in job.prepared.cohort.samples
        if sample.name not in records and sample.name not in losses
    ]
    return Extracted(extracts, dict(records), losses)


def apply_models(
    job: Job,
    part: Part,
    extracted: Extracted,
    models_of: Mapping[str, Sequence[Fitted]],
    classes: Classes,
) -> dict[Source, Stored]:
    """`models_of` gives each sample's models."""
    if not isinstance(part.modality, Applies):
        return {}
    common = cast(FileModality[Any], part.modality), part.settings
    tasks = [
        Apply(
            *common,
            source,
            job.store,
            job.hashes,
            extract,
            [own.model for own in fits],
            [own.key for own in fits],
            classes,
        )
        for source, extract in extracted.extracts.items()
        if isinstance(extract, Stored)
        for fits in [models_of[source.sample]]
    ]
    results = run_pass(job, "apply", "applying models", tasks)
    applied = {}
    for source, result in zip(extracted.extracts, results, strict=True):
        if isinstance(result, Failure):
            job.fail(Exclusion(source.sample, part.modality.name, source.file, result.reason))
        else:
            applied[source] = result
    return applied
