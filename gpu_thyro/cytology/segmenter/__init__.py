"""Finding nuclei with our own small network, on either device. CREDIT.md says what it learned from.

Importing this package is cheap: ONNX Runtime, Numba and scikit-image load when they are first used.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from gpu_thyro.compute.cuda import DeviceArray, current_gpu
from gpu_thyro.compute.device import Device
from gpu_thyro.cytology.segmenter.architecture import DIAMETER_PX, GRAPH_FILE, WEIGHTS_FILE
from gpu_thyro.cytology.segmenter.scale import grid_px, margin_px, scale_for, usable
from gpu_thyro.learn.plain_arrays import Asset

__all__ = [
    "LIBRARIES",
    "assets",
    "estimate_scale",
    "estimate_shared_scale",
    "grid_px",
    "margin_px",
    "scale_for",
    "segment",
]

LIBRARIES = ("onnxruntime",)
_ONE_CORE = Device("cpu", 1)
# With no nucleus in sight any scale gives the same, and this one is quick.
_SCALE_OF_NOTHING = 2.0


@cache
def assets() -> tuple[Asset, ...]:
    """The shipped network, for the dependencies of a pass."""
    return Asset.read(WEIGHTS_FILE), Asset.read(GRAPH_FILE)


def estimate_scale(rgb: np.ndarray, device: Device = _ONE_CORE) -> float:
    """Image pixels per network pixel, judged from the size of the field's nuclei."""
    return estimate_shared_scale([rgb], device)


def estimate_shared_scale(fields: Sequence[np.ndarray], device: Device = _ONE_CORE) -> float:
    """One scale for several fields of a slide. Those without nuclei have no say in it."""
    from gpu_thyro.cytology.segmenter import cuda, probing, runtime

    if device.kind == "cuda":
        diameter = probing.typical_diameter(fields, cuda.run_from_host, threads=1)
    else:
        diameter = probing.typical_diameter(fields, runtime.run_network, device.threads)
    return _SCALE_OF_NOTHING if diameter is None else usable(diameter / DIAMETER_PX)


def segment(
    fields: Sequence[np.ndarray | DeviceArray], scales: float | Sequence[float], device: Device
) -> list[np.ndarray | DeviceArray]:
    """An int32 label image for each 8-bit RGB field, with its nuclei numbered from 1.

    On CUDA the fields may be on the card already, and the labels stay there. The work is queued in
    the caller's lane.
    """
    scales = [usable(scale) for scale in np.broadcast_to(scales, len(fields)).tolist()]
    if device.kind == "cuda":
        from gpu_thyro.cytology.segmenter.cuda import segment_fields

        gpu = current_gpu()
        on_card = [
            gpu.upload(np.ascontiguousarray(field)) if isinstance(field, np.ndarray) else field
            for field in fields
        ]
        return segment_fields(on_card, scales, gpu)

    from gpu_thyro.cytology.segmenter.cpu import segment_field

    return [
        segment_field(field, scale, device.threads)
        for field, scale in zip(fields, scales, strict=True)
    ]
