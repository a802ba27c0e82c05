"""Results on disk, keyed by what they were made from, so that a second run resumes."""

import json
import os
import struct
import weakref
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from gpu_thyro.files import arrays_digest, atomic_path, digest_of, is_sound_archive
from gpu_thyro.learn.dataset import Rows

_NOTES = "__notes__"
# A member's header in a zip file ends with the lengths of the two fields that precede its data.
_LOCAL_HEADER = struct.Struct("<26xHH")
_KEPT_IN_MEMORY_BYTES, _TINY_BYTES = 1 << 20, 1 << 12
# Writing tables reads an array once or twice, in flat memory. Only fits come back for more.
_READS_BEFORE_KEEPING = 3
_MOST_KEPT_BYTES = 256 << 20
"""What one process keeps of all results together, so that memory cannot grow with the cohort."""


class Cached(Mapping[str, np.ndarray]):
    """One result's arrays, read when asked for. It travels to a worker as its path alone."""

    _kept_bytes = 0

    def __init__(self, path: Path, members: Iterable[zipfile.ZipInfo] | None = None) -> None:
        """`members` is the archive's directory, where the caller has it already."""
        if members is None:
            with zipfile.ZipFile(path) as archive:
                members = archive.infolist()
        self.path = path
        self._offsets = {each.filename.removesuffix(".npy"): each.header_offset for each in members}
        self._small: dict[str, np.ndarray] = {}
        self._reads = Counter[str]()
        self.notes: dict[str, Any] = json.loads(str(self._read(self._offsets.pop(_NOTES))))

    @property
    def key(self) -> str:
        return self.path.stem

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self._small:
            return self._small[name]
        array = self._read(self._offsets[name])
        self._reads[name] += 1
        if array.nbytes < _TINY_BYTES:
            self._small[name] = array
        elif array.nbytes <= _KEPT_IN_MEMORY_BYTES and self._reads[name] >= _READS_BEFORE_KEEPING:
            self._keep(name, array)
        return array

    def _read(self, offset: int) -> np.ndarray:
        """Members are not compressed, so an array is read in place. `zipfile` would copy it twice.

        Its CRC is not checked: either this command wrote the file, or `Cache.load` checked it.
        """
        with self.path.open("rb") as file:
            file.seek(offset)
            name_bytes, extra_bytes = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
            file.seek(name_bytes + extra_bytes, os.SEEK_CUR)
            return np.load(file)

    def _keep(self, name: str, array: np.ndarray) -> None:
        if Cached._kept_bytes + array.nbytes <= _MOST_KEPT_BYTES:
            self._small[name] = array
            Cached._count_kept(array.nbytes)
            weakref.finalize(self, Cached._count_kept, -array.nbytes)

    @classmethod
    def _count_kept(cls, size: int) -> None:
        cls._kept_bytes += size

    def __contains__(self, name: object) -> bool:
        return name in self._offsets

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened, (self.path, self.path.stat().st_mtime_ns)


@lru_cache(maxsize=4096)
def _opened(path: Path, _written: int) -> Cached:
    """A worker keeps results open, because every fold asks it for nearly the same extracts."""
    return Cached(path)


@dataclass(frozen=True)
class Cache:
    folder: Path

    def load(self, key: str) -> Cached | None:
        """The result, or None if it is absent or damaged anywhere, and so has to be computed."""
        try:
            return Cached(self.path(key)) if is_sound_archive(self.path(key)) else None
        except (FileNotFoundError, EOFError, KeyError, ValueError):
            return None

    def save(self, key: str, arrays: Mapping[str, np.ndarray], **notes: Any) -> Cached:
        """The file is what `np.savez` writes, but that would hold every array at once."""
        members = chain(arrays.items(), [(_NOTES, np.array(json.dumps(notes)))])
        with atomic_path(self.path(key)) as partial, zipfile.ZipFile(partial, "w") as archive:
            for name, array in members:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        return Cached(self.path(key), archive.infolist())

    def keep_only(self, keys: Collection[str]) -> None:
        """A patient who has left the cohort should not linger in its cache."""
        for path in self.folder.glob("*.npz"):
            if path.stem not in keys:
                path.unlink()

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.npz"


@dataclass(frozen=True, eq=False)
class _CachedTable(Mapping[str, np.ndarray]):
    """The columns of a whole table, which a worker is sent as a path and reads only once."""

    path: Path

    def __getitem__(self, name: str) -> np.ndarray:
        return _columns(self.path)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_columns(self.path))

    def __len__(self) -> int:
        return len(_columns(self.path))


# The file is named for its content, so a path never goes stale.
@lru_cache(maxsize=8)
def _columns(path: Path) -> dict[str, np.ndarray]:
    return dict(Cached(path))


def _by_row(array: np.ndarray) -> list[Any]:
    """A value for each row. Floats are hashed as bytes, since turning them into text is slow."""
    if array.dtype.kind != "f" or array.ndim == 1:
        return array.tolist()
    return [xxh3_128_hexdigest(row.tobytes()) for row in array]


def cache_rows(cache: Cache, rows: Rows) -> tuple[Rows, list[str], str]:
    """The same rows backed by the cache, a key for each of them, and the key of the whole table.

    A row's key stands for its values alone, so a fit that never saw a changed row is kept.
    """
    columns, common = {name: rows[name] for name in rows.columns}, arrays_digest(rows.common)
    shared = digest_of(common, [(name, array.shape[1:]) for name, array in columns.items()])
    keys = [
        xxh3_128_hexdigest(repr((shared, values)).encode())
        for values in zip(*map(_by_row, columns.values()), strict=True)
    ]
    key = digest_of("columns", keys)
    cached = cache.load(key) or cache.save(key, columns)
    return Rows(_CachedTable(cached.path), rows.common, np.arange(len(keys))), keys, key
