"""`extract`: feature tables and quality control, with no labels and no models."""

from os import PathLike
from pathlib import Path

from gpu_thyro.modality.protocol import Results, SourceResult
from gpu_thyro.workflow.extraction import extract_part
from gpu_thyro.workflow.job import Outcome, start_job
from gpu_thyro.workflow.listener import Listener
from gpu_thyro.workflow.prepare import prepare


def extract(
    study: str | PathLike[str],
    out: str | PathLike[str],
    *,
    device: str = "auto",
    ray: str = "auto",
    workers: int | None = None,
    listener: Listener | None = None,
) -> Outcome:
    """Write each modality's features and quality control. A later `run` into `out` reuses them."""
    prepared = prepare(Path(study), "extract")
    with start_job("extract", prepared, Path(out), device, ray, workers, listener) as job:
        for part in prepared.parts:
            extracts = extract_part(job, part).extracts
            if sources := [SourceResult(source, own) for source, own in extracts.items()]:
                folder = job.output.draft / part.modality.name
                results = Results(sources, detail=part.reading and part.reading.detail)
                part.modality.describe(results, part.settings, folder)
        return job.finish()
