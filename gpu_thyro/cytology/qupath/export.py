"""Nuclei as GeoJSON that QuPath 0.4 and later imports as detections, with their measurements."""

import json
from collections.abc import Iterator

import numpy as np

from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.cytology.nuclei.table import DECIMALS, Columns, Nuclei, rows_of
from gpu_thyro.cytology.number_text import decimals_for, labelled_numbers

_AT_ONCE = 2_000


def _properties(name: str, colour: list[int]) -> str:
    classification = json.dumps({"name": name, "color": colour})
    return f']]]}},"properties":{{"objectType":"detection","classification":{classification}'


# The text is a stream of numbers, each after the label of its kind. The last three kinds have no
# number, and the measurements' kinds follow them.
_VERY_FIRST_X, _FIRST_X, _X, _Y, _DROPPED, _KEPT, _CLOSING = range(7)
_OPENING = '{"type":"Feature","geometry":{"type":"Polygon","coordinates":[[['
_LABELS = {
    _VERY_FIRST_X: _OPENING,
    _FIRST_X: f",\n{_OPENING}",
    _X: "],[",
    _Y: ",",
    # QuPath refuses a class without a colour. The names are not `keep` and `drop`, or the filter's
    # decisions would come back as a lab's marks.
    _DROPPED: _properties("Filtered out", [230, 70, 0]),
    _KEPT: _properties("Nucleus", [255, 230, 0]),
    _CLOSING: "}}}",
}


def geojson_text(nuclei: Nuclei, measurements: Columns, is_kept: np.ndarray) -> Iterator[bytes]:
    """Yield a FeatureCollection in pieces, with a line for each nucleus and its measurements.

    The first measurement must be defined for every nucleus.
    """
    first_name, *names = measurements
    labels = [*_LABELS.values(), f',"measurements":{{"{first_name}":']
    labels += [f',"{name}":' for name in names]
    decimals = [DECIMALS] * len(_LABELS)
    decimals += [decimals_for(column, DECIMALS) for column in measurements.values()]
    yield b'{"type":"FeatureCollection","features":[\n'
    for first in range(0, len(nuclei), _AT_ONCE):
        piece = slice(first, first + _AT_ONCE)
        halves = (
            _outlines(nuclei.take(piece)),
            _measurements(rows_of(measurements, piece), is_kept[piece]),
        )
        owners, kinds, numbers = map(np.concatenate, zip(*halves, strict=True))
        kinds[0] = _FIRST_X if first else _VERY_FIRST_X
        order = np.argsort(owners, kind="stable")
        yield labelled_numbers(labels, decimals, kinds[order], numbers[order])
    yield b"\n]}\n"


def _outlines(nuclei: Nuclei) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each coordinate's nucleus, kind and value. A ring ends where it began."""
    starts = starts_of(nuclei.vertex_counts)
    rings = np.insert(nuclei.vertices, starts[1:], nuclei.vertices[starts[:-1]], axis=0)
    kinds, lengths = np.tile([_X, _Y], len(rings)), 2 * (nuclei.vertex_counts + 1)
    kinds[starts_of(lengths)[:-1]] = _FIRST_X
    return np.repeat(np.arange(len(nuclei)), lengths), kinds, rings.ravel()


def _measurements(
    measurements: Columns, is_kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same for what follows an outline: its class, its measurements and closing brackets."""
    nothing = np.full(len(is_kept), np.nan)
    numbers = np.column_stack([nothing, *measurements.values(), nothing])
    named = len(_LABELS) + np.arange(len(measurements))
    kinds = np.tile([_DROPPED, *named, _CLOSING], (len(numbers), 1))
    kinds[is_kept, 0] = _KEPT
    # A measurement must be a number, so an undefined one is left out.
    is_written = np.isfinite(numbers) | (kinds < len(_LABELS))
    return np.nonzero(is_written)[0], kinds[is_written], numbers[is_written]
