"""Ultrasound: a controlled vocabulary, a Bayesian network over it, and ACR TI-RADS."""

from gpu_thyro.ultrasound.settings import UltrasoundSettings
from gpu_thyro.ultrasound.tirads import tirads
from gpu_thyro.ultrasound.vocabulary import TERMS
from gpu_thyro.ultrasound.wording import read_findings

__all__ = ["TERMS", "UltrasoundSettings", "read_findings", "tirads"]
