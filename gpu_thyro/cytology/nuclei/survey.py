"""Going over an image or a slide field by field, to find the nuclei that belong to each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from PIL import Image

from gpu_thyro.compute.device import Device
from gpu_thyro.compute.threads import map_ahead
from gpu_thyro.cytology import segmenter
from gpu_thyro.cytology.drawing import LONGEST_SIDE
from gpu_thyro.cytology.nuclei.finding import Finder
from gpu_thyro.cytology.nuclei.table import Nuclei
from gpu_thyro.cytology.qupath.regions import box_of, mask_of, within
from gpu_thyro.cytology.scans import Patch, Scan
from gpu_thyro.cytology.slides import Region
from gpu_thyro.cytology.staining import colour_features
from gpu_thyro.modality.passes import Progress

_PIXELS_PER_CUDA_BATCH = 1 << 24


@dataclass(frozen=True)
class SurveyedField:
    place: tuple[int, ...]
    """Its row of `PLACES`."""
    nuclei: Nuclei
    colour: np.ndarray


class Survey:
    """Measures a scan's fields, and paints a slide's overview on the way."""

    def __init__(self, scan: Scan, area: shapely.Geometry | None, finder: Finder) -> None:
        self._scan, self._area, self._finder = scan, area, finder
        self.step = -(-max(scan.width, scan.height) // LONGEST_SIDE)
        size = (
            (-(-scan.width // self.step), -(-scan.height // self.step)) if scan.is_slide else (1, 1)
        )
        self.overview = Image.new("RGB", size, tuple(finder.glass.astype(int).tolist()))

    def fields(
        self, regions: list[Region], device: Device, progress: Progress
    ) -> Iterator[SurveyedField]:
        """An image's one field, or those of a slide that have any object."""
        count = 1
        if device.kind == "cuda":
            count = max(1, _PIXELS_PER_CUDA_BATCH // math.prod(regions[0][2:]))
        batches = [regions[first : first + count] for first in range(0, len(regions), count)]
        threads = min(device.threads, len(batches))
        each = replace(device, threads=device.threads // threads)
        results = map_ahead(
            lambda batch: self._measure(batch, each), batches, threads=threads, ahead=threads
        )
        for done, fields in enumerate(results, start=1):
            yield from (field for field in fields if len(field.nuclei) or not self._scan.is_slide)
            progress(done / len(batches))

    def _measure(self, regions: Sequence[Region], device: Device) -> list[SurveyedField]:
        reach = segmenter.margin_px(self._finder.scale), segmenter.grid_px(self._finder.scale)
        patches = {
            region: patch for region in regions if (patch := self._scan.patch(region, *reach))
        }
        found = self._finder.nuclei_in(list(patches.values()), device) if patches else []
        return list(map(self._field, patches, patches.values(), found))

    def _field(self, region: Region, patch: Patch, nuclei: Nuclei) -> SurveyedField:
        """Keep the nuclei whose centroids are in the region.

        Patches overlap, so two fields find a nucleus on their seam whole, and only one keeps it.
        """

        def is_own(points: np.ndarray) -> np.ndarray:
            offsets = points - region[:2]
            is_inside = ((offsets >= 0) & (offsets < region[2:])).all(axis=1)
            return is_inside if self._area is None else is_inside & within(self._area, points)

        whole = math.prod(region[2:])
        shown = whole if self._scan.is_slide else patch.area_px
        if self._area is None:
            measured: float = shown
        elif patch.inside is None:
            measured = (self._area & box_of(region) & box_of(patch.region)).area
        else:
            measured = int((mask_of(self._area, patch.region) & patch.inside).sum())
        points, pixels = patch.sample()
        if self._scan.is_slide:
            self._paint(region, patch)
        return SurveyedField(
            (*region, whole - shown, max(1, round(measured))),
            nuclei.take(is_own(nuclei.centroids)),
            colour_features(pixels[is_own(points)]),
        )

    def _paint(self, region: Region, patch: Patch) -> None:
        left, top, width, height = region
        box = [-(-edge // self.step) for edge in (left, top, left + width, top + height)]
        if box[2] > box[0] and box[3] > box[1]:
            x, y, skip = left - patch.region[0], top - patch.region[1], max(1, self.step // 3)
            core = Image.fromarray(patch.rgb[y : y + height : skip, x : x + width : skip])
            small = core.resize((box[2] - box[0], box[3] - box[1]), Image.Resampling.BOX)
            self.overview.paste(small, (box[0], box[1]))
