"""Finding the nuclei of one field, for use outside a study."""

import math

import numpy as np

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.compute.device import Device, choose_device, usable_cores
from gpu_thyro.cytology.refusals import checked_field
from gpu_thyro.cytology.segmenter import estimate_scale, scale_for, segment
from gpu_thyro.cytology.settings import LARGEST_PIXEL_UM, SMALLEST_PIXEL_UM


def find_nuclei(
    rgb: np.ndarray, pixel_size_um: float | None = None, *, device: str = "auto"
) -> np.ndarray:
    """Outline each nucleus of a microscope field, and tell touching nuclei apart.

    Parameters
    ----------
    rgb
        Height by width by red, green and blue, in 8 bits, as `read_image` returns it. A grey image
        may have no third axis.
    pixel_size_um
        The side of a pixel in micrometres. With None or NaN, the scale is estimated from the field.
    device
        `"auto"`, `"cpu"` or `"cuda"`. For one field `"auto"` is the CPU, which is done before a
        GPU has started.

    Returns
    -------
    numpy.ndarray of int32
        Height by width: 0 for the background, and a number from 1 for each nucleus.

    Raises
    ------
    ValueError
        If `rgb` is of another type or shape, or too small or too large, or if no microscope has
        such a pixel size.
    """
    rgb = np.asarray(rgb)
    is_grey = rgb.ndim == 2 and rgb.dtype == np.uint8
    rgb = checked_field(np.broadcast_to(rgb[..., None], (*rgb.shape, 3)) if is_grey else rgb)
    chosen = Device(choose_device(device, gains_from_gpu=False), usable_cores())
    if pixel_size_um is None or math.isnan(pixel_size_um):
        scale = estimate_scale(rgb, chosen)
    elif SMALLEST_PIXEL_UM <= pixel_size_um <= LARGEST_PIXEL_UM:
        scale = scale_for(pixel_size_um)
    else:
        raise ValueError(
            f"pixel_size_um must be from {SMALLEST_PIXEL_UM:g} to {LARGEST_PIXEL_UM:g} "
            f"micrometres, not {pixel_size_um:g}."
        )
    (labels,) = segment([rgb], scale, chosen)
    return current_gpu().download(labels) if chosen.kind == "cuda" else labels
