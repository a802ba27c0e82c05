"""From a thyroid cohort's raw files to validated, locked models. For research, not diagnosis."""

from typing import TYPE_CHECKING

from gpu_thyro.errors import DamagedFileError, FileWarning, InputError, RunError
from gpu_thyro.lazy import exports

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

_VERBS = ("check", "demo", "doctor", "extract", "init", "predict", "run", "submit")

__getattr__ = exports(
    __name__,
    {name: name for name in ("clinical", "cytology", "maldi", "mirna", "ultrasound")}
    | {name: f"workflow.{name.lower()}" for name in (*_VERBS, "Listener")},
)
