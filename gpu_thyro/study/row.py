"""One row of a table, with its cells by heading."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

_MOST_COLUMNS_IN_A_DICT = 100


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """The row's number, as a spreadsheet or an editor counts it."""
    cells: Mapping[str, str]

    @property
    def text(self) -> str:
        """All of its cells run together, in which to search quickly for a character."""
        return self.cells.text if isinstance(self.cells, _Packed) else "".join(self.cells.values())


class _Packed(Mapping[str, str]):
    """Cells as one text. A number then takes about 12 bytes, where in a dict it takes 90."""

    __slots__ = ("_places", "_starts", "text")

    def __init__(self, places: Mapping[str, int], cells: Sequence[str]) -> None:
        self._places, self.text = places, "".join(cells)
        self._starts = array("I", accumulate(map(len, cells), initial=0))

    def __getitem__(self, column: str) -> str:
        place = self._places[column]
        return self.text[self._starts[place] : self._starts[place + 1]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def row_maker(header: Sequence[str]) -> Callable[[int, Sequence[str]], Row]:
    """Return a function that makes a row from its number, and a cell for each heading.

    A dict is the quicker to read, so only a wide table's cells are packed.
    """
    if len(header) <= _MOST_COLUMNS_IN_A_DICT:
        return lambda number, cells: Row(number, dict(zip(header, cells, strict=True)))
    places = {heading: place for place, heading in enumerate(header)}
    return lambda number, cells: Row(number, _Packed(places, cells))
