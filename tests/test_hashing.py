import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from gpu_thyro import hashing
from gpu_thyro.hashing import CONTENT, FileHashes

BLOCK = 16


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(hashing, "BLOCK_BYTES", BLOCK)
    monkeypatch.setattr(hashing, "_LEAST_STEP_BYTES", 2 * BLOCK)
    monkeypatch.setattr(hashing, "_MOST_LAG_BYTES", 5 * BLOCK)


def expected(content):
    blocks = (content[first : first + BLOCK] for first in range(0, len(content), BLOCK))
    return {
        CONTENT: xxh3_128_hexdigest(b"".join(map(xxh3_128_digest, blocks))),
        "sha1": hashlib.sha1(content).hexdigest(),
    }


@given(
    size=st.integers(0, 900),
    reads=st.lists(st.tuples(st.integers(0, 900), st.integers(0, 200))),
    threads=st.integers(1, 3),
)
def test_the_hashes_are_the_whole_files_however_it_is_read(tmp_path, size, reads, threads):
    content = (bytes(range(251)) * 4)[:size]
    (tmp_path / "file").write_bytes(content)
    hashes = FileHashes(tmp_path / "file", threads=threads)
    hashes.begin("sha1")
    for offset, count in reads:
        hashes.saw(min(offset, size), memoryview(content)[offset : offset + count])
    assert {name: hashes.get(name) for name in (CONTENT, "sha1")} == expected(content)


@pytest.mark.parametrize("threads", [2, 3])
def test_readers_on_several_threads_give_the_whole_files_hashes(tmp_path, threads):
    # hashlib lets other threads run only during an update of more than 2,047 bytes.
    content, chunk = random.Random(0).randbytes(100_000), 2500
    (tmp_path / "file").write_bytes(content)
    hashes = FileHashes(tmp_path / "file", threads=threads)
    hashes.begin("sha1")
    offsets = range(7, len(content), chunk)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(hashes.saw, offsets, (memoryview(content)[at:][:chunk] for at in offsets)))
    assert {name: hashes.get(name) for name in (CONTENT, "sha1")} == expected(content)


@pytest.mark.parametrize("threads", [1, 2])
def test_bytes_in_hand_are_not_read_again(tmp_path, monkeypatch, threads):
    content = bytes(range(4 * BLOCK))
    (tmp_path / "file").write_bytes(content)
    hashes = FileHashes(tmp_path / "file", threads=threads)
    hashes.begin("sha1")
    monkeypatch.setattr(Path, "open", None)
    hashes.saw(0, memoryview(content))
    assert {name: hashes.get(name) for name in (CONTENT, "sha1")} == expected(content)


def test_reading_through_finishes_both_hashes(tmp_path):
    content = bytes(range(200))
    (tmp_path / "file").write_bytes(content)
    hashes = FileHashes(tmp_path / "file")
    hashes.begin("sha1")
    hashes.read_through()
    assert {name: hashes.get(name) for name in (CONTENT, "sha1")} == expected(content)
