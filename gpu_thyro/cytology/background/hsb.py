"""What ImageJ's round trip from RGB to hue, saturation and brightness does to a pixel's green.

The green that comes back is `brightness * (1 - saturation * fading)`. The fading depends only on
the hue, and the hue only on the differences between the channels, so a table holds every case.
"""

from functools import cache

import numpy as np

ROW_LENGTH = 512
"""A pixel's place in the table is `(red - green + 255) * ROW_LENGTH + (blue - green + 255)`."""


@cache
def fading_table() -> np.ndarray:
    """Return the flat table. Its float32 operations are those of Java's `Color`, in their order."""
    differences = np.arange(ROW_LENGTH, dtype=np.float32) - 255
    red, green, blue = np.broadcast_arrays(differences[:, None], np.float32(0), differences)
    most = np.maximum(np.maximum(red, green), blue)
    spread = np.maximum(most - np.minimum(np.minimum(red, green), blue), 1)
    lack_of_red, lack_of_green, lack_of_blue = ((most - own) / spread for own in (red, green, blue))
    hue = np.select(
        [red == most, green == most],
        [lack_of_blue - lack_of_green, 2 + lack_of_red - lack_of_blue],
        4 + lack_of_green - lack_of_red,
    )
    hue /= 6
    hue[hue < 0] += 1
    # ImageJ keeps the hue in a byte between the two conversions.
    return _fading_by_hue()[(hue.astype(np.float64) * 255).astype(np.uint8)].ravel()


def _fading_by_hue() -> np.ndarray:
    hue = np.arange(256, dtype=np.float32) / 255
    sector = hue % 1 * 6
    within = sector % 1
    return np.select([sector < 1, sector < 3, sector < 4], [1 - within, 0, within], 1)
