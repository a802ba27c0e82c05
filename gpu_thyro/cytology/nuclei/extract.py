"""One file's extract: every nucleus, each field's features, and the files to look at."""

from itertools import islice

import numpy as np
import shapely

from gpu_thyro.compute.device import Device
from gpu_thyro.cytology.drawing import add_scale_bar, as_jpeg
from gpu_thyro.cytology.nuclei.census import PLACES
from gpu_thyro.cytology.nuclei.exhibits import Exhibits
from gpu_thyro.cytology.nuclei.finding import Finder
from gpu_thyro.cytology.nuclei.object_filter import appearance_of
from gpu_thyro.cytology.nuclei.survey import Survey
from gpu_thyro.cytology.nuclei.table import Nuclei
from gpu_thyro.cytology.qupath import imported
from gpu_thyro.cytology.qupath.marks import UNMARKED, verdicts_for
from gpu_thyro.cytology.qupath.regions import area_to_measure, touching
from gpu_thyro.cytology.qupath.sidecars import Sidecars, shapes_in
from gpu_thyro.cytology.scans import Patch, Scan, open_scan
from gpu_thyro.cytology.settings import SlideSettings
from gpu_thyro.cytology.staining import mean_colour
from gpu_thyro.errors import counted
from gpu_thyro.modality.passes import PassResult, Source, Workspace
from gpu_thyro.study.geojson import Shape, is_geojson

# A slide's scale and glass are judged on a few fields of one size, whatever size is measured.
_PROBES, _PROBE_SIDE, _LEAST_PROBE_CONTRAST = 8, 1024, 60
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def extract_nuclei(source: Source, settings: SlideSettings, work: Workspace) -> PassResult:
    details, sidecars = dict(source.details), Sidecars.of(source)
    with open_scan(source.paths[0]) as scan:
        size = details["pixel_size_um"] or scan.pixel_size_um
        area = area_to_measure(sidecars, scan.width, scan.height)
        labels_of, marks = _imported(sidecars, scan)
        device = Device("cpu", work.device.threads) if labels_of else work.device
        finder = Finder.suited_to(_probes(scan, area), size, device, labels_of)
        regions = touching(scan.fields(settings.slide_field_px), area)
        survey = Survey(scan, area, finder)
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
    # Steps of the golden ratio spread any number of first choices evenly over the slide.
    spread = np.argsort(np.arange(len(regions)) * _GOLDEN_RATIO % 1)
    patches = filter(None, (scan.patch(regions[place]) for place in spread))
    stained = (
        patch for patch in patches if np.ptp(patch.rgb[::4, ::4, 1]) >= _LEAST_PROBE_CONTRAST
    )
    return list(islice(stained, _PROBES)) or [Patch(regions[0], scan.pixels(regions[0]))]
