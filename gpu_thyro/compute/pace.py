"""Whether a pass over some files would finish sooner on a GPU, from its pace on each device."""

from dataclasses import dataclass, replace
from typing import Self

_GIGABYTE = 1e9
# The paces come from one machine, so the GPU must be ahead by more than machines tend to differ.
_MARGIN = 1.25


@dataclass(frozen=True)
class Pace:
    """Seconds for a gigabyte of input. `make gpu-check` measures them on a card."""

    on_cpu: float
    """On one core of the CPU path."""
    feeding_gpu: float
    """On one core that reads for a card."""
    on_card: float
    """On one card, however many cores feed it."""
    serial: float
    """What no second core can share within one file, such as its checksum."""
    start_seconds: float
    """Importing the CUDA libraries, making a context and loading the kernels."""

    def with_serial(self, seconds: float) -> Self:
        """The pace with a further step that one core must take for each file, on either device."""
        return replace(
            self,
            on_cpu=self.on_cpu + seconds,
            feeding_gpu=self.feeding_gpu + seconds,
            serial=self.serial + seconds,
        )

    def when_unpacked(self, factor: float) -> Self:
        """The pace for files whose content is so many times their size."""
        return replace(
            self,
            on_cpu=factor * self.on_cpu,
            feeding_gpu=factor * self.feeding_gpu,
            on_card=factor * self.on_card,
        )


@dataclass(frozen=True)
class Workload:
    pace: Pace
    total_bytes: int
    largest_bytes: int

    def is_faster_on_gpu(self, *, cpu_cores: int, gpu_cores: int, cards: int = 1) -> bool:
        if not gpu_cores or not cards:
            return False
        pace, total = self.pace, self.total_bytes / _GIGABYTE
        serial = pace.serial * self.largest_bytes / _GIGABYTE
        on_cpu = max(serial, total * pace.on_cpu / cpu_cores)
        on_gpu = max(serial, total * pace.feeding_gpu / gpu_cores, total * pace.on_card / cards)
        return _MARGIN * (on_gpu + pace.start_seconds) < on_cpu
