"""A text file or workbook as lines of cells, before anything is known of its layout."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from gpu_thyro.errors import InputError
from gpu_thyro.study.limits import MAX_COLUMNS, check_size
from gpu_thyro.study.text import cell_cleaner, decode, read_bytes
from gpu_thyro.study.workbook import Workbook, is_workbook
from gpu_thyro.study.workbook.worksheet import Line

__all__ = ["Line", "cells_under", "is_workbook", "readings_of"]

_SEPARATORS = ",;\t|"
# This marks the end of the text, to reveal a quote that is never closed and swallows it.
_END = "\uffff"
# A table pasted from a chat or a wiki comes with Markdown's fences, and a rule under its header.
_MARKDOWN = re.compile(r"(```|~~~)[`~]* ?\w*|\|? ?:?-{3}[-:| ]*")


def readings_of(path: Path) -> Iterator[tuple[str, Iterator[Line]]]:
    """Yield the non-empty lines of each visible worksheet, or of the text under each separator."""
    if not is_workbook(path):
        return _text_readings(path)
    workbook = Workbook(path)
    return ((name, workbook.worksheet(name).lines) for name in workbook.visible)


def cells_under(path: Path, columns: list[str], line: Line) -> list[str]:
    """Return a line's cells, padded or trimmed to one for each column."""
    number, cells = line
    check_size(path, rows=number, columns=len(columns))
    if cells[-1].endswith(_END):
        raise InputError(f"{path}, row {number}: a quote is opened and never closed.")
    if any(cells[len(columns) :]):
        raise InputError(
            f"{path}, row {number}: {len(cells)} cells under {len(columns)} column names. "
            "Put quotes around a cell that holds the separator."
        )
    return cells[: len(columns)] + [""] * (len(columns) - len(cells))


def _text_readings(path: Path) -> Iterator[tuple[str, Iterator[Line]]]:
    whole = decode(path, _within_limits(path, read_bytes(path)))
    # io.StringIO would take four bytes a character, for each separator.
    content, clean = whole.encode() + f"\n{_END}".encode(), cell_cleaner(whole)

    def lines(separator: str) -> Iterator[Line]:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
        rows = csv.reader(text, delimiter=separator, skipinitialspace=True)
        try:
            for number, row in enumerate(rows, start=1):
                cells = list(map(clean, row))
                may_be_markdown = len(cells) == 1 or separator == "|"
                is_markdown = may_be_markdown and _MARKDOWN.fullmatch("|".join(cells))
                if any(cells) and cells != [_END] and not is_markdown:
                    yield number, cells
        except csv.Error as error:
            raise InputError(f"{path}, line {rows.line_num}: not a table ({error}).") from None

    return ((separator, lines(separator)) for separator in _SEPARATORS)


def _within_limits(path: Path, content: bytes) -> bytes:
    """Return a text's bytes, unless their line ends and separators show it to be too large."""

    def separators(start: int, end: int) -> int:
        return max(content.count(separator, start, end) for separator in _SEPARATORS.encode())

    rows, line_end = max((content.count(end), end) for end in (b"\n", b"\r"))
    check_size(path, cells=separators(0, len(content)) + rows, rows=rows)
    start = 0
    while start < len(content):
        end = content.find(line_end, start) + 1 or len(content)
        if end - start >= MAX_COLUMNS:
            check_size(path, columns=separators(start, end) + 1)
        start = end
    return content
