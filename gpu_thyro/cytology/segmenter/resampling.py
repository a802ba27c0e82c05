"""The tables by which both devices go from image pixels to network pixels, and back.

Network pixel `n` covers the image from `n * scale` to `(n + 1) * scale`. A cohort's fields need
the same few tables again and again, so those are kept, and must not be changed.
"""

import math
from functools import lru_cache

import numpy as np

from gpu_thyro.cytology.segmenter.architecture import CELL_PX


def shown_side(image_side: int, scale: float) -> int:
    """How many network pixels cover a side of the image."""
    return math.ceil(image_side / scale)


def network_side(image_side: int, scale: float) -> int:
    """The same, padded to whole cells. What the network finds in the padding is ignored."""
    return math.ceil(shown_side(image_side, scale) / CELL_PX) * CELL_PX


@lru_cache(maxsize=64)
def taps_to_network(image_side: int, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """For each network pixel along a side, the image pixels that it averages and their weights.

    The filter is a triangle, widened against aliasing. Beyond the border the image is mirrored,
    since repeating the last pixel would draw a nucleus there out into a streak.
    """
    reach = max(scale, 1.0)
    centres = (np.arange(network_side(image_side, scale))[:, None] + 0.5) * scale - 0.5
    pixels = np.floor(centres - reach) + 1 + np.arange(math.ceil(2 * reach))
    shares = np.maximum(1 - abs(pixels - centres) / reach, 0)
    shares /= shares.sum(axis=1, keepdims=True)
    pixels = np.minimum(pixels % (2 * image_side), (-1 - pixels) % (2 * image_side))
    return pixels.astype(np.int32), shares.astype(np.float32)


@lru_cache(maxsize=64)
def taps_to_image(image_side: int, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """For each image pixel along a side, the two network pixels around it and their weights."""
    centres = (np.arange(image_side) + 0.5) / scale - 0.5
    before = np.floor(centres)
    pixels = np.column_stack([before, before + 1]).clip(0, shown_side(image_side, scale) - 1)
    # Rounded, so that a pixel gets the same weights wherever its tile begins.
    beyond = np.round((centres - before) * 1024) / 1024
    return pixels.astype(np.int32), np.column_stack([1 - beyond, beyond]).astype(np.float32)
