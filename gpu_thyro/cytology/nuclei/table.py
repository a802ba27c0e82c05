"""The nuclei of a field or of a whole file: a row of measurements and an outline for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely

from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.cytology.particles.measurements import MEASUREMENTS
from gpu_thyro.learn.dataset import Arrays

CHROMATIN = ("Density", "Margination", "Clumping", "Granularity", "Coherence")
COLOURS = ("Red", "Green", "Blue")
COLOURS_AROUND = tuple(f"{colour}Around" for colour in COLOURS)
COLUMNS = ("Field", "X", "Y", "IsCut", *MEASUREMENTS, *CHROMATIN, *COLOURS, *COLOURS_AROUND)
"""`Field` numbers the file's fields. X and Y are the centroid, with the first pixel's centre at
(0.5, 0.5) as in ImageJ and QuPath. `IsCut` is 1 where the edge of the image cuts the nucleus. Sizes
are in pixels, and colours are optical densities."""

DECIMALS = 5
"""How many decimals the table of nuclei and the GeoJSON give."""

Columns = dict[str, np.ndarray]


def columns_of(extract: Arrays) -> Columns:
    return dict(zip(COLUMNS, extract["nuclei"], strict=True))


def rows_of(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def radii_of(columns: Columns) -> np.ndarray:
    """The radius of the disc that has each nucleus's area."""
    return np.sqrt(columns["Area"] / np.pi)


@dataclass(frozen=True)
class Nuclei:
    table: np.ndarray
    """A row for each of `COLUMNS`, and a column for each nucleus."""
    vertices: np.ndarray
    """The x and y of the outlines' corners, one outline after another. None is repeated."""
    vertex_counts: np.ndarray

    @classmethod
    def of(cls, extract: Arrays) -> Self:
        return cls(extract["nuclei"], extract["vertices"], extract["vertex_counts"])

    @classmethod
    def joined(cls, parts: Sequence["Nuclei"]) -> Self:
        return cls(
            np.hstack([np.empty((len(COLUMNS), 0)), *(part.table for part in parts)]),
            np.concatenate([np.empty((0, 2), np.float32), *(part.vertices for part in parts)]),
            np.concatenate([np.empty(0, np.int64), *(part.vertex_counts for part in parts)]),
        )

    def __len__(self) -> int:
        return len(self.vertex_counts)

    @cached_property
    def columns(self) -> Columns:
        return dict(zip(COLUMNS, self.table, strict=True))

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "nuclei": self.table,
            "vertices": self.vertices,
            "vertex_counts": self.vertex_counts,
        }

    @property
    def centroids(self) -> np.ndarray:
        return np.column_stack([self.columns["X"], self.columns["Y"]])

    @property
    def outlines(self) -> np.ndarray:
        """A polygon for each nucleus. There must be at least one."""
        owners = np.repeat(np.arange(len(self)), self.vertex_counts)
        return shapely.polygons(shapely.linearrings(self.vertices, indices=owners))

    def take(self, rows: np.ndarray | slice) -> Self:
        """The nuclei that a mask, a slice or an array of their numbers selects."""
        rows = np.arange(len(self))[rows]
        if np.array_equal(rows, np.arange(len(self))):
            return self
        counts, firsts = self.vertex_counts[rows], starts_of(self.vertex_counts)[rows]
        places = np.repeat(firsts - starts_of(counts)[:-1], counts) + np.arange(counts.sum())
        return type(self)(self.table.take(rows, axis=1), self.vertices.take(places, axis=0), counts)

    def moved(self, across: int, down: int) -> Self:
        vertices = self.vertices + np.array([across, down], np.float32)
        moved = type(self)(self.table.copy(), vertices, self.vertex_counts)
        moved.columns["X"] += across
        moved.columns["Y"] += down
        return moved

    def in_fields(self, numbers: np.ndarray | int) -> Self:
        placed = type(self)(self.table.copy(), self.vertices, self.vertex_counts)
        placed.columns["Field"][:] = numbers
        return placed
