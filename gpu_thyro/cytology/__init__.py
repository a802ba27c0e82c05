"""Cytology: microscope fields and whole slides to ImageJ's nuclear measurements and tree models."""

from typing import TYPE_CHECKING

from gpu_thyro.lazy import exports

if TYPE_CHECKING:
    from gpu_thyro.cytology.features import FEATURES
    from gpu_thyro.cytology.fields import Field
    from gpu_thyro.cytology.images import read_image
    from gpu_thyro.cytology.notebook import measure_field
    from gpu_thyro.cytology.settings import CytologySettings, Recipe

__all__ = ["FEATURES", "CytologySettings", "Field", "Recipe", "measure_field", "read_image"]

__getattr__ = exports(
    __name__,
    {
        "FEATURES": "features",
        "Field": "fields",
        "read_image": "images",
        "measure_field": "notebook",
        "CytologySettings": "settings",
        "Recipe": "settings",
    },
)
