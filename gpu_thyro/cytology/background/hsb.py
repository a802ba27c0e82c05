"""What ImageJ's round trip from RGB to hue, saturation and brightness does to a pixel's green.

The green that comes back is `brightness * (1 - saturation * fading)`. The saturation depends only
on the brightest and the dimmest channel. The fading depends only on the hue, and the hue only on
the differences between the channels. So two small tables hold every case. Their float32 operations
are those of Java's `Color` class, in its order.
"""

from functools import cache

import numpy as np

FADING_ROW_LENGTH = 512


@cache
def saturation_table() -> np.ndarray:
    """A pixel's place in this table is `256 * brightest + dimmest`."""
    dimmest = np.arange(256, dtype=np.float32)
    brightest = dimmest[:, None]
    saturation = np.maximum(brightest - dimmest, 0) / np.maximum(brightest, 1)
    return _through_a_byte(saturation).ravel()


@cache
def fading_table() -> np.ndarray:
    """A pixel's place here is `FADING_ROW_LENGTH * (red - green + 255) + (blue - green + 255)`."""
    differences = np.arange(FADING_ROW_LENGTH, dtype=np.float32) - 255
    red, green, blue = np.broadcast_arrays(differences[:, None], np.float32(0), differences)
    most = np.maximum(np.maximum(red, green), blue)
    spread = np.maximum(most - np.minimum(np.minimum(red, green), blue), 1)
    lack_of_red, lack_of_green, lack_of_blue = (most - np.array([red, green, blue])) / spread
    hue = np.select(
        [red == most, green == most],
        [lack_of_blue - lack_of_green, 2 + lack_of_red - lack_of_blue],
        4 + lack_of_green - lack_of_red,
    )
    hue /= 6
    hue[hue < 0] += 1
    hue = _through_a_byte(hue).ravel()
    sector = (hue - np.floor(hue)) * 6
    within = sector - np.floor(sector)
    return np.select([sector < 1, sector < 3, sector < 4], [1 - within, 0, within], 1)


def _through_a_byte(shares: np.ndarray) -> np.ndarray:
    """ImageJ keeps the hue and the saturation in bytes between the two conversions."""
    return np.floor(shares.astype(np.float64) * 255).astype(np.float32) / 255
