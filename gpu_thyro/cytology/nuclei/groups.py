"""Which nuclei lie together, and the measurements of their groups.

Groups are made from the table of nuclei and not from pixels, because the nuclei that count depend
on the object filter, which each fold learns anew.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from gpu_thyro.cytology.nuclei.parts import Parts
from gpu_thyro.cytology.nuclei.table import Columns, radii_of, rows_of
from gpu_thyro.cytology.particles.measurements import axis_ratio

LEAST_GROUP, LEAST_FOLLICULAR_GROUP = 3, 10
"""How many nuclei make a group, and one of the groups that Bethesda's rule of adequacy counts."""

NEIGHBOUR_SPACING = 1.75
"""Two nuclei are neighbours if their centres are closer than this many of their mean diameters."""

# A nucleus in a flat sheet has six neighbours.
_NEAREST = 8
# Further apart than this, the spacing tells of the size of the field and not of the cells.
_WIDEST_SPACING = 4.0
_ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)


@dataclass(frozen=True)
class Layout:
    """How each nucleus lies among the others. Nothing here depends on the image's scale."""

    spacing: np.ndarray
    """The distance to the nearest nucleus, in their mean diameters: 1 where they just touch."""
    neighbours: np.ndarray
    group: np.ndarray
    """The number of its group, or -1 if it is in none."""
    group_sizes: np.ndarray

    @classmethod
    def of(cls, nuclei: Columns) -> Self:
        count, radii = len(nuclei["X"]), np.append(radii_of(nuclei), 0)
        centres = np.column_stack([nuclei["X"], nuclei["Y"]])
        distances, others = KDTree(centres).query(centres, range(2, _NEAREST + 2))
        spacings = distances / (radii[:-1, None] + radii[others])
        is_neighbour = spacings < NEIGHBOUR_SPACING
        links = np.nonzero(is_neighbour)[0], others[is_neighbour]
        graph = coo_array((np.ones(len(links[0]), bool), links), shape=(count, count))
        components = connected_components(graph, directed=False)[1]
        sizes = np.bincount(components)
        is_group = sizes >= LEAST_GROUP
        return cls(
            spacing=spacings.min(axis=1, initial=_WIDEST_SPACING),
            neighbours=is_neighbour.sum(axis=1),
            group=np.where(is_group, np.cumsum(is_group) - 1, -1)[components],
            group_sizes=sizes[is_group],
        )

    @property
    def company(self) -> np.ndarray:
        """How many nuclei are in each one's group, or 0 if it is in none."""
        return np.append(self.group_sizes, 0)[self.group]


def measure_groups(nuclei: Columns, layout: Layout) -> Columns:
    """Each group's 18 measurements, its centroid, and the `Field` of its first nucleus.

    Area and levels are those of its nuclei's pixels together, except that the mode and the median
    are means over its nuclei. Its shape is that of the convex hull of discs of their areas.
    """
    is_member = layout.group >= 0
    members = rows_of(nuclei, is_member)
    groups = Parts(layout.group[is_member], len(layout.group_sizes))
    area = groups.sums(members["Area"])

    def mean(values: np.ndarray) -> np.ndarray:
        return groups.sums(values * members["Area"]) / area

    measured = {name: mean(members[name]) for name in ("X", "Y", "Mean", "Mode", "Median")}
    offsets = {name: members[name] - measured[name][groups.owners] for name in ("X", "Y", "Mean")}

    # Each nucleus's central moments, moved to its group's mean.
    shift, second = offsets["Mean"], members["StdDev"] ** 2 * (1 - 1 / members["Area"])
    third = np.nan_to_num(members["Skew"]) * second**1.5
    fourth = np.nan_to_num(members["Kurt"] + 3) * second**2
    variance = mean(second + shift**2)
    with np.errstate(divide="ignore", invalid="ignore"):
        skew = mean(third + 3 * second * shift + shift**3) / variance**1.5
        kurtosis = mean(fourth + 4 * third * shift + 6 * second * shift**2 + shift**4) / variance**2

    x, y, radii = offsets["X"], offsets["Y"], radii_of(members)
    aspect = axis_ratio(mean(x * x + radii**2 / 4), mean(y * y + radii**2 / 4), mean(x * y))
    hull = _hull(groups, x, y, radii)
    return measured | {
        "Field": groups.reduced(np.minimum, members["Field"]),
        "Area": area,
        "StdDev": np.sqrt(variance * area / (area - 1)),
        "Min": groups.reduced(np.minimum, members["Min"]),
        "Max": groups.reduced(np.maximum, members["Max"]),
        "Skew": skew,
        "Kurt": kurtosis - 3,
        "IntDen": groups.sums(members["IntDen"]),
        "RawIntDen": groups.sums(members["RawIntDen"]),
        "Perim": hull["Perim"],
        "Circ": np.minimum(1, 4 * np.pi * hull["Area"] / hull["Perim"] ** 2),
        "Feret": hull["Feret"],
        "MinFeret": hull["MinFeret"],
        "AR": aspect,
        "Round": 1 / aspect,
        "Solidity": area / hull["Area"],
    }


def _hull(groups: Parts, x: np.ndarray, y: np.ndarray, radii: np.ndarray) -> Columns:
    """Measure the polygon that callipers at each of `_ANGLES` leave around each group's discs."""
    x, y, radii = x[:, None], y[:, None], radii[:, None]
    # All the angles at once would take too much memory for a slide's nuclei.
    reach = np.hstack(
        [
            groups.reduced(np.maximum, x * np.cos(angles) + y * np.sin(angles) + radii)
            for angles in np.split(_ANGLES, 6)
        ]
    )
    step, widths = _ANGLES[1], np.add(*np.split(reach, 2, axis=1))
    beside = np.roll(reach, 1, axis=1) + np.roll(reach, -1, axis=1)
    sides = (beside - 2 * np.cos(step) * reach) / np.sin(step)
    return {
        "Area": (reach * sides).sum(axis=1) / 2,
        "Perim": sides.sum(axis=1),
        "Feret": widths.max(axis=1),
        "MinFeret": widths.min(axis=1),
    }
