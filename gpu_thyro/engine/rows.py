"""Many samples' small records in one stored result, which is quicker than a file for each."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from gpu_thyro.engine.store import ResultStore, Stored
from gpu_thyro.files import arrays_digest, digest_of


@dataclass(frozen=True, eq=False)
class StoredRow(Mapping[str, np.ndarray]):
    """One sample's record. It travels to a worker as a path and a number."""

    path: Path
    number: int
    key: str

    def __getitem__(self, name: str) -> np.ndarray:
        array, is_by_row = _contents(self.path)[name]
        return array[self.number] if is_by_row else array

    def __iter__(self) -> Iterator[str]:
        return iter(_contents(self.path))

    def __len__(self) -> int:
        return len(_contents(self.path))


Keyed = Stored | StoredRow
"""An extract, with the key that stands for its content."""


# The file is named for its content, so a path never goes stale.
@lru_cache(maxsize=8)
def _contents(path: Path) -> dict[str, tuple[np.ndarray, bool]]:
    stored = Stored(path)
    return {name: (stored[name], name in stored.notes["by_row"]) for name in stored}


def store_rows(
    store: ResultStore, rows: Mapping[str, np.ndarray], common: Mapping[str, np.ndarray]
) -> tuple[Stored, list[StoredRow]]:
    """A row's key stands for its own values, so a fit that never saw a changed row is kept."""
    shared = arrays_digest(common)
    keys = [
        hashlib.sha256(repr((shared, list(rows), values)).encode()).hexdigest()[:32]
        for values in zip(*(array.tolist() for array in rows.values()), strict=True)
    ]
    key = digest_of(keys)
    stored = store.load(key) or store.save(key, {**rows, **common}, by_row=list(rows))
    return stored, [StoredRow(stored.path, number, own) for number, own in enumerate(keys)]
