"""Timing contenders on one input, and printing them side by side."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import Any

from gpu_thyro.compute.device import DeviceKind, probe_cuda, usable_cores

Contender = Callable[[Any], tuple[float, int]]
"""From the input to the seconds taken, and a count that all contenders must agree on."""


def timed(count: Callable[[Any], int]) -> Contender:
    def contender(subject: Any) -> tuple[float, int]:
        started = time.perf_counter()
        found = count(subject)
        return time.perf_counter() - started, found

    return contender


def self_timed(*command: Any) -> tuple[float, int]:
    """Run a peer that prints its own seconds and count, so that its start-up is left out."""
    seconds, found = subprocess.check_output(command, text=True).split()
    return float(seconds), int(found)


def devices() -> dict[DeviceKind, str]:
    probe = probe_cuda()
    return {"cpu": f"{usable_cores()} cores", **({"cuda": probe.detail} if probe.gpus else {})}


def race(
    contenders: Mapping[str, Contender],
    warm_up: Any,
    subject: Any,
    *,
    items: int,
    rounds: int,
    tolerance: float = 0.0,
) -> None:
    """The first contender is the yardstick, for speed and for the count."""
    for contender in contenders.values():
        contender(warm_up)
    # Round by round, so that a busy spell on the machine falls on all alike.
    results = [[contender(subject) for contender in contenders.values()] for _ in range(rounds)]
    seconds = [statistics.median(own for own, _ in runs) for runs in zip(*results, strict=True)]
    expected = results[0][0][1]
    print(f"{f'Median of {rounds} rounds':<52}{'a second':>10}{'ratio':>8}{'found':>12}")
    for name, taken, (_, found) in zip(contenders, seconds, results[0], strict=True):
        if abs(found - expected) > tolerance * expected:
            raise SystemExit(f"{name} found {found}, not {expected}.")
        print(f"{name:<52}{items / taken:>10,.1f}{seconds[0] / taken:>7.1f}x{found:>12,}")
