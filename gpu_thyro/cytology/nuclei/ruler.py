"""Whether the sizes in one image can be compared with those in the training images.

A model that compared pixels across magnifications could learn which camera photographed the
cancers. One that never compared sizes would miss nuclear enlargement.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpu_thyro.cytology.cases import is_same_size
from gpu_thyro.cytology.nuclei.features import Likeness
from gpu_thyro.learn.dataset import Arrays

NEARLY_ALL = 0.9

_FRAME_TOLERANCE = 0.02
# One camera's objectives are a factor of 2 apart, and disease seldom enlarges a whole field's
# nuclei by more than 1.5. This is how far the middle 80% of the images' median diameters may range.
_WIDEST_DIAMETER_RATIO = 1.9
# An image whose median diameter is this far beyond that range was taken through another objective.
_STRAY_DIAMETER_RATIO = 1.4


@dataclass(frozen=True)
class Camera:
    """One camera behind one objective, known by its frame and by how wide nuclei are in it."""

    frame: np.ndarray
    """The shorter and the longer side of its images. A slide's are 0."""
    diameters_px: np.ndarray
    """The least and the greatest median diameter that one of its images may have."""

    @classmethod
    def common_to(cls, extracts: Sequence[Arrays]) -> Self | None:
        frames = np.array([extract["frame"] for extract in extracts])
        diameters = np.array([extract["diameter_px"] for extract in extracts])
        if np.isnan(diameters).all():
            return None
        low, high = np.nanquantile(diameters, [0.1, 0.9])
        limits = low / _STRAY_DIAMETER_RATIO, high * _STRAY_DIAMETER_RATIO
        camera = cls(np.median(frames, axis=0), np.round(limits))
        is_common = np.mean(list(map(camera.took, extracts))) >= NEARLY_ALL
        return camera if is_common and high <= _WIDEST_DIAMETER_RATIO * low else None

    def took(self, extract: Arrays) -> bool:
        diameter, (least, greatest) = extract["diameter_px"], self.diameters_px
        return self.has_frame_of(extract) and not (diameter < least or diameter > greatest)

    def has_frame_of(self, extract: Arrays) -> bool:
        return bool((abs(extract["frame"] - self.frame) <= _FRAME_TOLERANCE * self.frame).all())


@dataclass(frozen=True)
class Ruler:
    """What the training images of one magnification have in common. No label goes into it."""

    pixel_size_um: float
    """Their usual pixel size. It is NaN where most state none, and sizes are then in pixels."""
    camera: Camera | None

    @classmethod
    def of(cls, extracts: Sequence[Arrays]) -> Self:
        if not extracts:
            return cls(math.nan, None)
        sizes = np.array([extract["pixel_size_um"] for extract in extracts])
        known = sizes[~np.isnan(sizes)]
        if 2 * len(known) < len(sizes):
            return cls(math.nan, Camera.common_to(extracts))
        usual = float(f"{np.quantile(known, 0.5, method='lower'):.3g}")
        is_one_size = is_same_size(known, usual).mean() >= NEARLY_ALL
        peers = [extracts[place] for place in np.flatnonzero(is_same_size(sizes, usual)).tolist()]
        return cls(usual, Camera.common_to(peers) if is_one_size else None)

    @property
    def in_micrometres(self) -> bool:
        return not math.isnan(self.pixel_size_um)

    def compare(self, extract: Arrays) -> tuple[Likeness, float]:
        """Return how like the training images a file is, and its pixel's side in their unit."""
        size = extract["pixel_size_um"]
        if self.in_micrometres and not np.isnan(size):
            is_same = is_same_size(size, self.pixel_size_um)
            return Likeness.OPTICS if is_same else Likeness.UNIT, float(size)
        if self.camera and self.camera.took(extract):
            return Likeness.OPTICS, self.pixel_size_um if self.in_micrometres else 1.0
        return Likeness.NOTHING, math.nan
