"""Remembering files' hashes, so that an unchanged cube is not read just to be recognised."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from gpu_thyro.files import FileDigest, write_json

_END_BYTES = 1 << 16


def stamp_of(path: Path) -> list[int]:
    """Differs after any write. The change time, unlike the other, cannot be set back."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def glimpse_of(path: Path) -> str:
    """A hash of a file's size and both ends. Equal files share one; unequal ones rarely do."""
    with path.open("rb") as file:
        head = file.read(_END_BYTES)
        size = file.seek(0, 2)
        file.seek(max(size - _END_BYTES, 0))
        return hashlib.sha256(head + file.read() + str(size).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class HashMemory:
    folder: Path

    def recall(self, path: Path, *, reread: bool) -> str | None:
        """The file's SHA-1 if it is known. With `reread`, a touched or moved file is hashed anew.

        A file never seen is left alone: its first pass hashes it along the way.
        """
        try:
            entry = json.loads(self._entry(path).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        stamp = stamp_of(path)
        if entry["stamp"] == stamp:
            return entry["sha1"]
        if not reread:
            return None
        sha1 = FileDigest(path).hexdigest()
        self.remember(path, stamp, sha1)
        return sha1

    def remember(self, path: Path, stamp: list[int], sha1: str) -> None:
        write_json(self._entry(path), {"stamp": stamp, "sha1": sha1})

    def _entry(self, path: Path) -> Path:
        return self.folder / f"{glimpse_of(path)}.json"
