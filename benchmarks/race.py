"""Checking contenders against each other, timing them, and printing them side by side."""

import hashlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.compute.device import DeviceKind, probe_cuda, usable_cores
from gpu_thyro.compute.threads import map_ahead

_FLOOR_BLOCK_BYTES = {"cpu": 1 << 22, "cuda": 1 << 24}
_BLOCKS_PER_RUN = 8


class Lap(NamedTuple):
    rate: float
    """Items a second."""
    found: float | None = None
    """What all contenders that do the same job must agree on."""


Contender = Callable[[], Lap]


def timed(items: int, work: Callable[..., float | None], *arguments: Any) -> Contender:
    def contender() -> Lap:
        started = time.perf_counter()
        found = work(*arguments)
        return Lap(items / (time.perf_counter() - started), found)

    return contender


def self_timed(items: int, *line: Any) -> Contender:
    """A peer whose last line gives its own seconds and result, which leaves out its start-up."""

    def contender() -> Lap:
        last = subprocess.check_output(list(map(str, line)), text=True).splitlines()[-1]
        seconds, *found = map(float, last.split())
        return Lap(items / seconds, *found)

    return contender


def command(*arguments: Any) -> float:
    """The command line's seconds."""
    line = [sys.executable, "-m", "gpu_thyro", *map(str, arguments)]
    started = time.perf_counter()
    if (ended := subprocess.run(line, capture_output=True, text=True)).returncode:
        raise SystemExit(f"{' '.join(line)}\n{ended.stderr}")
    return time.perf_counter() - started


def extraction(
    items: int, large: Path, small: Path, found_in: Callable[[Path], float | None], *flags: Any
) -> Contender:
    """`gpu-thyro extract` on the large study, less its time on the small one, for `items` more."""

    def contender() -> Lap:
        with tempfile.TemporaryDirectory() as out:
            first, second = (
                command("extract", study, "--out", Path(out, name), "--ray", "off", *flags)
                for name, study in (("small", small), ("large", large))
            )
            return Lap(items / (second - first), found_in(Path(out, "large")))

    return contender


def move_bytes(paths: Iterable[Path], device: DeviceKind, checksum: str | None = None) -> None:
    """The floor: read the files on every core, verify them if asked, and for a GPU upload them."""
    size, threads = _FLOOR_BLOCK_BYTES[device], usable_cores()

    def move(run: tuple[Path, Sequence[int]]) -> None:
        path, offsets = run
        digest = hashlib.new(checksum) if checksum else None
        with path.open("rb", buffering=0) as file, ExitStack() as stack:
            lane = stack.enter_context(current_gpu().lane()) if device == "cuda" else None
            buffer = lane.buffer(size) if lane else np.empty(size, np.uint8)
            for offset in offsets:
                block = buffer[: os.preadv(file.fileno(), [buffer], offset)]
                if lane:
                    current_gpu().upload(block)
                if digest:
                    digest.update(block)
                if lane:
                    lane.stream.synchronize()

    runs = []
    for path in paths:
        offsets = range(0, path.stat().st_size, size)
        # A checksum has to go through a file in order, so then one thread takes all of it.
        step = len(offsets) if checksum else _BLOCKS_PER_RUN
        runs += [(path, offsets[first : first + step]) for first in range(0, len(offsets), step)]
    list(map_ahead(move, runs, threads=threads, ahead=len(runs)))


def devices() -> dict[DeviceKind, str]:
    probe = probe_cuda()
    return {"cpu": f"{usable_cores()} cores", **({"cuda": probe.detail} if probe.gpus else {})}


def has_r(package: str) -> bool:
    line = ["Rscript", "-e", f"library({package})"]
    if shutil.which("Rscript") and not subprocess.run(line, capture_output=True).returncode:
        return True
    print(f"R's {package} is not installed, and is left out.")
    return False


def race(
    contenders: Mapping[str, Contender], unit: str, tolerance: float = 0, rounds: int = 3
) -> None:
    """The first contender is the yardstick. An untimed round warms up and checks them all."""
    os.sync()
    found = {name: contender().found for name, contender in contenders.items()}
    expected = next((own for own in found.values() if own is not None), 0)
    for name, own in found.items():
        if own is not None and abs(own - expected) > tolerance * expected:
            raise SystemExit(f"{name} found {own}, not {expected}.")
    # Round by round, so that a busy spell on the machine falls on all alike.
    laps = [[contender().rate for contender in contenders.values()] for _ in range(rounds)]
    rates = list(map(statistics.median, zip(*laps, strict=True)))
    print(f"{f'Median of {rounds} rounds':<50}{f'{unit}/s':>14}{'ratio':>9}{'found':>13}")
    for (name, own), rate in zip(found.items(), rates, strict=True):
        shown = "" if own is None else f"{own:.6g}"
        print(f"{name:<50}{rate:>14,.2f}{rate / rates[0]:>8.1f}x{shown:>13}")
