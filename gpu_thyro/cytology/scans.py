"""One interface to an image or a slide, in the coordinates that QuPath gives it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpu_thyro.cytology.images import read_field
from gpu_thyro.cytology.slides import Region, Slide, is_slide
from gpu_thyro.cytology.staining import sample_step
from gpu_thyro.cytology.surround import find_aperture


@dataclass(frozen=True)
class Patch:
    """A rectangle of a scan."""

    region: Region
    rgb: np.ndarray
    inside: np.ndarray | None = None
    """Which of its pixels show the specimen and not an eyepiece's surround, or None if all do."""

    @property
    def area_px(self) -> int:
        return self.rgb[..., 0].size if self.inside is None else int(self.inside.sum())

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The centres, in the scan, and the colours of enough of its pixels to tell its stain."""
        step = sample_step(self.rgb)
        rgb = self.rgb[::step, ::step]
        is_inside = (
            np.ones(rgb.shape[:2], bool) if self.inside is None else self.inside[::step, ::step]
        )
        return np.argwhere(is_inside)[:, ::-1] * step + self.region[:2] + 0.5, rgb[is_inside]


class Scan(ABC):
    width: int
    height: int
    pixel_size_um: float
    """What the file states, or NaN."""
    is_slide: bool

    @abstractmethod
    def fields(self, longest_side: int) -> list[Region]:
        """The regions that are measured one by one. A plain image is a single field."""

    @abstractmethod
    def pixels(self, region: Region) -> np.ndarray: ...

    @abstractmethod
    def patch(self, field: Region, margin: int = 0, grid: int = 1) -> Patch | None:
        """What there is to measure in a field and around it, or None if that is only glass.

        In a slide it reaches at least `margin` beyond the field, and begins at multiples of `grid`.
        """


@contextmanager
def open_scan(path: Path) -> Iterator[Scan]:
    if is_slide(path):
        with closing(Slide(path)) as slide:
            yield _WholeSlide(slide)
    else:
        yield _Image(path)


class _Image(Scan):
    is_slide = False

    def __init__(self, path: Path) -> None:
        self._rgb, self.pixel_size_um = read_field(path)
        self.height, self.width, _ = self._rgb.shape
        aperture = find_aperture(self._rgb)
        rgb = np.ascontiguousarray(self._rgb[aperture.rows, aperture.columns])
        region = aperture.columns.start, aperture.rows.start, rgb.shape[1], len(rgb)
        self._patch = Patch(region, rgb, aperture.inside)

    def fields(self, longest_side: int) -> list[Region]:
        return [(0, 0, self.width, self.height)]

    def pixels(self, region: Region) -> np.ndarray:
        left, top, width, height = region
        return self._rgb[top : top + height, left : left + width]

    def patch(self, field: Region, margin: int = 0, grid: int = 1) -> Patch:
        return self._patch


class _WholeSlide(Scan):
    """QuPath crops a slide to its scanned area, and counts from that area's corner."""

    is_slide = True

    def __init__(self, slide: Slide) -> None:
        self._slide, self.pixel_size_um = slide, slide.pixel_size_um
        self._left, self._top, self.width, self.height = slide.scanned

    def fields(self, longest_side: int) -> list[Region]:
        regions = self._slide.regions(longest_side)
        return [(x - self._left, y - self._top, width, height) for x, y, width, height in regions]

    def pixels(self, region: Region) -> np.ndarray:
        return self._slide.pixels(self._on_glass(region))

    def patch(self, field: Region, margin: int = 0, grid: int = 1) -> Patch | None:
        if self._slide.is_glass(self._on_glass(field)):
            return None
        left, top = (max(start - margin, 0) // grid * grid for start in field[:2])
        right = min(field[0] + field[2] + margin, self.width)
        bottom = min(field[1] + field[3] + margin, self.height)
        region = left, top, right - left, bottom - top
        return Patch(region, self.pixels(region))

    def _on_glass(self, region: Region) -> Region:
        return region[0] + self._left, region[1] + self._top, region[2], region[3]
