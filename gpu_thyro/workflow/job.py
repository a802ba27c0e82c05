"""One command's work in progress: its workers, its stored results and its record."""

import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from gpu_thyro import __version__
from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.engine.hashes import HashMemory
from gpu_thyro.engine.job_context import refuse_vanishing
from gpu_thyro.engine.placement import Placement, place_work
from gpu_thyro.engine.store import ResultStore, Stored
from gpu_thyro.engine.workers import Failure, Task
from gpu_thyro.errors import InputError
from gpu_thyro.files import write_csv, write_json
from gpu_thyro.modality.protocol import FileModality
from gpu_thyro.report.section import Section
from gpu_thyro.study.cohort import Exclusion
from gpu_thyro.workflow.listener import Listener
from gpu_thyro.workflow.output import OutputFolder, open_output
from gpu_thyro.workflow.prepare import Prepared

LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "scikit-image", "pillow", "ray")
_CUDA_BUILDS = {
    "cupy": ("-cuda12x", "-cuda13x"),
    "cucim": ("-cu12", "-cu13"),
    "cuml": ("-cu12", "-cu13"),
}
_FILES = ("report.html", "run.json", "folds.csv", "excluded.csv", "model/model.json")
_MODALITY_FILES = ("features.csv", "predictions.csv", "metrics.json", "qc.csv")


@dataclass(frozen=True)
class Outcome:
    """What a command left behind."""

    out: Path
    report: Path | None
    metrics: dict[str, dict[str, Any]]
    """Each modality's `metrics.json`."""
    failed: list[Exclusion]
    """The files that could not be used."""
    warnings: list[str]


class Job:
    def __init__(
        self, prepared: Prepared, output: OutputFolder, placement: Placement, listener: Listener
    ) -> None:
        self.prepared, self.output, self.placement = prepared, output, placement
        self.listener = listener
        self.store = ResultStore(output.own / "results")
        self.hashes = HashMemory(output.own / "hashes")
        self.excluded = list(prepared.cohort.left_out)
        self.failed: list[Exclusion] = []
        self.warnings: list[str] = []
        self.inputs: list[dict[str, str]] = []
        self.folds = 0
        self._stages: list[dict[str, Any]] = []
        self._keys_in_use: set[str] = set()
        self._started, self._clock = datetime.now(UTC), time.perf_counter()

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.listener.warning(text)

    def device_for(self, modality: FileModality[Any]) -> DeviceKind:
        """The job's device, or the CPU where `auto` finds a modality's CUDA library missing."""
        choice = self.placement.device
        missing = [own for own in modality.cuda_libraries if not self.placement.has_library(own)]
        if choice.kind == "cpu" or not missing:
            return choice.kind
        lack = (
            f"{modality.title} on a GPU needs {missing[0]}, which the cuda12 or cuda13 extra brings"
        )
        if not choice.is_automatic:
            raise InputError(f"{lack}.")
        self.warn(f"{lack}; it runs on the CPU.")
        return "cpu"

    def keep(self, key: str) -> None:
        """Save a result that no stage made from being cleared away at the end."""
        self._keys_in_use.add(key)

    def fail(self, exclusion: Exclusion) -> None:
        self.failed.append(exclusion)
        self.excluded.append(exclusion)

    def stage(
        self,
        name: str,
        title: str,
        items: Sequence[Stored | Task[Stored | Failure]],
        device: DeviceKind,
        *,
        sizes: Sequence[int] | None = None,
    ) -> list[Stored | Failure]:
        """Run the items that are not stored yet. With `sizes` they are files, largest first."""
        started = time.perf_counter()
        results: dict[int, Stored | Failure] = {}
        tasks = []
        for place, item in enumerate(items):
            if isinstance(item, Stored):
                results[place] = item
            else:
                tasks.append((place, item))
        if sizes:
            tasks.sort(key=lambda task: -sizes[task[0]])
        under_way: dict[int, float] = {}

        def on_progress(number: int, share: float) -> None:
            under_way[number] = share
            self.listener.progress(len(results) + sum(under_way.copy().values()))

        self.listener.stage(title, len(items))
        self.listener.progress(len(results))
        work, costs = [task for _, task in tasks], sizes and [sizes[place] for place, _ in tasks]
        for number, result in self.placement.workers.map(work, device, on_progress, costs):
            results[tasks[number][0]] = result
            on_progress(number, 0.0)
            del under_way[number]

        stored = [result for result in results.values() if isinstance(result, Stored)]
        self._keys_in_use.update(result.key for result in stored)
        self._stages.append(
            {
                "stage": name,
                "items": len(items),
                "reused": len(items) - len(tasks),
                "device": "+".join(sorted({result.notes["device"] for result in stored})),
                "library": "+".join(sorted({result.notes["library"] for result in stored})),
                "seconds": round(time.perf_counter() - started, 3),
            }
        )
        return [results[place] for place in range(len(items))]

    def record(self) -> dict[str, Any]:
        """The content of `run.json`."""
        study, device = self.prepared.study, self.placement.device
        tables = {
            "cohort": study.cohort,
            "validation": study.validation,
            "fusion": study.fusion,
        } | {part.modality.name: part.settings for part in self.prepared.parts}
        return {
            "command": self.output.command,
            "study": study.path.name,
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.perf_counter() - self._clock, 3),
            "seed": study.validation.seed,
            "samples": len(self.prepared.cohort.samples),
            "rows_left_out": len(self.prepared.cohort.left_out),
            "failed_files": len(self.failed),
            "folds": self.folds,
            "device": device.kind,
            "device_reason": device.reason,
            "ray": self.placement.ray,
            "versions": {"gpu_thyro": __version__, "python": platform.python_version()}
            | installed_versions(),
            "settings": {name: table.model_dump(mode="json") for name, table in tables.items()},
            "stages": self._stages,
            "warnings": self.warnings,
            "inputs": self.inputs,
        }

    def finish(self, sections: Sequence[Section] = (), unused: Sequence[str] = ()) -> Outcome:
        """Write the report, if there are sections for one, and move everything into place.

        `unused` are the titles of a model's tests that the cohort had no data for.
        """
        draft, out = self.output.draft, self.output.path
        if sections:
            # Here, so that `extract` does not wait for the plotting libraries.
            from gpu_thyro.report.page import write_report

            self.listener.stage("Drawing the report", 1)
            cohort = self.prepared.cohort
            write_report(draft, sections, cohort, self.excluded, self.record(), unused)
            self.listener.progress(1)
        columns = ["sample", "modality", "file", "reason"]
        write_csv(
            draft / "excluded.csv", pd.DataFrame(map(astuple, self.excluded), columns=columns)
        )
        write_json(draft / "run.json", self.record())
        report = out / "report.html" if sections else None
        metrics = {section.name: section.metrics for section in sections}
        self.output.publish()
        self.store.keep_only(self._keys_in_use)
        return Outcome(out, report, metrics, self.failed, self.warnings)


def installed_versions() -> dict[str, str]:
    """The libraries that a result can depend on. CUDA builds carry their version in their name."""
    builds = (name + end for name, ends in _CUDA_BUILDS.items() for end in ("", *ends))
    found = {}
    for name in (*LIBRARIES, *builds):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


@contextmanager
def start_job(
    command: str,
    prepared: Prepared,
    out: Path,
    device: str,
    ray: str,
    workers: int | None,
    listener: Listener | None,
) -> Iterator[Job]:
    listener = listener or Listener()
    refuse_vanishing(out)
    with (
        open_output(out.absolute(), command) as output,
        place_work(device, ray, workers, listener.note) as placement,
    ):
        names = [part.modality.name for part in prepared.parts]
        output.refuse_foreign(
            [*_FILES, *(f"{n}/{file}" for n in names for file in _MODALITY_FILES)]
        )
        inputs = [path for part in prepared.parts for own in part.sources for path in own.paths]
        placement.workers.require(inputs, output.work)
        job = Job(prepared, output, placement, listener)
        job.listener.note(f"Device: {placement.device.kind} ({placement.device.reason}).")
        for warning in prepared.warnings:
            job.warn(warning)
        yield job
