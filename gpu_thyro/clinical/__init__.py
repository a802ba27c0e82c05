"""The clinical nomogram: penalised logistic regression as R's rms fits and validates it."""

from gpu_thyro.clinical.notebook import fit_nomogram
from gpu_thyro.clinical.settings import ClinicalSettings

__all__ = ["ClinicalSettings", "fit_nomogram"]
