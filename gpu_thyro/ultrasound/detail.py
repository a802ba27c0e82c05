"""What reading the reports found out, beyond the network's own input.

Its tables are made only when they are asked for, since scoring a nodule needs none of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpu_thyro.ultrasound.acr import COLUMNS, range_of_points, scored
from gpu_thyro.ultrasound.wording import Statement


class Wording(NamedTuple):
    """One of a column's different cells, and how it was read."""

    column: str
    text: str
    nodules: int
    present: str
    absent: str
    unmapped: str
    allowed: str


@dataclass(frozen=True)
class Detail:
    samples: Sequence[str]
    statements: Sequence[Statement]
    """What each different report says."""
    reports: np.ndarray
    """For each sample, the place of its report among `statements`."""
    largest_cm: np.ndarray
    ratings_by_reader: Mapping[str, np.ndarray]
    wordings: Sequence[Wording]

    @cached_property
    def sizes_cm(self) -> pd.Series:
        return pd.Series(self.largest_cm, self.samples)

    @cached_property
    def ratings(self) -> pd.DataFrame:
        """The radiologists' ratings, as samples by readers."""
        return pd.DataFrame(self.ratings_by_reader, self.samples)

    @cached_property
    def wording(self) -> pd.DataFrame:
        return pd.DataFrame(self.wordings, columns=Wording._fields)

    @cached_property
    def tirads(self) -> pd.DataFrame:
        """Each sample's ACR TI-RADS, which is blank if nothing that scores was reported."""
        points = list(map(range_of_points, self.statements))
        size_places, sizes = pd.factorize(self.largest_cm, use_na_sentinel=False)
        cases = dict[tuple[tuple[int, int] | None, int], int]()
        places = [
            cases.setdefault((points[report], size), len(cases))
            for report, size in zip(self.reports.tolist(), size_places.tolist(), strict=True)
        ]
        table = pd.DataFrame([scored(total, sizes[size]) for total, size in cases], columns=COLUMNS)
        whole_numbers = dict.fromkeys(("tirads_points", "tirads_points_max"), "Int64")
        return table.astype(whole_numbers).take(places).set_axis(self.samples)
