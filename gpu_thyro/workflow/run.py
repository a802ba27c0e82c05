"""`run`: extract, validate, lock the models, report."""

from os import PathLike
from typing import TYPE_CHECKING

from gpu_thyro.engine.progress import Listener
from gpu_thyro.workflow.outcome import Outcome
from gpu_thyro.workflow.rerun import Request

if TYPE_CHECKING:
    from gpu_thyro.study.study_file import StudySource


def run(
    study: "StudySource",
    out: str | PathLike[str],
    *,
    device: str = "auto",
    ray: str = "auto",
    trainer: str = "auto",
    workers: int | None = None,
    listener: Listener | None = None,
) -> Outcome:
    """Take a study from its raw files to validated, locked models and a report.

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
    trainer
        The library for SVMs and random forests: `"auto"`, `"sklearn"` or `"cuml"`.
    workers
        How many cores or Ray actors to use. By default it is all of them.
    listener
        What to tell of progress and warnings. By default nothing is printed.

    Raises
    ------
    InputError
        If the study is refused. It lists every problem.
    """
    listener = listener or Listener()
    request = Request.of(study, out, device, ray, workers, trainer)
    if outcome := request.last_outcome(listener):
        return outcome
    # Imported only now, because that takes longer than finding that nothing has changed.
    from gpu_thyro.engine.placement import Flags
    from gpu_thyro.workflow.pipeline import run_stages

    return run_stages(study, request, Flags(device, ray, workers, trainer), listener)
