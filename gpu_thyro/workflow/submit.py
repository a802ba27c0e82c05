"""`submit`: the same as `run`, as a job on a Ray cluster."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from gpu_thyro.engine.submission import JobsApi
from gpu_thyro.workflow.listener import Listener


@dataclass(frozen=True)
class Submitted:
    name: str
    """Ray's submission ID."""
    status: int | None
    """The run's exit status; None if it was not waited for."""


def submit(
    study: str | PathLike[str],
    out: str | PathLike[str],
    *,
    address: str,
    device: str = "auto",
    trainer: str = "auto",
    workers: int | None = None,
    detach: bool = False,
    upload: bool = True,
    listener: Listener | None = None,
) -> Submitted:
    """Only this package's code is sent. The cluster must see `study` and `out` at these paths."""
    listener, api = listener or Listener(), JobsApi(address)
    options = {
        "out": Path(out).absolute(),
        "device": device,
        "trainer": trainer,
        "workers": workers,
    }
    flags = [f"--{flag}={value}" for flag, value in options.items() if value is not None]
    name = api.submit(["run", str(Path(study).absolute()), *flags], upload=upload)
    listener.note(f"Submitted {name}. It runs on if this command ends; `ray job stop` ends it.")
    return Submitted(name, None if detach else api.follow(name, listener.note))
