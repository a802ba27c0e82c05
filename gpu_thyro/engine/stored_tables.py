"""DataFrames as plain arrays for the cache. Reading them back runs no code, as a pickle could."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_LAYOUT = "layout"


def stored_tables(tables: Mapping[str, pd.DataFrame]) -> dict[str, np.ndarray] | None:
    """The arrays from which `tables_from` makes the same tables; or None if it would not."""
    arrays, layout = dict[str, np.ndarray](), {}
    for name, table in tables.items():
        places_of_type, blocks = defaultdict(list), []
        for place, kind in enumerate(table.dtypes):
            places_of_type[kind].append(place)
        for kind, places in places_of_type.items():
            block, member = table.iloc[:, places], str(len(arrays))
            is_numeric = isinstance(kind, np.dtype) and kind.kind in "biuf"
            cells = block.to_numpy(kind if is_numeric else object)
            arrays[member] = cells if is_numeric else _as_json(cells.T.tolist())
            blocks.append([member, str(kind), places, is_numeric])
        index = None if table.index.equals(pd.RangeIndex(len(table))) else table.index.tolist()
        layout[name] = {"columns": table.columns.tolist(), "index": index, "blocks": blocks}
    arrays[_LAYOUT] = _as_json(layout)
    is_faithful = all(table.equals(tables[name]) for name, table in tables_from(arrays).items())
    return arrays if is_faithful else None


def tables_from(arrays: Mapping[str, np.ndarray]) -> dict[str, pd.DataFrame]:
    tables = {}
    for name, layout in _from_json(arrays[_LAYOUT]).items():
        blocks = [
            pd.DataFrame(arrays[member], columns=places)
            if is_numeric
            else pd.DataFrame(
                dict(zip(places, _from_json(arrays[member]), strict=True)), dtype=kind
            )
            for member, kind, places, is_numeric in layout["blocks"]
        ]
        table = pd.concat(blocks, axis=1).sort_index(axis=1) if blocks else pd.DataFrame()
        table.columns = layout["columns"]
        tables[name] = table if layout["index"] is None else table.set_axis(layout["index"])
    return tables


def _as_json(content: Any) -> np.ndarray:
    def plain(cell: Any) -> Any:
        return cell.item() if isinstance(cell, np.number | np.bool_) else None

    return np.frombuffer(json.dumps(content, default=plain).encode(), np.uint8)


def _from_json(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())
