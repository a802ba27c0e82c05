"""What there is to look at for one file: its table of nuclei, its GeoJSON and its pictures.

They are made by the worker that has the file open, since they take longer than measuring on a GPU.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import shapely
from PIL import Image
from scipy.spatial import KDTree

from gpu_thyro.compute.threads import map_ahead
from gpu_thyro.cytology.drawing import SHOWN_FIELDS, Key, overlay_jpeg, shrunk, thumbnail_jpeg
from gpu_thyro.cytology.nuclei import pictures
from gpu_thyro.cytology.nuclei.census import census_of, fields_of
from gpu_thyro.cytology.nuclei.features import dimension_of, unit_of
from gpu_thyro.cytology.nuclei.groups import LEAST_FOLLICULAR_GROUP, Layout
from gpu_thyro.cytology.nuclei.table import CHROMATIN, DECIMALS, Columns, Nuclei, radii_of, rows_of
from gpu_thyro.cytology.number_text import csv_rows
from gpu_thyro.cytology.particles.measurements import MEASUREMENTS
from gpu_thyro.cytology.qupath.export import geojson_text
from gpu_thyro.cytology.scans import Scan
from gpu_thyro.cytology.slides import Region

NUCLEI_PER_FILE = 100_000
"""More would be slow for QuPath to import, and too much text to hold at once."""

_ROWS_AT_ONCE = 10_000
# A detection in QuPath has a place and a class of its own.
_NOT_FOR_QUPATH = "X", "Y", "Kept"
_OVERLAY_SIDE = 2048
# A whole field is too small on a page to show chromatin, so a close-up is this many nuclei wide.
_CLOSE_UP_SIZE, _CLOSE_UP_DIAMETERS = (640, 480), 20
# An outline is drawn twice as thick around nuclei that are this wide in the picture.
_BOLD_DIAMETER_PX = 24


@dataclass(frozen=True)
class Exhibits:
    scan: Scan
    area: shapely.Geometry | None
    pixel_size_um: float
    objects: Nuclei
    is_kept: np.ndarray

    @cached_property
    def kept(self) -> Columns:
        return self.objects.take(self.is_kept).columns

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.kept)

    def arrays(self, places: np.ndarray, threads: int = 1) -> dict[str, np.ndarray]:
        """The census of the kept objects, and the exhibits, as part of an extract."""
        arrays = census_of(self.kept, len(places), self.layout)
        counts = fields_of(arrays | {"places": places})["nuclei"]
        shown = np.sort(np.argsort(-counts, kind="stable")[:SHOWN_FIELDS])
        parts = range(max(1, -(-len(self.objects) // NUCLEI_PER_FILE)))
        jobs: list[Callable[[], dict[str, np.ndarray]]] = [
            *(partial(self._texts, part) for part in parts),
            *(partial(self._overlay, number, places[number, :4]) for number in shown),
        ]
        if len(places):
            jobs.append(partial(self._close_up, int(counts.argmax()), places[counts.argmax(), :4]))
        for made in map_ahead(lambda job: job(), jobs, threads=threads, ahead=len(jobs)):
            arrays |= made
        return arrays | {"shown": shown, "parts": np.array(len(parts))}

    def _texts(self, part: int) -> dict[str, np.ndarray]:
        """The GeoJSON and the CSV file of one part of the objects, compressed."""
        first = part * NUCLEI_PER_FILE
        rows = slice(first, first + NUCLEI_PER_FILE)
        table = self._table(rows)
        measurements = {name: table[name] for name in table if name not in _NOT_FOR_QUPATH}
        geojson = geojson_text(self.objects.take(rows), measurements, self.is_kept[rows])
        csv = _csv_text(table, unit_of(self.pixel_size_um))
        return {f"geojson.{part}": _packed(geojson), f"csv.{part}": _packed(csv)}

    @cached_property
    def _diameter_px(self) -> float:
        """That of the usual nucleus, or infinite if there is none."""
        radii = radii_of(self.kept)
        return 2 * float(np.median(radii)) if len(radii) else math.inf

    @property
    def _key(self) -> Key:
        return pictures.key_of(is_filtered=not self.is_kept.all(), has_regions=bool(self.area))

    def _overlay(self, number: int, field: np.ndarray) -> dict[str, np.ndarray]:
        region = tuple(field.tolist())
        step = -(-max(region[2:]) // _OVERLAY_SIDE)
        picture = self._outlined(shrunk(self.scan.pixels(region), step), region, step)
        return {f"overlay.{number}": overlay_jpeg(picture, step, self.pixel_size_um, self._key)}

    def _close_up(self, number: int, field: np.ndarray) -> dict[str, np.ndarray]:
        """The most crowded part of a field, at a size that suits a page whatever the camera."""
        size, extent = np.array(_CLOSE_UP_SIZE), np.array([self.scan.width, self.scan.height])
        step = min(_CLOSE_UP_DIAMETERS * self._diameter_px / size[0], *(field[2:] / size))
        window, centre = np.round(size * step), field[:2] + field[2:] / 2
        points = self.objects.centroids[self.is_kept & (self.objects.columns["Field"] == number)]
        if len(points):
            tree, reach = KDTree(points), window[1] / 2
            busiest = points[tree.query_ball_point(points, reach, return_length=True).argmax()]
            centre = points[tree.query_ball_point(busiest, reach)].mean(axis=0)
        corner = np.clip(centre - window / 2, 0, extent - window)
        region = tuple(np.append(corner, window).astype(int).tolist())
        resized = Image.fromarray(self.scan.pixels(region)).resize(_CLOSE_UP_SIZE)
        step = window[0] / size[0]
        picture = self._outlined(np.array(resized), region, step)
        return {
            "close_up": overlay_jpeg(picture, step, self.pixel_size_um, self._key),
            "thumbnail": thumbnail_jpeg(picture, step, self.pixel_size_um),
        }

    def _outlined(self, picture: np.ndarray, region: Region, step: float) -> np.ndarray:
        """Outline the objects and the drawn area on a picture of a region."""
        corner, size = np.array(region[:2]), np.array(region[2:])
        reach = size / 2 + self.objects.columns["Feret"][:, None]
        rows = np.flatnonzero((abs(self.objects.centroids - corner - size / 2) < reach).all(axis=1))
        inks = np.array([pictures.DROPPED, pictures.NUCLEUS, pictures.FOLLICULAR], np.uint8)
        is_follicular = self._for_all_objects(self.layout.company, 0) >= LEAST_FOLLICULAR_GROUP
        colours = inks[self.is_kept[rows] * 1 + is_follicular[rows]]
        width = 2 if self._diameter_px / step >= _BOLD_DIAMETER_PX else 1
        pictures.draw_nuclei(picture, region, step, self.objects.take(rows), colours, width)
        return (
            picture if self.area is None else pictures.with_area(picture, region, step, self.area)
        )

    def _table(self, rows: slice) -> Columns:
        """Centroids are in pixels. Sizes are in micrometres, where the pixel size is known."""
        columns, layout = rows_of(self.objects.columns, rows), self.layout
        unit = 1.0 if math.isnan(self.pixel_size_um) else self.pixel_size_um
        return (
            {"X": columns["X"], "Y": columns["Y"]}
            | {
                name: columns[name] * unit ** dimension_of(name)
                for name in MEASUREMENTS + CHROMATIN
            }
            | {
                "Spacing": self._for_all_objects(layout.spacing, np.nan)[rows],
                "Group": self._for_all_objects(layout.group + 1, 0)[rows],
                "Cut": columns["IsCut"].astype(int),
                "Kept": self.is_kept[rows].astype(int),
            }
        )

    def _for_all_objects(self, of_kept: np.ndarray, otherwise: float) -> np.ndarray:
        values = np.full(len(self.objects), otherwise, of_kept.dtype)
        values[self.is_kept] = of_kept
        return values


def _csv_text(table: Columns, unit: str) -> Iterator[bytes]:
    yield ",".join([*table, "Unit\n"]).encode()
    for first in range(0, len(table["X"]), _ROWS_AT_ONCE):
        yield csv_rows(rows_of(table, slice(first, first + _ROWS_AT_ONCE)), DECIMALS, [unit])


def _packed(text: Iterable[bytes]) -> np.ndarray:
    packer = zlib.compressobj(1)
    return np.frombuffer(b"".join([*map(packer.compress, text), packer.flush()]), np.uint8)


def unpacked(packed: np.ndarray) -> bytes:
    return zlib.decompress(packed.data)
