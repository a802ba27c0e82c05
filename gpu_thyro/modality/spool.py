"""Results that are too large for memory, kept on disk until the cache copies them one by one."""

import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np


class Spool(Mapping[str, np.ndarray]):
    """Named arrays that are read again each time that they are asked for."""

    def __init__(self, folder: Path | None) -> None:
        """The file in `folder` has no name, so nothing is left of it however the process ends."""
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._readers: dict[str, Callable[[], np.ndarray]] = {}

    def write(self, name: str, array: np.ndarray) -> None:
        """Only the bytes are stored, since `np.save` and `np.load` would copy them on the way."""
        file, offset, shape, dtype = self._file, self._file.seek(0, 2), array.shape, array.dtype
        file.write(np.ascontiguousarray(array).data)

        def read() -> np.ndarray:
            file.seek(offset)
            stored = np.empty(shape, dtype)
            file.readinto(stored.data)
            return stored

        self._readers[name] = read

    def borrow(self, name: str, other: Mapping[str, np.ndarray]) -> None:
        """List an array that another result holds, without reading it yet."""
        self._readers[name] = partial(other.__getitem__, name)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._readers[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)
