"""A file's hashes, taken from the bytes that its reader has in hand.

A file is identified by its content hash: XXH3-128 over the XXH3-128 digests of its 1 MiB blocks.
Blocks can be hashed in any order and on any thread, ten times as fast as by SHA-1. A checksum that
a header declares, such as imzML's SHA-1, has to run through the file in order.
"""

import hashlib
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from xxhash import xxh3_128

CONTENT = "xxh3"
"""The name of the content hash, beside those of `hashlib`'s algorithms."""

BLOCK_BYTES = 1 << 20
_LEAST_BLOCKS_PER_THREAD = 16
# Each read has to win the GIL back, and more blocks than this would not stay in the cache.
_BLOCKS_PER_READ = 4
# A checksum that stays this close behind the reader still finds the bytes in the page cache.
_MOST_LAG_BYTES, _LEAST_STEP_BYTES = 1 << 30, 1 << 24
# Up to this many readers take turns at a checksum, with the bytes that they have in hand. More
# would queue for it, so then it gets a thread of its own, which has to read the file again.
_MOST_THREADS_IN_TURN = 2
_PART_BYTES = 1 << 18


class FileHashes:
    """Tell it of what is read with `saw`, from any threads. It reads the rest when it is asked."""

    def __init__(
        self, path: Path, known: Mapping[str, str] | None = None, threads: int = 1
    ) -> None:
        self.path, self._threads = path, threads
        self.known = dict(known or {})
        """The hashes that are finished, by algorithm."""
        self._blocks: dict[int, bytes] = {}
        self._checksums: dict[str, _Checksum] = {}

    def begin(self, algorithm: str) -> None:
        """Take this checksum beside the reading, unless it is known for this content already."""
        if algorithm not in (CONTENT, *self.known, *self._checksums):
            has_thread = self._threads > _MOST_THREADS_IN_TURN
            self._checksums[algorithm] = _Checksum(self.path, algorithm, has_thread)

    def saw(self, offset: int, data: memoryview) -> None:
        if CONTENT not in self.known:
            # Each block is hashed by whoever reads its first byte.
            end = offset + len(data)
            for block in range(_blocks_in(offset), _blocks_in(end)):
                if block not in self._blocks:
                    in_hand = data[block * BLOCK_BYTES - offset :][:BLOCK_BYTES]
                    rest = self._read(end, BLOCK_BYTES - len(in_hand))
                    self._blocks[block] = _block_digest(in_hand, rest)
        for checksum in self._checksums.values():
            checksum.saw(offset, data)

    def get(self, algorithm: str = CONTENT) -> str:
        if algorithm not in self.known:
            self.begin(algorithm)
            is_content = algorithm == CONTENT
            found = self._content() if is_content else self._checksums.pop(algorithm).finish()
            self.known[algorithm] = found
        return self.known[algorithm]

    def read_through(self) -> None:
        """Read the whole file for the hashes that were begun, where nothing else will read it."""
        buffer, offset = memoryview(bytearray(BLOCK_BYTES)), 0
        with self.path.open("rb") as file:
            while (self._checksums or CONTENT not in self.known) and (
                count := file.readinto(buffer)
            ):
                self.saw(offset, buffer[:count])
                offset += count

    def _content(self) -> str:
        blocks = range(_blocks_in(self.path.stat().st_size))
        missing = [block for block in blocks if block not in self._blocks]
        each = -(-len(missing) // self._threads)
        if self._threads > 1 and each >= _LEAST_BLOCKS_PER_THREAD:
            runs = (missing[first : first + each] for first in range(0, len(missing), each))
            with ThreadPoolExecutor(self._threads) as pool:
                list(pool.map(self._read_blocks, runs))
        elif missing:
            self._read_blocks(missing)
        return xxh3_128(b"".join(self._blocks[block] for block in blocks)).hexdigest()

    def _read_blocks(self, blocks: list[int]) -> None:
        with self.path.open("rb") as file:
            for first, count in _consecutive(blocks):
                file.seek(first * BLOCK_BYTES)
                read = memoryview(file.read(count * BLOCK_BYTES))
                for place in range(count):
                    block = read[place * BLOCK_BYTES :][:BLOCK_BYTES]
                    self._blocks[first + place] = _block_digest(block)

    def _read(self, offset: int, count: int) -> Iterator[bytes]:
        """Yield these bytes in parts, so that a reader of small chunks holds little besides."""
        if count:
            with self.path.open("rb") as file:
                file.seek(offset)
                while count and (part := file.read(min(count, _PART_BYTES))):
                    count -= len(part)
                    yield part


def _consecutive(blocks: list[int]) -> Iterator[tuple[int, int]]:
    """Yield the first block and the count of each run of blocks that one read can fetch."""
    first, count = blocks[0], 0
    for block in blocks:
        if block != first + count or count == _BLOCKS_PER_READ:
            yield first, count
            first, count = block, 0
        count += 1
    yield first, count


def _blocks_in(size: int) -> int:
    return -(-size // BLOCK_BYTES)


def _block_digest(start: memoryview, rest: Iterable[bytes] = ()) -> bytes:
    # Unlike the one-call functions, `update` lets other threads run in every release of xxhash.
    digest = xxh3_128()
    digest.update(start)
    for part in rest:
        digest.update(part)
    return digest.digest()


class _Checksum:
    """A hash that follows the reader, on a thread of its own if there are cores to spare."""

    def __init__(self, path: Path, algorithm: str, has_thread: bool) -> None:
        self._path, self._hash = path, hashlib.new(algorithm, usedforsecurity=False)
        self._position = self._requested = 0
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1) if has_thread else None
        self._steps: deque[tuple[int, Future[None]]] = deque()

    def saw(self, offset: int, data: memoryview) -> None:
        end = offset + len(data)
        if self._thread:
            self._request(self._thread, end)
        # Short gaps, such as the m/z arrays between intensities, are left to add up to a block.
        elif offset <= self._position < end or end >= self._position + BLOCK_BYTES:
            with self._lock:
                self._read_up_to(offset)
                if offset <= self._position < end:
                    self._hash.update(data[self._position - offset :])
                    self._position = end

    def finish(self) -> str:
        while self._steps:
            self._steps.popleft()[1].result()
        # A thread that lingered would keep this process from forking its next workers.
        if self._thread:
            self._thread.shutdown()
        self._read_up_to(self._path.stat().st_size)
        return self._hash.hexdigest()

    def _request(self, thread: ThreadPoolExecutor, end: int) -> None:
        with self._lock:
            if end >= self._requested + _LEAST_STEP_BYTES:
                self._requested = end
                self._steps.append((end, thread.submit(self._read_up_to, end)))
                while self._steps[0][0] < end - _MOST_LAG_BYTES:
                    self._steps.popleft()[1].result()

    def _read_up_to(self, offset: int) -> None:
        if self._position >= offset:
            return
        with self._path.open("rb", buffering=0) as file:
            file.seek(self._position)
            while read := file.read(min(BLOCK_BYTES, offset - self._position)):
                self._hash.update(read)
                self._position += len(read)
