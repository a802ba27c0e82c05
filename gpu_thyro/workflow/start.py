"""Opening the output folder and placing the workers, before a command's first stage."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpu_thyro.engine.local.standby import Standby
from gpu_thyro.engine.output import OutputFolder, open_output
from gpu_thyro.engine.passes import workload_of
from gpu_thyro.engine.placement import Flags, place_work
from gpu_thyro.engine.progress import Listener
from gpu_thyro.engine.ray.job_context import refuse_vanishing
from gpu_thyro.engine.runner import Runner
from gpu_thyro.modality.inputs import FileInputs
from gpu_thyro.workflow.stages.plan import Plan

_FILES = ("report.html", "run.json", "folds.csv", "excluded.csv", "model/model.json")
_MODALITY_FILES = ("features.csv", "predictions.csv", "metrics.json", "qc.csv")


@contextmanager
def start(
    command: str,
    plan: Plan,
    out: Path,
    flags: Flags,
    listener: Listener | None,
    standby: Standby | None = None,
) -> Iterator[tuple[Runner, OutputFolder]]:
    listener = listener or Listener()
    refuse_vanishing(out)
    files = {
        part.modality.title: part.inputs
        for part in plan.parts
        if isinstance(part.inputs, FileInputs)
    }
    extractions = (
        workload_of(inputs.extraction, {source: source for source in inputs.sources})
        for inputs in files.values()
    )
    workloads = list(filter(None, extractions))
    with (
        open_output(out.absolute(), command) as output,
        place_work(flags, workloads, listener.note) as placement,
    ):
        names = [part.modality.name for part in plan.parts]
        output.refuse_foreign(
            [*_FILES, *(f"{name}/{file}" for name in names for file in _MODALITY_FILES)]
        )
        placement.workers.require(plan.source_files, output.work)
        runner = Runner(output.private, placement, listener, standby)
        for title, inputs in files.items():
            # A library that `--device cuda` lacks is refused now, and not when its turn comes.
            placement.choose(title, inputs.extraction.dependencies.cuda_libraries)
        for warning in plan.warnings:
            runner.warn(warning)
        yield runner, output
