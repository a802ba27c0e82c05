"""From a thyroid cohort's raw files to validated, locked models. For research, not diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpu_thyro.errors import DamagedFileError, FileWarning, InputError, RunError

if TYPE_CHECKING:
    from gpu_thyro import clinical, cytology, maldi, mirna, ultrasound
    from gpu_thyro.workflow.check import check
    from gpu_thyro.workflow.demo import demo
    from gpu_thyro.workflow.doctor import doctor
    from gpu_thyro.workflow.extract import extract
    from gpu_thyro.workflow.init import init
    from gpu_thyro.workflow.listener import Listener
    from gpu_thyro.workflow.predict import predict
    from gpu_thyro.workflow.run import run
    from gpu_thyro.workflow.submit import submit

__version__ = "0.1.0"

__all__ = [
    "DamagedFileError",
    "FileWarning",
    "InputError",
    "Listener",
    "RunError",
    "check",
    "clinical",
    "cytology",
    "demo",
    "doctor",
    "extract",
    "init",
    "maldi",
    "mirna",
    "predict",
    "run",
    "submit",
    "ultrasound",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` does not wait for the scientific libraries."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in ("maldi", "cytology", "mirna", "clinical", "ultrasound"):
        return import_module(f"{__name__}.{name}")
    return getattr(import_module(f"{__name__}.workflow.{name.lower()}"), name)
