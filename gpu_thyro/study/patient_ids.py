"""How much it means that two cohorts have an ID in common.

A record number names one person. A serial number such as 17 or P017 is given out by every study.
"""

import re
from collections.abc import Callable, Collection, Iterator

from gpu_thyro.study.labels import plain_label

IsKnown = Callable[[str], bool]
"""Whether the other cohort has an `id_key`. It is known only by its hashes."""

_RECORD_NUMBER = re.compile(r"mrn|(?<!\d)(?!19|20)\d{6}")
_PART_OF_ID = re.compile(r"[1-9][0-9]*|0(?![0-9])|[^\W0-9_]+")
_NEIGHBOURS, _RUN, _TIMES_CHANCE = 10, 5, 4
_LONGEST_INITIALS, _LONGEST_ID = 3, 64
FEW = 10
"""With fewer shared IDs than this, their data can fail to show that they are the same patients."""


def id_key(name: str) -> str:
    """Return an ID without its letter case, punctuation, or the zeros that a spreadsheet drops."""
    return " ".join(_PART_OF_ID.findall(plain_label(name))) or name


def _runs_beside(key: str, length: int) -> Iterator[list[str]]:
    """Yield the IDs that follow an ID, and those that precede it, for each of its numbers."""
    # The last number is the likeliest to be the serial one.
    for number in reversed([*re.finditer("[0-9]+", key)]) if len(key) <= _LONGEST_ID else ():
        before, value, after = key[: number.start()], int(number[0]), key[number.end() :]
        for run in (range(value + 1, value + length + 1), range(value - length, value)):
            yield [f"{before}{other}{after}" for other in run]


def chance_of_sharing(key: str, is_known: IsKnown) -> float:
    """Return the chance that a stranger's ID is in the other cohort: how many of its like are."""
    if is_record_number(key):
        return 0.0
    if len(key) <= _LONGEST_INITIALS and not re.search("[0-9]", key):
        return 1.0
    most = 0
    for run in _runs_beside(key, _NEIGHBOURS):
        if (most := max(most, sum(map(is_known, run)))) == _NEIGHBOURS:
            break
    return most / _NEIGHBOURS


def is_record_number(name: str) -> bool:
    """Say whether an ID is a hospital's record number: a long one that starts with no year."""
    return bool(_RECORD_NUMBER.search(id_key(name)))


def share_too_many(keys: Collection[str], is_known: IsKnown, unlikely: float) -> bool:
    """Say whether more IDs are shared than strangers would share: several times, or clearly, so."""
    from scipy.special import pdtrc

    expected = sum(chance_of_sharing(key, is_known) for key in keys)
    shared = sum(map(is_known, keys))
    return shared > _TIMES_CHANCE * expected or pdtrc(shared - 1, expected) < unlikely


def are_returning(keys: Collection[str], is_known: IsKnown) -> bool:
    """Say whether a few IDs are picked out of the other cohort's series, beside mostly new ones.

    Strangers who were numbered afresh would have the IDs around those too.
    """
    shared = list(filter(is_known, keys))
    return len(shared) < min(FEW, len(keys) / 2) and any(
        all(is_known(other) and other not in keys for other in run)
        for key in shared
        for run in _runs_beside(key, _RUN)
    )
