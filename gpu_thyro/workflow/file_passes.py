"""The two passes over a modality's files: extract before fitting, and apply after it."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from gpu_thyro import __version__
from gpu_thyro.compute.device import Device
from gpu_thyro.engine.hashes import HashMemory, stamp_of
from gpu_thyro.engine.rows import StoredRow
from gpu_thyro.engine.store import ResultStore, Stored
from gpu_thyro.engine.workers import Failure
from gpu_thyro.errors import DamagedFileError
from gpu_thyro.files import FileDigest, arrays_digest, digest_of
from gpu_thyro.learn.plain_arrays import to_arrays
from gpu_thyro.modality.protocol import Applies, FileModality, Modality, Progress, Source
from gpu_thyro.study.cohort import Exclusion
from gpu_thyro.study.labels import Classes
from gpu_thyro.study.settings import Settings
from gpu_thyro.workflow.job import Job
from gpu_thyro.workflow.prepare import Part

Extract = Stored | StoredRow


@dataclass(frozen=True)
class Extracted:
    """Each usable sample's extracts; and for each sample with a failed file, the reason."""

    extracts: Mapping[Source, Extract]
    records: Mapping[str, Sequence[Extract]]
    losses: dict[str, str]


@dataclass(frozen=True)
class Fitted:
    model: Any
    threshold: float
    inner_risks: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Its training samples' risks, each from an inner fold that held the sample out."""

    @cached_property
    def key(self) -> str:
        return arrays_digest(to_arrays(self.model))


@dataclass(frozen=True)
class _FileTask(ABC):
    modality: FileModality[Any]
    settings: Settings
    source: Source
    store: ResultStore
    hashes: HashMemory

    def __call__(self, device: Device, progress: Progress) -> Stored | Failure:
        try:
            return self._compute(device, progress)
        except DamagedFileError as error:
            return Failure(str(error))
        except OSError as error:
            # An unreadable input costs its sample. A full output disk must still stop the run.
            if not error.filename or Path(error.filename) not in self.source.paths:
                raise
            return Failure(f"{Path(error.filename).name} cannot be read ({error.strerror}).")

    def _library(self, device: str) -> str:
        return "+".join(self.modality.cuda_libraries) if device == "cuda" else "numba"

    @abstractmethod
    def _compute(self, device: Device, progress: Progress) -> Stored: ...


@dataclass(frozen=True)
class _Extract(_FileTask):
    def stored(self, *, reread: bool) -> Stored | None:
        hashes = [self.hashes.recall(path, reread=reread) for path in self.source.paths]
        return self.store.load(self._key(hashes)) if all(hashes) else None

    def _compute(self, device: Device, progress: Progress) -> Stored:
        if (known := self.stored(reread=True)) is not None:
            return known
        stamps = {path: stamp_of(path) for path in self.source.paths}
        digests = {path: FileDigest(path) for path in self.source.paths}
        result = self.modality.extract(self.source, self.settings, device, digests, progress)
        hashes = [digests[path].hexdigest() for path in self.source.paths]
        for path, sha1 in zip(self.source.paths, hashes, strict=True):
            if stamp_of(path) != stamps[path]:
                raise DamagedFileError(f"{path.name} changed while it was being read. Run again.")
            self.hashes.remember(path, stamps[path], sha1)
        return self.store.save(
            self._key(hashes),
            result.arrays,
            device=result.device,
            library=self._library(result.device),
            warnings=result.warnings,
            sha1=hashes,
        )

    def _key(self, hashes: Sequence[str | None]) -> str:
        settings = self.modality.extract_settings(self.settings).model_dump(mode="json")
        return step_key("extract", self.modality, settings, self.source.details, hashes)


@dataclass(frozen=True)
class _Apply(_FileTask):
    extract: Stored
    models: Sequence[Fitted]
    classes: Classes

    @property
    def key(self) -> str:
        models = [fitted.key for fitted in self.models]
        return step_key("apply", self.modality, self.extract.key, models, astuple(self.classes))

    def _compute(self, device: Device, progress: Progress) -> Stored:
        hashes = [self.hashes.recall(path, reread=True) for path in self.source.paths]
        if hashes != self.extract.notes["sha1"]:
            raise DamagedFileError(f"{self.source.file} changed during the run. Run again.")
        models = [fitted.model for fitted in self.models]
        arrays, used = cast(Applies, self.modality).apply(
            self.source, self.extract, self.settings, models, self.classes, device, progress
        )
        return self.store.save(self.key, arrays, device=used, library=self._library(used))


def step_key(step: str, modality: Modality[Any], *inputs: Any) -> str:
    return digest_of(step, __version__, modality.name, modality.version, *inputs)


def extract_files(job: Job, part: Part) -> Extracted:
    modality = cast(FileModality[Any], part.modality)
    name = modality.name
    sources = [source for source in part.sources if source not in part.damaged]
    tasks = [_Extract(modality, part.settings, own, job.store, job.hashes) for own in sources]
    results: dict[Source, Stored | Failure] = {
        source: Failure(reason) for source, reason in part.damaged.items()
    }
    done = job.stage(
        f"{name} extract",
        f"{part.modality.title}: extracting",
        [_stored_or_task(task) for task in tasks],
        job.device_for(modality),
        sizes=_sizes(sources),
    )
    results |= zip(sources, done, strict=True)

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
        _Apply(*common, source, job.store, job.hashes, extract, models_of[source.sample], classes)
        for source, extract in extracted.extracts.items()
        if isinstance(extract, Stored)
    ]
    results = job.stage(
        f"{part.modality.name} apply",
        f"{part.modality.title}: applying models",
        [job.store.load(task.key) or task for task in tasks],
        job.device_for(common[0]),
        sizes=_sizes(list(extracted.extracts)),
    )
    applied = {}
    for source, result in zip(extracted.extracts, results, strict=True):
        if isinstance(result, Failure):
            job.fail(Exclusion(source.sample, part.modality.name, source.file, result.reason))
        else:
            applied[source] = result
    return applied


def _stored_or_task(task: _Extract) -> Stored | _Extract:
    # A file that cannot be read is the task's to report.
    with suppress(OSError):
        return task.stored(reread=False) or task
    return task


def _sizes(sources: Sequence[Source]) -> list[int]:
    paths = (source.measurement for source in sources)
    return [path.stat().st_size if path.exists() else 0 for path in paths]
