"""The clinical nomogram: penalised logistic regression as R's rms fits and validates it."""

from typing import TYPE_CHECKING

from gpu_thyro.lazy import exports

if TYPE_CHECKING:
    from gpu_thyro.clinical.notebook import fit_nomogram
    from gpu_thyro.clinical.settings import ClinicalSettings

__all__ = ["ClinicalSettings", "fit_nomogram"]

__getattr__ = exports(__name__, {"fit_nomogram": "notebook", "ClinicalSettings": "settings"})
