"""Finding a table's header, which may stand under titles and notes."""

import operator
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from gpu_thyro.errors import InputError
from gpu_thyro.study.grid import Line, readings_of
from gpu_thyro.study.limits import MAX_COLUMNS
from gpu_thyro.study.text import as_seen

_HEADER_SEARCH_ROWS = 50
_SPACING = re.compile(r"[\s_-]+")

Score = Callable[[list[str]], int]
"""How much a line's cells look like the header that is sought."""


@dataclass(frozen=True)
class Headed:
    """A header, and the lines below it. Those can be iterated once."""

    header: list[str]
    score: int
    lines: Iterator[Line]

    @property
    def fitness(self) -> tuple[int, int]:
        return self.score, sum(map(bool, self.header))


@lru_cache(maxsize=MAX_COLUMNS)
def plain_name(name: str) -> str:
    """Return a column's name without the letter case and spacing that people vary."""
    return _SPACING.sub("_", as_seen(name).casefold())


def header_score(expected: Collection[str]) -> Score:
    """Return a score that counts the `expected` columns that a line names."""
    names = {plain_name(name) for name in expected}
    return lambda cells: len(names.intersection(map(plain_name, cells)))


def under_header(lines: Iterable[Line], score: Score) -> Headed | None:
    """Split lines at the one near the top with the highest score, and the widest among equals."""
    rest = iter(lines)
    top = list(islice(rest, _HEADER_SEARCH_ROWS))
    if not top:
        return None
    place = max(
        range(len(top)), key=lambda place: (score(top[place][1]), sum(map(bool, top[place][1])))
    )
    header = top[place][1]
    below = (line for line in chain(top[place + 1 :], rest) if not _repeats(line[1], header))
    return Headed(header, score(header), below)


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Say whether a line is the header again, as above a second batch, in any letter case."""
    return len(cells) == len(header) and all(
        map(operator.eq, map(str.casefold, cells), map(str.casefold, header))
    )


def text_under_header(path: Path, score: Score) -> Headed:
    """Read a text file with the separator that gives the best header."""
    candidates, failures = [], []
    for _, lines in readings_of(path):
        try:
            candidates.append(under_header(lines, score))
        except InputError as failure:
            # With the wrong separator, a sound file may not parse as a table at all.
            failures.append(failure)
    best = max(filter(None, candidates), key=lambda candidate: candidate.fitness, default=None)
    if failures and not (best and best.score):
        raise failures[0]
    if best is None:
        raise empty_table(path)
    return best


def empty_table(path: Path) -> InputError:
    return InputError(f"{path}: the table is empty.")
