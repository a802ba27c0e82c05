"""What the nuclei of one file add up to in each of its fields."""

import numpy as np

from gpu_thyro.cytology.nuclei.features import features_of
from gpu_thyro.cytology.nuclei.groups import LEAST_FOLLICULAR_GROUP, Layout, measure_groups
from gpu_thyro.cytology.nuclei.parts import Parts
from gpu_thyro.cytology.nuclei.table import Columns, radii_of
from gpu_thyro.learn.dataset import Arrays

PLACES = ("left", "top", "width", "height", "surround_px", "measured_px")
"""The columns of an extract's `places`, which has a row for each field."""
CENSUS = ("nuclei", "groups", "follicular_groups")
"""The columns of its `census`."""

# Fewer nuclei than this say nothing of an image's magnification.
_LEAST_FOR_DIAMETER = 5


def fields_of(extract: Arrays) -> Columns:
    """Each field's place and census, by name."""
    return dict(zip(PLACES + CENSUS, [*extract["places"].T, *extract["census"].T], strict=True))


def census_of(
    nuclei: Columns, field_count: int, layout: Layout | None = None
) -> dict[str, np.ndarray]:
    """Return the part of an extract that depends on which objects count as nuclei.

    Groups are found over the whole file, so a seam between fields divides none. `layout` is that
    of `nuclei`, if it is known already.
    """
    layout = layout or Layout.of(nuclei)
    groups = measure_groups(nuclei, layout)
    fields, of_groups = (Parts(rows["Field"].astype(int), field_count) for rows in (nuclei, groups))
    follicular = of_groups.sums(1.0 * (layout.group_sizes >= LEAST_FOLLICULAR_GROUP))
    diameters = 2 * radii_of(nuclei)[nuclei["IsCut"] == 0]
    is_enough = len(diameters) >= _LEAST_FOR_DIAMETER
    return {
        "features": features_of(nuclei, layout, groups, fields, of_groups),
        "census": np.column_stack([fields.sizes, of_groups.sizes, follicular]).astype(np.int64),
        "diameter_px": np.array(np.median(diameters) if is_enough else np.nan),
    }
