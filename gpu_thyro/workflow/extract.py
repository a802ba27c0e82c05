"""`extract`: feature tables and quality control, with no labels and no models."""

from os import PathLike
from pathlib import Path

from gpu_thyro.engine.placement import Flags
from gpu_thyro.engine.progress import Listener
from gpu_thyro.study.study_file import StudySource
from gpu_thyro.workflow.outcome import Outcome
from gpu_thyro.workflow.stages.extract import extract_all
from gpu_thyro.workflow.stages.plan import make_plan
from gpu_thyro.workflow.stages.score import unscored
from gpu_thyro.workflow.stages.write import write
from gpu_thyro.workflow.start import start
from gpu_thyro.workflow.table_hashes import plan_with_hashes


def extract(
    study: StudySource,
    out: str | PathLike[str],
    *,
    device: str = "auto",
    ray: str = "auto",
    workers: int | None = None,
    listener: Listener | None = None,
) -> Outcome:
    """Write each modality's features and quality control. A later `run` into `out` reuses them.

    Parameters
    ----------
    study
        The study file, or its tables as a dict, in which the sheet may be a DataFrame.
    out
        The output folder. A second call with the same folder recomputes only what changed.
    device
        `"auto"`, `"cpu"` or `"cuda"`.
    ray
        `"auto"`, `"off"`, `"local"`, or a cluster's `"HOST:PORT"`.
    workers
        How many cores or Ray actors to use. By default it is all of them.
    listener
        What to tell of progress and warnings. By default nothing is printed.

    Raises
    ------
    InputError
        If the study is refused. It lists every problem.
    """
    plan, table_hashes = plan_with_hashes(lambda: make_plan(study, "extract"))
    flags = Flags(device, ray, workers)
    with start("extract", plan, Path(out), flags, listener) as (runner, output):
        extracts = extract_all(runner, plan, table_hashes)
        return write(runner, output, plan, extracts, list(map(unscored, extracts)), table_hashes)
