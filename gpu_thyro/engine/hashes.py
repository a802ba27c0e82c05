"""Remembering files' hashes, so that an unchanged file is not read to recognise or to verify it."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from gpu_thyro.files import is_intact, read_json, sealed, write_json
from gpu_thyro.hashing import CONTENT, FileHashes

TICK_SECONDS = 0.011
"""Files are dated by a clock that moves in ticks, which are at most this long."""

_END_BYTES = 1 << 16
_SECOND_NS = 10**9
# FAT counts time in steps of two seconds, and some file servers in steps of one.
_COARSE_TICK_NS = 2 * _SECOND_NS


def stamp_of(path: Path | str) -> list[int]:
    """Numbers that differ after any write. The change time cannot be set back, as the other can."""
    status = os.stat(path)  # noqa: PTH116
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def last_change_in(stamp: list[int]) -> int:
    """The latest moment, in nanoseconds, at which a write could have left this stamp."""
    _, *times, _ = stamp
    return max(time if time % _SECOND_NS else time + _COARSE_TICK_NS for time in times)


def last_change_ns(path: Path) -> int:
    return last_change_in(stamp_of(path))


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

    def recall(self, path: Path, *, reread: bool = False, threads: int = 1) -> dict[str, str]:
        """The hashes that are known for the file's content, by algorithm.

        With `reread`, a touched or moved file gets its content hash anew, and keeps its checksums
        if that is unchanged. A file never seen is left alone: its first pass hashes it on the way.
        """
        try:
            entry = read_json(self._entry(path))
        except FileNotFoundError:
            return {}
        # One wrong digit would condemn a sound file, or put a false hash into `run.json`.
        if not is_intact(entry):
            return {}
        remembered, stamp = entry["hashes"], stamp_of(path)
        if entry["stamp"] == stamp:
            return remembered
        if not reread:
            return {}
        content = FileHashes(path, threads=threads).get()
        hashes = remembered if remembered[CONTENT] == content else {CONTENT: content}
        self.remember(path, stamp, hashes)
        return hashes

    def remember(self, path: Path, stamp: list[int], hashes: dict[str, str]) -> None:
        write_json(self._entry(path), sealed({"stamp": stamp, "hashes": hashes}))

    def _entry(self, path: Path) -> Path:
        return self.folder / f"{glimpse_of(path)}.json"
