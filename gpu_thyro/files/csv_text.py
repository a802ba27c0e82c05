"""A table as the text of a CSV file, in which no cell is a formula to a spreadsheet.

The text is what `DataFrame.to_csv` gives, which is several times slower: it formats every cell by
itself, where results repeat the same few words and numbers.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

# A lone sign or a plain number is harmless, and is a common way to write a label.
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]*$)")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_CELLS_AT_ONCE = 1 << 18


def csv_text(table: pd.DataFrame) -> Iterator[str]:
    """The heading, and then the rows in parts, so that memory stays flat. It has no index."""
    yield _lines([[_cell(heading) for heading in table.columns]])
    places_of_type = defaultdict(list)
    for place, kind in enumerate(table.dtypes):
        places_of_type[kind].append(place)
    rows_at_once = max(_CELLS_AT_ONCE // max(table.shape[1], 1), 1)
    for first in range(0, len(table), rows_at_once):
        part = table.iloc[first : first + rows_at_once]
        texts = np.empty(part.shape, object)
        for kind, places in places_of_type.items():
            texts[:, places] = _texts(part.iloc[:, places], kind).reshape(len(part), -1)
        yield _lines(texts.tolist())


def _lines(rows: list[list[str]]) -> str:
    # A row of one empty cell is quoted, or it would be a blank line.
    return "".join(['""\n' if row == [""] else ",".join(row) + "\n" for row in rows])


def _texts(block: pd.DataFrame, kind: object) -> np.ndarray:
    """The cells of columns that have one type, row after row."""
    if isinstance(kind, np.dtype) and kind.kind in "biuf":
        # Each distinct number is formatted once. Comparing bits keeps 0.0 apart from -0.0.
        codes, bits = pd.factorize(block.to_numpy().ravel().view(f"u{kind.itemsize}"))
        numbers = bits.view(kind)
        is_narrow = kind.kind == "f" and kind.itemsize < 8
        # As a Python float, a 32-bit 0.1 would be written 0.10000000149011612.
        texts = np.array(_each(str, numbers.astype(str) if is_narrow else numbers), object)
        texts[np.isnan(numbers)] = ""
        return texts[codes]
    if not isinstance(kind, pd.StringDtype):
        is_date = pd.api.types.is_datetime64_any_dtype(kind)
        cells = (block.astype(str) if is_date else block).to_numpy(object).ravel()
        return np.where(pd.isna(cells), "", np.array(_each(_cell, cells), object))
    # `pd.factorize` would take texts that differ only after a NUL character for the same.
    words = block.to_numpy(object).ravel().tolist()
    text_of = {word: _cell(word) if isinstance(word, str) else "" for word in set(words)}
    return np.fromiter(map(text_of.__getitem__, words), object, len(words))


def _each(as_text: Callable[[object], str], values: np.ndarray) -> list[str]:
    return list(map(as_text, values.tolist()))


def _cell(value: object) -> str:
    text = f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
