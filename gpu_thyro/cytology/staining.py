"""The colours of a field with no regard to its cells, which tell of its stain and its camera."""

from collections.abc import Sequence

import numpy as np

from gpu_thyro.stats.means import mean_of_defined

COLOUR_FEATURES = 9
_SAMPLES = 20_000
# These are ranges of a field's pixels, counted from the darkest. The stain's is narrow enough for
# the nuclei of any field to fill it, or its colour would also tell how cellular the field is.
_STAIN, _BACKGROUND, _GLASS = (0, 0.01), (0.45, 0.55), (0.95, 1)
_LEAST_PIXELS = 100


def sample_step(rgb: np.ndarray) -> int:
    """Every so many rows and columns are enough to tell a field's colours."""
    return max(1, int(np.sqrt(rgb[..., 0].size / _SAMPLES)))


def glass_of(pixels: np.ndarray) -> np.ndarray:
    """The red, green and blue of the bare slide, from rows of pixels."""
    return np.maximum(_means(pixels, _GLASS)[0], 1)


def colour_features(pixels: np.ndarray) -> np.ndarray:
    """The brightness and two ratios of channels, for the stain, the background and the glass."""
    if len(pixels) < _LEAST_PIXELS:
        return np.full(COLOUR_FEATURES, np.nan)
    red, green, blue = np.log1p(_means(pixels, _STAIN, _BACKGROUND, _GLASS)).T
    return np.concatenate([green, red - green, blue - green])


def mean_colour(colours: Sequence[np.ndarray]) -> np.ndarray:
    return mean_of_defined(np.reshape(colours, (-1, COLOUR_FEATURES)))


def _means(pixels: np.ndarray, *shares: tuple[float, float]) -> np.ndarray:
    ordered = pixels[np.argsort(pixels.sum(axis=1, dtype=np.uint16), kind="stable")]
    bounds = (np.multiply(shares, len(pixels))).astype(int)
    return np.array([ordered[first:after].mean(axis=0) for first, after in bounds])
