"""A table's values as the text of its cells."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

MOST_ROWS = 2000
_MOST_DECIMALS = 6
_LONGEST_UNBROKEN = 17
_RANGE = re.compile(r"\((?:95% CI )?[-\d.,%]+ to [-\d.,%]+\)|\bp (?:&lt;|=) [\d.]+\d")


class Cells(NamedTuple):
    headings: list[str]
    rows: list[tuple[str, ...]]
    """The first `MOST_ROWS` of them."""


def cells_of(table: pd.DataFrame) -> Cells:
    """A column with nothing in it is left out."""
    columns = [
        (str(heading), _column(values.iloc[:MOST_ROWS]))
        for heading, values in table.items()
        if (values.notna() & ~values.isin([""])).any()
    ]
    rows = zip(*(texts for _, texts in columns), strict=True)
    return Cells([heading for heading, _ in columns], list(rows))


def _column(values: pd.Series) -> list[str]:
    """Its numbers all get as many decimals as any of them needs."""
    cells = values.astype(object).tolist()
    decimals = _decimals(cell for cell in cells if isinstance(cell, float | np.floating))
    return [_text(cell, decimals) for cell in cells]


def _decimals(numbers: Iterable[Any]) -> int:
    fractions = (f"{number:.{_MOST_DECIMALS}f}".partition(".")[2] for number in numbers)
    return max((len(fraction.rstrip("0")) for fraction in fractions), default=0)


def _text(cell: Any, decimals: int) -> str:
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if pd.isna(cell):
        return ""
    if isinstance(cell, int | np.integer):
        return f"{cell:,}"
    return f"{cell:z,.{decimals}f}" if isinstance(cell, float | np.floating) else str(cell)


@lru_cache(maxsize=1 << 14, typed=True)
def unbroken(text: str) -> Markup:
    """Escape some text, and keep a line from ending inside a range, a p-value or a short phrase."""
    if len(text) <= _LONGEST_UNBROKEN and (" " in text or "-" in text):
        return Markup('<span class="whole">{}</span>').format(text)
    return Markup(_RANGE.sub(r'<span class="whole">\g<0></span>', str(escape(text))))
