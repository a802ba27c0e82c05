"""Choosing some cubes or pixels, in ways that chance and the order of a file cannot change."""

from functools import lru_cache

import numpy as np


def evenly_chosen(count: int, most: int) -> np.ndarray:
    """Return at most `most` of the numbers below `count`, spread evenly."""
    return np.arange(count) if count <= most else (2 * np.arange(most) + 1) * count // (2 * most)


def seeded_order(coordinates: np.ndarray) -> np.ndarray:
    """Return a random order of these pixels, which depends on their positions alone."""
    return np.lexsort(coordinates.T)[_permutation(len(coordinates))]


@lru_cache(maxsize=64)
def _permutation(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)


def scattered_pixels(coordinates: np.ndarray, pixels: np.ndarray, most: int) -> np.ndarray:
    """Return a seeded sample of `pixels`, ascending."""
    return np.sort(pixels[seeded_order(coordinates[pixels])[:most]])
