"""Stored results, keyed by what they were made from, so that a second run resumes."""

import json
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from gpu_thyro.files import atomic_path

_NOTES = "__notes__"
_KEPT_IN_MEMORY_BYTES, _TINY_BYTES = 1 << 20, 1 << 12
# Writing tables reads an array once or twice, in flat memory. Only fits come back for more.
_READS_BEFORE_KEEPING = 3


class Stored(Mapping[str, np.ndarray]):
    """One result's arrays, read when asked for. It travels to a worker as its path alone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._small: dict[str, np.ndarray] = {}
        self._reads = Counter[str]()
        with np.load(path) as archive:
            self._names = [name for name in archive if name != _NOTES]
            self.notes: dict[str, Any] = json.loads(str(archive[_NOTES]))

    @property
    def key(self) -> str:
        return self.path.stem

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self._small:
            return self._small[name]
        with np.load(self.path) as archive:
            # Opening costs more than reading a few tiny arrays, which are asked for together.
            tiny = (
                own
                for own in self._names
                if archive.zip.getinfo(f"{own}.npy").file_size < _TINY_BYTES
            )
            self._small |= {own: archive[own] for own in tiny if own not in self._small}
            array = self._small[name] if name in self._small else archive[name]
        self._reads[name] += 1
        if array.nbytes <= _KEPT_IN_MEMORY_BYTES and self._reads[name] >= _READS_BEFORE_KEEPING:
            self._small[name] = array
        return array

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened, (self.path, self.path.stat().st_mtime_ns)


@lru_cache(maxsize=4096)
def _opened(path: Path, _written: int) -> Stored:
    """Every fold asks a worker for nearly the same extracts."""
    return Stored(path)


@dataclass(frozen=True)
class ResultStore:
    folder: Path

    def load(self, key: str) -> Stored | None:
        try:
            return Stored(self.path(key))
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return None

    def save(self, key: str, arrays: Mapping[str, np.ndarray], **notes: Any) -> Stored:
        with atomic_path(self.path(key)) as partial:
            np.savez(partial, allow_pickle=False, **arrays, **{_NOTES: np.array(json.dumps(notes))})
        return Stored(self.path(key))

    def keep_only(self, keys: Collection[str]) -> None:
        """A patient who has left the cohort should not linger in its stored results."""
        for path in self.folder.glob("*.npz"):
            if path.stem not in keys:
                path.unlink()

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.npz"
