"""One file's extract: every nucleus, each field's features, and the files to look at."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import shapely
from PIL import Image

from gpu_thyro.compute.device import Device
from gpu_thyro.compute.threads import map_ahead
from gpu_thyro.cytology import segmenter
from gpu_thyro.cytology.drawing import LONGEST_SIDE, add_scale_bar, as_jpeg
from gpu_thyro.cytology.nuclei.census import PLACES
from gpu_thyro.cytology.nuclei.exhibits import Exhibits
from gpu_thyro.cytology.nuclei.finding import Finder
from gpu_thyro.cytology.nuclei.object_filter import appearance_of
from gpu_thyro.cytology.nuclei.table import Nuclei
from gpu_thyro.cytology.qupath import imported
from gpu_thyro.cytology.qupath.marks import UNMARKED, verdicts_for
from gpu_thyro.cytology.qupath.regions import area_to_measure, box_of, mask_of, touching, within
from gpu_thyro.cytology.qupath.sidecars import Sidecars, shapes_in
from gpu_thyro.cytology.scans import Patch, Scan, open_scan
from gpu_thyro.cytology.settings import SlideSettings
from gpu_thyro.cytology.slides import Region
from gpu_thyro.cytology.staining import colour_features, mean_colour
from gpu_thyro.errors import counted
from gpu_thyro.modality.passes import PassResult, Progress, Source, Workspace
from gpu_thyro.study.geojson import Shape, is_geojson

# A slide's scale and glass are judged on a few fields of one size, whatever size is measured.
_PROBES, _PROBE_SIDE, _LEAST_PROBE_CONTRAST = 8, 1024, 60
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_PIXELS_PER_CUDA_BATCH = 1 << 24


@dataclass(frozen=True)
class _Field:
    place: tuple[int, ...]
    """Its row of `PLACES`."""
    nuclei: Nuclei
    colour: np.ndarray


def extract_nuclei(source: Source, settings: SlideSettings, work: Workspace) -> PassResult:
    details, sidecars = dict(source.details), Sidecars.of(source)
    with open_scan(source.paths[0]) as scan:
        size = details["pixel_size_um"] or scan.pixel_size_um
        area = area_to_measure(sidecars, scan.width, scan.height)
        labels_of, marks = _imported(sidecars, scan)
        device = Device("cpu", work.device.threads) if labels_of else work.device
        finder = Finder.suited_to(_probes(scan, area), size, device, labels_of)
        regions = touching(scan.fields(settings.slide_field_px), area)
        survey = _Survey(scan, area, finder)
        fields = list(survey.fields(regions, device, work.progress))
        colour = mean_colour([field.colour for field in fields if len(field.nuclei)])
        places = np.array([field.place for field in fields], np.int64).reshape(-1, len(PLACES))
        objects = Nuclei.joined(
            [field.nuclei.in_fields(number) for number, field in enumerate(fields)]
        )
        del fields
        exhibits = Exhibits(scan, area, size, objects, np.ones(len(objects), bool))
        arrays = exhibits.arrays(places, device.threads)

    verdicts, missed = verdicts_for(objects, marks)
    marked, warnings = np.flatnonzero(verdicts != UNMARKED), []
    if missed:
        warnings.append(f"{counted(missed, 'mark')} of keep or drop fell on no object")
    elif sidecars.marks and not len(marked):
        warnings.append(f"{sidecars.marks.name} has no object of the class keep or drop")
    if not len(objects):
        warnings.append("it yields no nuclei")
    if sidecars.nuclei and imported.seem_misplaced(objects):
        warnings.append(
            f"the nuclei in {sidecars.nuclei.name} are no darker than their surroundings. Check "
            "that they are this image's, and in pixels of its full resolution."
        )
    facts = {
        "places": places,
        "colour": colour,
        "verdicts": verdicts[marked],
        "marked": appearance_of(objects.columns, finder.scale)[marked] if len(marked) else (),
        "power": details["power"],
        "pixel_size_um": size,
        "scale": finder.scale,
        "glass": finder.glass,
        "frame": (0, 0) if scan.is_slide else sorted((scan.width, scan.height)),
        "slide_regions": len(regions) if scan.is_slide else 0,
        "is_whole_slide": scan.is_slide and area is None,
    }
    if scan.is_slide:
        overview = np.array(survey.overview)
        facts |= {"bare_overview": as_jpeg(overview), "overview_step": survey.step}
        add_scale_bar(overview, survey.step, size)
        facts["overview"] = as_jpeg(overview)
    arrays |= objects.arrays | {name: np.asarray(value) for name, value in facts.items()}
    return PassResult(arrays, device.kind, warnings)


def _imported(sidecars: Sidecars, scan: Scan) -> tuple[imported.LabelsOf | None, list[Shape]]:
    """Another tool's nuclei if there are any, and the shapes among which to look for marks."""
    path, labels_of, shapes = sidecars.nuclei, None, []
    if path and is_geojson(path):
        shapes = shapes_in(path)
        labels_of = imported.from_shapes(shapes, path, scan.width, scan.height)
    elif path:
        labels_of = imported.from_label_image(path, scan.width, scan.height)
    return labels_of, shapes_in(sidecars.marks) if sidecars.marks not in (None, path) else shapes


def _probes(scan: Scan, area: shapely.Geometry | None) -> list[Patch]:
    """An image itself, or a few fields from all over a slide that have something in them."""
    regions = touching(scan.fields(_PROBE_SIDE), area)
    spread = np.argsort(np.arange(len(regions)) * _GOLDEN_RATIO % 1)
    patches = filter(None, (scan.patch(regions[place]) for place in spread))
    stained = (
        patch for patch in patches if np.ptp(patch.rgb[::4, ::4, 1]) >= _LEAST_PROBE_CONTRAST
    )
    return list(islice(stained, _PROBES)) or [Patch(regions[0], scan.pixels(regions[0]))]


class _Survey:
    """Goes over a scan field by field, and paints a slide's overview on the way."""

    def __init__(self, scan: Scan, area: shapely.Geometry | None, finder: Finder) -> None:
        self._scan, self._area, self._finder = scan, area, finder
        self.step = -(-max(scan.width, scan.height) // LONGEST_SIDE)
        size = (
            (-(-scan.width // self.step), -(-scan.height // self.step)) if scan.is_slide else (1, 1)
        )
        self.overview = Image.new("RGB", size, tuple(finder.glass.astype(int).tolist()))

    def fields(self, regions: list[Region], device: Device, progress: Progress) -> Iterator[_Field]:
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

    def _measure(self, regions: Sequence[Region], device: Device) -> list[_Field]:
        reach = segmenter.margin_px(self._finder.scale), segmenter.grid_px(self._finder.scale)
        patches = {
            region: patch for region in regions if (patch := self._scan.patch(region, *reach))
        }
        found = self._finder.nuclei_in(list(patches.values()), device) if patches else []
        return list(map(self._field, patches, patches.values(), found))

    def _field(self, region: Region, patch: Patch, nuclei: Nuclei) -> _Field:
        """Neighbours see a nucleus on their seam alike and whole. Its centroid says whose it is."""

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
        return _Field(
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
