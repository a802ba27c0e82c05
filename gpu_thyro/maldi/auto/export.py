"""A cube's pixel-by-peak matrix as an AnnData file.

The file follows AnnData's published on-disk format, and is written with h5py alone. AnnData's own
writer would hold the matrix whole, and importing it takes longer than scoring a cube.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gpu_thyro.maldi.auto.cells import Content
from gpu_thyro.maldi.auto.model import Examined
from gpu_thyro.maldi.auto.panel import Reading
from gpu_thyro.maldi.tables import distinct_names

_VERSIONS = {"anndata": "0.1.0", "dict": "0.1.0"}
_USUAL_VERSION = "0.2.0"
_INDEX = "_index"


def write_h5ad(cube: Examined, risks: np.ndarray, slopes: np.ndarray, path: Path) -> None:
    # The devices add up an ion current in different orders, which shows only beyond float32.
    reading, tic = cube.reading, cube.reading.cube.tic.astype(np.float32)
    coordinates, mz = cube.coordinates, reading.panel.mz
    pixels = {
        "x": coordinates[:, 0],
        "y": coordinates[:, 1],
        "total_ion_current": tic,
        "content": cube.contents,
        "is_cell": cube.contents == Content.CELLS,
        "risk": risks,
    }
    peaks = {"mz": mz, "mz_in_cube": reading.mz_in_cube, "slope": slopes}
    with h5py.File(path, "w") as file:
        _declare(file, "anndata")
        _add_table(file, "obs", list(map(str, range(len(tic)))), pixels)
        _add_table(file, "var", distinct_names(mz), peaks)
        _add_array(
            _declare(file.create_group("obsm"), "dict"), "spatial", coordinates.astype(float)
        )
        matrix = file.create_dataset("X", (len(tic), len(mz)), np.float32, fillvalue=0)
        _declare(matrix, "array")
        if reading.cube.is_centroid == reading.panel.is_centroid:
            _fill(matrix, reading, tic)


def _fill(matrix: h5py.Dataset, reading: Reading, tic: np.ndarray) -> None:
    for block in reading.cube.blocks():
        pixels = reading.read(block)
        numbers, counts = pixels.numbers, pixels.shares * tic[pixels.numbers, None]
        # A run of rows is written far faster than a list of them.
        for run in np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(numbers) > 1) + 1):
            if len(run):
                matrix[numbers[run[0]] : numbers[run[-1]] + 1] = counts[run[0] : run[-1] + 1]


def _add_table(
    file: h5py.File, name: str, index: Sequence[str], columns: Mapping[str, np.ndarray]
) -> None:
    table = _declare(file.create_group(name), "dataframe")
    table.attrs.update({_INDEX: _INDEX, "column-order": list(columns)})
    _add_texts(table, _INDEX, index)
    for column, values in columns.items():
        if column == "content":
            categorical = _declare(table.create_group(column), "categorical")
            categorical.attrs["ordered"] = False
            _add_texts(categorical, "categories", [content.name.lower() for content in Content])
            _add_array(categorical, "codes", values)
        else:
            _add_array(table, column, values)


def _add_array(group: h5py.Group, name: str, values: np.ndarray) -> None:
    _declare(group.create_dataset(name, data=values), "array")


def _add_texts(group: h5py.Group, name: str, texts: Sequence[str]) -> None:
    stored = group.create_dataset(name, data=np.array(texts, object), dtype=h5py.string_dtype())
    _declare(stored, "string-array")


def _declare(element: Any, kind: str) -> Any:
    element.attrs["encoding-type"] = kind
    element.attrs["encoding-version"] = _VERSIONS.get(kind, _USUAL_VERSION)
    return element
