"""ImageJ's rolling ball, and the weights that enlarge a shrunken background."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

# Each entry is a largest radius, its shrink factor, and the percentage trimmed off the ball's rim.
_SHRINK_AND_TRIM = ((10, 1, 24), (30, 2, 24), (100, 4, 32), (np.inf, 8, 40))


@dataclass(frozen=True)
class Ball:
    shrink: int
    heights: np.ndarray
    """The ball's height over a square patch, which is zero outside the sphere."""

    @property
    def half(self) -> int:
        return len(self.heights) // 2


@cache
def ball_of(radius: float) -> Ball:
    shrink, trim = next((shrink, trim) for most, shrink, trim in _SHRINK_AND_TRIM if radius <= most)
    small = max(radius / shrink, 1.0)
    half = int(small - int(trim * small) // 100 + 0.5)
    y, x = np.ogrid[-half : half + 1, -half : half + 1]
    return Ball(shrink, np.sqrt(np.maximum(small**2 - x**2 - y**2, 0)).astype(np.float32))


@lru_cache(maxsize=64)
def enlargement(size: int, shrink: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each pixel along one side, the first of its two samples and that one's weight."""
    pixel = np.arange(size)
    if shrink == 1:
        first = np.minimum(pixel, size - 2)
        return first.astype(np.int32), (first == pixel).astype(np.float32)
    first = np.clip((pixel - shrink // 2) // shrink, 0, -(-size // shrink) - 2)
    distance = (pixel + 0.5) / shrink - (first + 0.5)
    return first.astype(np.int32), (1 - distance).astype(np.float32)
