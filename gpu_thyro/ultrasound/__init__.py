"""Ultrasound: a controlled vocabulary, a Bayesian network over it, and ACR TI-RADS."""

from typing import TYPE_CHECKING

from gpu_thyro.lazy import exports

if TYPE_CHECKING:
    from gpu_thyro.ultrasound.acr import tirads
    from gpu_thyro.ultrasound.settings import UltrasoundSettings
    from gpu_thyro.ultrasound.vocabulary import TERMS
    from gpu_thyro.ultrasound.wording import read_findings

__all__ = ["TERMS", "UltrasoundSettings", "read_findings", "tirads"]

__getattr__ = exports(
    __name__,
    {
        "UltrasoundSettings": "settings",
        "tirads": "acr",
        "TERMS": "vocabulary",
        "read_findings": "wording",
    },
)
