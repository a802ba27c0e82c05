"""What every reader gives: a `Well` for each well, or for each cell of a matrix."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from gpu_thyro.mirna.settings import MOST_CYCLES
from gpu_thyro.study.numbers import small_number
from gpu_thyro.study.table import is_missing

MEASURED, NOT_DETECTED, NOT_RUN = "measured", "not detected", "not run"
BLANK = "blank"
"""The state of a matrix's empty cell, until it is settled as `NOT_DETECTED` or `NOT_RUN`."""
UNREADABLE = "unreadable"
FAILED = "failed"
"""The state of a well that the instrument rejected, which says nothing of the sample."""
INCONCLUSIVE = "inconclusive"
"""The verdict on a doubtful curve, whose Ct the instrument's own software still uses."""
LAST_CYCLE = "last cycle"
"""The verdict on a Ct equal to the number of cycles, which is a run file's way to give none."""
STATES = (MEASURED, NOT_DETECTED, NOT_RUN, BLANK, UNREADABLE, FAILED)

SAMPLE, NTC, CONTROL, OMITTED, EMPTY = "sample", "ntc", "control", "omitted", "empty"
CALIBRATOR, OUTSIDER, UNUSED = "calibrator", "not in the cohort", "target not used"
ROLES = (SAMPLE, NTC, CONTROL, OMITTED, EMPTY, CALIBRATOR, OUTSIDER, UNUSED)

_NOT_DETECTED = re.compile(
    r"undet\w*\.?|not? ?(detected|amplifi\w+|amp|c[tqp])|n[./]?d\.?|neg(ative)?"
    r"|inf|>=? ?\d+([.,]0+)?"
)
# CFX is a .NET program, and writes NaN and N/A in the language of the computer.
_NO_VALUE = re.compile(
    r"nan \(.+\)|n\. ?def\.?|neun|non numérique|non un numero reale|n/v|k\. ?a\.|epäluku|¤¤¤"
    r"|není číslo|nie je číslo|nie jest liczbą|nem szám|не число|\u043d/[\u043e\u0434]"
    r"|非数字|非數值|不是一個數字"
)
_FEWEST_CYCLES = 25
_NOT_RUN = re.compile(r"not (run|done|tested|measured)|n\.?[rt]\.?")
_NTC = re.compile(
    r"(ntc|h2o|water|blank|no[ _-]template|neg(ative)?[ _.]*(ctrl|control))(?![a-z]).*"
)
_CONTROL = re.compile(
    r"(std|standard|pos|positive|nrt|nac|ntp|opt|non?[ _-](rt|reverse))(?![a-z]).*"
)


class Well(NamedTuple):
    plate: str
    row: int
    """The line number in the file or, for RDML, the reaction's position."""
    well: str
    sample: str
    target: str
    written: str
    role: str = SAMPLE
    verdict: str = ""
    """What the instrument or the operator made of the well. It prevails over `written`."""
    dye: str = ""
    title: str = ""
    """The title of the well's block, which is its target if nothing else names one."""


@dataclass(frozen=True)
class Run:
    """One file's wells, and what the file says about how they were measured."""

    wells: list[Well]
    method: str = ""
    """The method: `Ct`, `Crt` for the relative-threshold algorithm, or empty if not stated."""
    instrument: str = ""
    software: str = ""
    thresholds: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    """What the user should be told of parts of the file that are not used."""
    is_matrix: bool = False
    """Whether the wells are a matrix's cells, which all have a target, and no position or dye."""


@lru_cache(maxsize=1 << 16)
def read_cell(written: str) -> tuple[float, str]:
    """Return a cell's number, or NaN if it has none, and its state, such as `MEASURED`."""
    text = written.casefold()
    if (value := small_number(text)) is not None:
        if 0 < value <= MOST_CYCLES:
            return value, MEASURED
        is_code = value in (0, -1) or (value >= 99 and set(f"{value:.0f}") in ({"9"}, {"1", "0"}))
        return value, NOT_DETECTED if is_code and value.is_integer() else UNREADABLE
    if is_missing(text) or not text.strip("-\u2013\u2014") or _NO_VALUE.fullmatch(text):
        return math.nan, BLANK
    if _NOT_DETECTED.fullmatch(text):
        return math.nan, NOT_DETECTED
    return math.nan, NOT_RUN if _NOT_RUN.fullmatch(text) else UNREADABLE


def last_cycle_verdict(written: str, cycles: str) -> str:
    """Return `LAST_CYCLE` if a Ct equals the run's number of cycles, and otherwise ""."""
    ct = small_number(written)
    return LAST_CYCLE if ct and ct >= _FEWEST_CYCLES and ct == small_number(cycles) else ""


def role_of_task(task: str) -> str:
    text = task.casefold()
    return NTC if _NTC.fullmatch(text) else CONTROL if _CONTROL.fullmatch(text) else SAMPLE


def plain_well(well: str) -> str:
    return re.sub(r"^([A-Z]+)0+(?=\d)", r"\1", well.upper())


def matrix_wells(
    plates: Sequence[str],
    rows: Sequence[int],
    samples: Sequence[str],
    targets: Sequence[str],
    cells: Iterable[str],
) -> list[Well]:
    """Return a well for each cell of a matrix. The first four arguments have an item for each."""
    defaults = map(repeat, Well._field_defaults.values())
    fields = zip(plates, rows, repeat(""), samples, targets, cells, *defaults)
    # This is `Well._make` without a call into Python for each of perhaps a million cells.
    return list(map(tuple.__new__, repeat(Well), fields))
