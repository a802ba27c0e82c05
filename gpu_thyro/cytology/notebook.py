"""Measuring one field, for use outside a study."""

import math

import numpy as np

from gpu_thyro.compute.device import choose_device
from gpu_thyro.cytology.fields import Field, analyse_field
from gpu_thyro.cytology.refusals import checked_field
from gpu_thyro.cytology.settings import Recipe


def measure_field(
    rgb: np.ndarray,
    recipe: Recipe | None = None,
    *,
    pixel_size_um: float = math.nan,
    device: str = "auto",
) -> Field:
    """Subtract the background, threshold, and measure every particle, as ImageJ does.

    Parameters
    ----------
    rgb
        Height by width by red, green and blue, in 8 bits, as `read_image` returns it.
    recipe
        The rolling ball, the threshold and the gates. By default they are the paper's.
    pixel_size_um
        The side of a pixel in micrometres. It is needed only if the gates are in micrometres.
    device
        `"auto"`, `"cpu"` or `"cuda"`. For one field `"auto"` is the CPU, which is done before a
        GPU has started.

    Raises
    ------
    ValueError
        If `rgb` is of another type or shape, or too small or too large.
    """
    rgb, kind = checked_field(rgb), choose_device(device, gains_from_gpu=False)
    return analyse_field(rgb, recipe or Recipe(), pixel_size_um, kind)
