"""The header of a table of wells: which columns hold Cts, and which columns describe each Ct."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import pairwise

from gpu_thyro.mirna.assays import is_assay_name
from gpu_thyro.study.table import plain_name

SAMPLE_HEADINGS = ("sample_name", "sample", "sampleinfo.sampleid", "sample_id", "sampleid", "name")
TARGET_HEADINGS = (
    *("target_name", "target", "detector", "detector_name", "assay.assay_id", "assay_name"),
    *("assay", "mirna", "mir", "mirna_name", "gene", "gene_name"),
)
WELL_HEADINGS = ("well_position", "pos", "position", "throughhole.address", "well")

# The 7500's software spells Ct with a Cyrillic letter. `Ct Mean` and `Delta Ct` must not match.
# Agilent's adds the signal that was used, as in `Ct (dRn)`.
_VALUE = re.compile(
    r"(?P<kind>(raw[ _]|throughhole\.)?(c[t\u0442qp]|crt|c\(t\))([ _.-]*values?)?)"
    r"( ?\([d\u2206\u0394]?rn?\)|[ _.(#-]*(rep(licate)?)?[ _.]?\d\)?|[ _.-][a-d])?",
    re.IGNORECASE,
)
_MEAN = re.compile(r"c[t\u0442qp][ _.]mean|mean[ _.]c[t\u0442qp]", re.IGNORECASE)
_VALUE_OR_MEAN = re.compile(f"{_VALUE.pattern}|{_MEAN.pattern}", re.IGNORECASE)


@lru_cache(maxsize=1 << 12)
def _key(heading: str) -> str:
    """Return what `Amp Status`, `Amp. Status` and `AmpStatus` have in common.

    The `.1` that a data frame adds to a repeated heading goes too.
    """
    return re.sub(r"\.\d+$|[_.?:]", "", plain_name(heading))


@dataclass(frozen=True)
class Header:
    cells: list[str]
    values: list[int]
    """The indices of the columns of Cts."""
    place: dict[str, int]
    """The index of the first column of each heading, by the heading's key."""
    above: Sequence[str] = ()
    """The cells of the line above, which may name the assay of each column of Cts."""
    assay: str = ""
    """The assay that is named above the one column of Cts, in one of the `parts`."""
    meanings: dict[tuple[object, ...], tuple[str, str]] = field(default_factory=dict, init=False)
    """The role and the verdict that each combination of remarks has been found to mean."""
    _found: dict[tuple[str, ...], list[int]] = field(default_factory=dict, init=False)

    def cell(self, cells: list[str], *headings: str) -> str:
        """Return the cell under the first of `headings` that the table has, or ""."""
        places = self._places(headings)
        return cells[places[0]] if places and places[0] < len(cells) else ""

    def has(self, *headings: str) -> bool:
        return bool(self._places(headings))

    def under(self, cells: list[str], *headings: str) -> list[str]:
        """Return the cells under all of `headings` that the table has."""
        return [cells[place] if place < len(cells) else "" for place in self._places(headings)]

    def _places(self, headings: tuple[str, ...]) -> list[int]:
        # Every row asks for the same few.
        if (places := self._found.get(headings)) is None:
            keys = map(_key, headings)
            places = self._found[headings] = [self.place[key] for key in keys if key in self.place]
        return places

    @property
    def holds_means(self) -> bool:
        return bool(_MEAN.fullmatch(self.cells[self.values[0]]))

    @cached_property
    def parts(self) -> list["Header"]:
        """A header for each column of Cts. Tables side by side keep their samples and assays."""
        if len(self.values) == 1:
            return [self]
        keys = list(map(_key, self.cells))
        counts = Counter(filter(None, keys))
        # Each table starts with the first of the headings that recur.
        opening = next((key for key, count in counts.items() if count > 1), None)
        starts = [place for place, key in enumerate(keys) if key == opening] or [0]
        places = [
            self.place | {keys[place]: place for place in range(start, end)}
            for start, end in pairwise([*starts, len(keys)])
        ]
        # A name stands for the columns up to the next, as a merged cell does.
        over = list(self.above)
        for place in range(1, len(over)):
            over[place] = over[place] or over[place - 1]
        is_named = len(set(filter(is_assay_name, over))) > 1
        return [
            replace(
                self,
                values=[value],
                place=places[max(bisect_right(starts, value) - 1, 0)],
                assay=over[min(value, len(over) - 1)] if is_named else "",
            )
            for value in self.values
        ]


def as_header(cells: list[str], samples: Sequence[str], above: Sequence[str] = ()) -> Header | None:
    """Return a line as a header, if it has a column of Cts and one that says whose they are."""
    if not any(map(_VALUE_OR_MEAN.fullmatch, cells)):
        return None
    kinds = {
        place: _key(found["kind"])
        for place, cell in enumerate(cells)
        if (found := _VALUE.fullmatch(cell))
    }
    # Numbered columns are replicates. Ct beside Crt is one well read two ways.
    kept = min(kinds.values(), key=lambda kind: kind == "crt", default="")
    values = [place for place, kind in kinds.items() if kind == kept]
    means = [place for place, cell in enumerate(cells) if _MEAN.fullmatch(cell)]
    place = {_key(cell): place for place, cell in reversed(list(enumerate(cells)))}
    header = Header(cells, values or means, place, above)
    # `Ct Mean` is used only in a table of replicates' means, which has no wells and no Cts.
    if not values and header.has(*WELL_HEADINGS):
        return None
    if header.has("no.") and header.has("name") and header.has("type", "color", "colour"):
        # A Rotor-Gene has numbered tubes for wells.
        header = replace(header, place={"well": place["no"]} | place)
    return header if header.has(*WELL_HEADINGS, *samples, *TARGET_HEADINGS) else None
