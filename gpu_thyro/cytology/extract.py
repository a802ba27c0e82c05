"""One file's extract by the paper's method: each field's features, particles and overlay."""

import heapq
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from gpu_thyro.compute.device import Device
from gpu_thyro.compute.threads import map_ahead
from gpu_thyro.cytology.drawing import SHOWN_FIELDS
from gpu_thyro.cytology.features import FEATURES
from gpu_thyro.cytology.fields import Field, analyse_field
from gpu_thyro.cytology.images import read_field
from gpu_thyro.cytology.number_text import ALL_DECIMALS, csv_rows
from gpu_thyro.cytology.overlays import overlay_jpegs
from gpu_thyro.cytology.particles.measurements import COLUMNS
from gpu_thyro.cytology.qupath.regions import area_to_measure, mask_of, touching
from gpu_thyro.cytology.qupath.sidecars import Sidecars
from gpu_thyro.cytology.settings import ExtractSettings
from gpu_thyro.cytology.slides import Region, Slide, is_slide
from gpu_thyro.cytology.staining import colour_features, mean_colour, sample_step
from gpu_thyro.modality.passes import PassResult, Workspace

COUNTS = (
    "left",
    "top",
    "width",
    "height",
    "surround_px",
    "threshold",
    "particles",
    "singles",
    "clusters",
    "nuclei",
    "is_empty",
    "is_swallowed",
)
_GATES = "none", "single", "cluster", "single and cluster"
_WHOLE_NUMBERS = "XStart", "YStart", "Mode", "Min", "Max", "Median"


@dataclass(frozen=True)
class _Measured:
    region: Region
    rgb: np.ndarray
    field: Field
    colour: np.ndarray


def extract_file(
    path: Path,
    power: str,
    pixel_size_um: float | None,
    settings: ExtractSettings,
    work: Workspace,
    sidecars: Sidecars | None = None,
) -> PassResult:
    """`power` is `mid`, `high` or empty. A given pixel size overrules the file's own."""
    device, sidecars, warnings = work.device, sidecars or Sidecars(), []
    if not is_slide(path):
        rgb, in_header = read_field(path)
        size, region = pixel_size_um or in_header, (0, 0, rgb.shape[1], len(rgb))
        area = area_to_measure(sidecars, *region[2:])
        measured = _measure(region, rgb, area and mask_of(area, region), settings, size, device)
        arrays = _gathered(iter([measured]), size)
        regions, is_blank = 0, measured.field.is_empty
        if measured.field.is_swallowed:
            warnings.append("one particle covers most of it. Crop it to inside any drawn frame.")
    else:
        with closing(Slide(path)) as slide:
            in_header = slide.pixel_size_um
            size = pixel_size_um or in_header
            area = area_to_measure(sidecars, *slide.scanned[2:])
            area = area and translate(area, *slide.scanned[:2])
            everywhere = touching(slide.regions(settings.slide_field_px), area)
            arrays = _gathered(_slide_fields(slide, everywhere, area, size, settings, work), size)
        regions, is_blank = len(everywhere), not len(arrays["features"])
    if is_blank:
        warnings.append("it is empty, or only noise, and yields no nuclei")
    facts = {
        "power": power,
        "pixel_size_um": size,
        "header_size_um": in_header,
        "is_size_given": pixel_size_um is not None,
        "unit": size if settings.in_micrometres else 1.0,
        "slide_regions": regions,
    }
    return PassResult(
        arrays | {name: np.asarray(value) for name, value in facts.items()},
        device.kind,
        warnings=warnings,
    )


def _measure(
    region: Region,
    rgb: np.ndarray,
    drawn: np.ndarray | None,
    settings: ExtractSettings,
    pixel_size_um: float,
    device: Device,
) -> _Measured:
    field = analyse_field(rgb, settings, pixel_size_um, device.kind, drawn)
    sampled = np.s_[:: sample_step(rgb), :: sample_step(rgb)]
    pixels = rgb[sampled].reshape(-1, 3) if drawn is None else rgb[sampled][drawn[sampled]]
    return _Measured(region, rgb, field, colour_features(pixels))


def _slide_fields(
    slide: Slide,
    regions: list[Region],
    area: shapely.Geometry | None,
    pixel_size_um: float,
    settings: ExtractSettings,
    work: Workspace,
) -> Iterator[_Measured]:
    """The fields that are not blank glass, decoded and measured on all the device's threads."""

    def measure(region: Region) -> _Measured | None:
        if (rgb := slide.read(region)) is None:
            return None
        drawn = area and mask_of(area, region)
        return _measure(region, rgb, drawn, settings, pixel_size_um, work.device)

    results = map_ahead(measure, regions, threads=work.device.threads, ahead=work.device.threads)
    for done, result in enumerate(results, start=1):
        if result and not result.field.is_empty:
            yield result
        work.progress(done / len(regions))


def _gathered(fields: Iterator[_Measured], pixel_size_um: float) -> dict[str, np.ndarray]:
    """Every field's features and counts, and the files of the most cellular ones."""
    features, counts, colours = [], [], []
    # This is a heap, so its first entry is the field with the fewest nuclei.
    shown: list[tuple[int, int, dict[str, Any]]] = []
    for number, measured in enumerate(fields):
        field = measured.field
        features.append(field.features)
        colours += [] if field.is_empty else [measured.colour]
        gated = len(field.singles), field.singles.sum(), field.clusters.sum()
        extent = *measured.region, field.surround_px
        flags = field.is_empty, field.is_swallowed
        counts.append((*extent, field.threshold, *gated, field.nuclei, *flags))
        if len(shown) < SHOWN_FIELDS:
            heapq.heappush(shown, (field.nuclei, number, _files_to_show(measured, pixel_size_um)))
        elif field.nuclei > shown[0][0]:
            heapq.heapreplace(
                shown, (field.nuclei, number, _files_to_show(measured, pixel_size_um))
            )
    return {
        "features": np.array(features).reshape(-1, len(FEATURES)),
        "counts": np.array(counts, np.int64).reshape(-1, len(COUNTS)),
        "colour": mean_colour(colours),
        "shown": np.array(sorted(number for _, number, _ in shown), np.int64),
        **{
            f"{name}.{number}": array for _, number, files in shown for name, array in files.items()
        },
    }


def _particle_table(field: Field) -> bytes:
    """The text of the field's CSV file."""
    columns = {name: field.particles[name] for name in COLUMNS}
    columns |= {name: columns[name].astype(int) for name in _WHOLE_NUMBERS}
    header = ",".join([*COLUMNS, "Gate\n"]).encode()
    return header + csv_rows(columns, ALL_DECIMALS, _GATES, field.singles + 2 * field.clusters)


def _files_to_show(measured: _Measured, pixel_size_um: float) -> dict[str, np.ndarray]:
    particles = np.frombuffer(_particle_table(measured.field), np.uint8)
    return {"particles": particles} | overlay_jpegs(measured.rgb, measured.field, pixel_size_um)
