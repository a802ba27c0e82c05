"""Numbers as people and instruments write them, with either decimal mark."""

import math
import re
from collections.abc import Iterable

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '\xa0\u202f]\d{3})+(\.\d*)?", re.ASCII),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '\xa0\u202f]\d{3})+(,\d*)?", re.ASCII),
}
_GROUPING = {mark: re.compile(rf"[^\d+{mark}-]") for mark in ".,"}


def to_number(text: str, decimal_mark: str) -> float | None:
    """Parse `text` with the given decimal mark. Return None if it is not a finite number."""
    text = text.replace("\N{MINUS SIGN}", "-")
    if _GROUPED[decimal_mark].fullmatch(text):
        text = _GROUPING[decimal_mark].sub("", text)
    elif decimal_mark == "," and "." in text:
        return None
    text = text.replace(decimal_mark, ".")
    return number if _PLAIN.fullmatch(text) and math.isfinite(number := float(text)) else None


def small_number(text: str) -> float | None:
    """Parse a quantity that never reaches 1,000, so that a point or a comma must be decimal."""
    return to_number(text.replace(",", "."), ".")


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return the marks that the texts prove to be decimal: `1,5` proves one, `1,234` does not."""
    proven = set()
    for text in texts:
        fitting = [mark for mark in ".," if to_number(text, mark) is not None]
        if len(fitting) == 1:
            proven.add(fitting[0])
    return proven
