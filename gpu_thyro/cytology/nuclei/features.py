"""A field's features from its nuclei: the paper's 86, nuclear quantiles, crowding and texture."""

from enum import IntEnum

import numpy as np

from gpu_thyro.cytology.features import FEATURES as PAPERS_FEATURES
from gpu_thyro.cytology.nuclei.groups import Layout
from gpu_thyro.cytology.nuclei.parts import Parts
from gpu_thyro.cytology.nuclei.table import CHROMATIN, Columns
from gpu_thyro.cytology.particles.measurements import AREAS, LENGTHS, MEASUREMENTS

_RANKED = ("Area", "Mean", "StdDev", "Skew", "Circ", "AR", "Solidity")
_LARGEST = 5
_TOUCHING_SPACING = 1.1

_SETS = {
    "paper": PAPERS_FEATURES,
    "quantiles": (
        *(f"nuclei.{name}.{at}" for name in _RANKED for at in ("p10", "p50", "p90", "largest")),
        *("nuclei.Area.max", "nuclei.Anisokaryosis"),
    ),
    "crowding": tuple(
        f"crowding.{name}"
        for name in ("Spacing", "Touching", "Neighbours", "Grouped", "Disorder", "GroupSize")
    ),
    "texture": tuple(f"texture.{name}.{of}" for name in CHROMATIN for of in ("mean", "sd")),
}
FEATURES = sum(_SETS.values(), ())
SETS = {"all": np.ones(len(FEATURES), bool)} | {
    name: np.isin(FEATURES, members) for name, members in _SETS.items()
}
"""What the inner folds choose among, as masks over `FEATURES`."""


class Likeness(IntEnum):
    """How much two images must have in common for a feature of theirs to be compared."""

    NOTHING = 0
    UNIT = 1
    """Their sizes can be given in one unit of length."""
    OPTICS = 2
    """Their pixels are of one size too, which fine detail and a jagged outline depend on."""


def _needs(feature: str) -> Likeness:
    family, name, *statistic = feature.split(".")
    is_groups_shape = family == "cluster" and name in (*LENGTHS, "Circ", "Solidity", "AR", "Round")
    if is_groups_shape or name in (*AREAS, "Feret", "MinFeret", "Count", "TotalArea", "GroupSize"):
        return Likeness.UNIT
    if family == "crowding" or name in (
        "Mean",
        "Median",
        "AR",
        "Round",
        "Density",
        "Anisokaryosis",
    ):
        # How extreme the largest nuclei are depends on how many a field can hold.
        return Likeness.UNIT if statistic == ["largest"] else Likeness.NOTHING
    return Likeness.OPTICS


def dimension_of(measurement: str) -> int:
    """The power of length in a measurement's unit."""
    return 2 if measurement in (*AREAS, "TotalArea") else 1 if measurement in LENGTHS else 0


def unit_of(*pixel_sizes_um: float) -> str:
    """The one unit of length in which a table can give the sizes from all of these files."""
    return "px" if np.isnan(pixel_sizes_um).any() else "um"


NEEDS = np.array([_needs(feature) for feature in FEATURES])
DIMENSIONS = np.array([dimension_of(feature.split(".")[1]) for feature in FEATURES])


def features_of(
    nuclei: Columns, layout: Layout, groups: Columns, fields: Parts, fields_of_groups: Parts
) -> np.ndarray:
    """Return a row of `FEATURES` for each field, in pixels, with NaN for the undefined ones.

    A nucleus that the image's edge cuts is counted, but has no true size, shape or texture.
    """
    names = MEASUREMENTS + CHROMATIN
    whole = np.column_stack([nuclei[name] for name in names])
    whole[nuclei["IsCut"] > 0] = np.nan
    clusters = np.column_stack([groups[name] for name in MEASUREMENTS])
    found = {"mid.Count": fields.sizes, "mid.TotalArea": fields.sums(nuclei["Area"])}
    for families, parts, values in (
        (("mid", "single", "texture"), fields, whole),
        (("cluster",), fields_of_groups, clusters),
    ):
        for statistic, table in (("mean", parts.means(values)), ("sd", parts.deviations(values))):
            for name, column in zip(names, table.T, strict=False):
                found |= {f"{family}.{name}.{statistic}": column for family in families}
    found |= _quantiles(dict(zip(names, whole.T, strict=True)), fields)
    found |= _crowding(layout, fields)
    return np.column_stack([found[feature] for feature in FEATURES])


def _quantiles(nuclei: Columns, fields: Parts) -> Columns:
    ranked = np.column_stack([nuclei[name] for name in _RANKED])
    is_large = fields.ranks(-nuclei["Area"]) < _LARGEST
    tables = dict(
        zip(("p10", "p50", "p90"), fields.quantiles(ranked, (0.1, 0.5, 0.9)), strict=True)
    )
    tables["largest"] = fields.means(np.where(is_large[:, None], ranked, np.nan))
    found = {
        f"nuclei.{name}.{statistic}": column
        for statistic, table in tables.items()
        for name, column in zip(_RANKED, table.T, strict=True)
    }
    return found | {
        "nuclei.Area.max": fields.reduced(np.fmax, nuclei["Area"]),
        "nuclei.Anisokaryosis": fields.deviations(np.log(nuclei["Area"])),
    }


def _crowding(layout: Layout, fields: Parts) -> Columns:
    is_grouped = layout.group >= 0
    company = np.where(is_grouped, layout.company, np.nan)
    each = layout.spacing, layout.spacing < _TOUCHING_SPACING, layout.neighbours, is_grouped
    spacing, touching, neighbours, grouped, log_company = fields.means(
        np.column_stack([*each, np.log(company)])
    ).T
    return {
        "crowding.Spacing": spacing,
        "crowding.Touching": touching,
        "crowding.Neighbours": neighbours,
        "crowding.Grouped": grouped,
        "crowding.Disorder": fields.deviations(np.where(is_grouped, layout.spacing, np.nan)),
        "crowding.GroupSize": np.exp(log_company),
    }
