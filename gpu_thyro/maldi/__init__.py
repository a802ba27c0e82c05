"""MALDI imaging: imzML cubes to peaks, a support vector machine and pixel maps."""

from typing import TYPE_CHECKING

from gpu_thyro.lazy import exports

if TYPE_CHECKING:
    from gpu_thyro.maldi.binning import bin_peaks
    from gpu_thyro.maldi.imzml.cube import Cube, read_imzml
    from gpu_thyro.maldi.notebook import pixel_peaks, processed_spectra
    from gpu_thyro.maldi.settings import MaldiSettings, Recipe
    from gpu_thyro.maldi.spectra import Spectra

__all__ = [
    "Cube",
    "MaldiSettings",
    "Recipe",
    "Spectra",
    "bin_peaks",
    "pixel_peaks",
    "processed_spectra",
    "read_imzml",
]

__getattr__ = exports(
    __name__,
    {
        "bin_peaks": "binning",
        "Cube": "imzml.cube",
        "read_imzml": "imzml.cube",
        "pixel_peaks": "notebook",
        "processed_spectra": "notebook",
        "MaldiSettings": "settings",
        "Recipe": "settings",
        "Spectra": "spectra",
    },
)
