"""Replicates in a matrix's further columns, under a heading that is merged or is written once."""

import re
from collections.abc import Callable
from statistics import median

from gpu_thyro.errors import listing
from gpu_thyro.mirna.wells import MEASURED, read_cell
from gpu_thyro.study.grid import Line

# Differences, deviations, and the Cts of another assay or sample lie further from the first column.
_REPLICATE_CYCLES = 0.5
_MADE_UP_HEADING = re.compile(r"(?P<repeated>.*)\.\d|Unnamed: \d+", re.DOTALL)


def with_replicates_named(
    name: str, header: list[str], rows: list[Line], is_used: Callable[[str], bool], notes: list[str]
) -> list[str]:
    """Give a column the heading on its left, if it has none of its own and has much the same Cts.

    A data frame turns a repeated `miR-21` into `miR-21.1`, which is no heading of its own either.
    What became of such columns is added to `notes`, under the file's `name`.
    """
    named, first, joined, unread = list(header), 0, list[str](), list[str]()
    for place, heading in enumerate(header[1:], start=1):
        made_up = _MADE_UP_HEADING.fullmatch(heading)
        if heading and not (made_up and made_up["repeated"] in (None, header[first])):
            first = place
        elif is_used(header[first]) and (gaps := _gaps(rows, first, place)):
            if median(gaps) <= _REPLICATE_CYCLES:
                named[place] = header[first]
                joined.append(repr(header[first]))
            elif not heading:
                unread.append(repr(header[first]))
    if joined:
        notes.append(
            f"{name}: the unnamed columns after {listing(dict.fromkeys(joined))} are read as "
            "replicates."
        )
    if unread:
        notes.append(
            f"{name}: the unnamed columns after {listing(dict.fromkeys(unread))} are not read. "
            "If they hold Cts, give them headings."
        )
    return named


def _gaps(rows: list[Line], one: int, other: int) -> list[float]:
    """Return the differences between two columns, in the rows where both have a Ct."""
    pairs = ((read_cell(cells[one]), read_cell(cells[other])) for _, cells in rows)
    return [abs(left[0] - right[0]) for left, right in pairs if left[1] == right[1] == MEASURED]
