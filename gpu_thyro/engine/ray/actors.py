"""Tasks on long-lived Ray actors: one for each core, and one for each GPU.

Ray's own ActorPool stops at the first error and never replaces a dead actor, so the loop is ours.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from gpu_thyro.compute.device import CudaProbe, Device, DeviceKind, probe_cuda
from gpu_thyro.engine.ray.actor import Raised
from gpu_thyro.engine.ray.crew import BrokenGpuError, Crew, Seat
from gpu_thyro.engine.ray.nodes import Nodes
from gpu_thyro.engine.workers import STILL_WORKING, Failure, OnProgress, Work
from gpu_thyro.errors import counted

_TRIES_PER_TASK = 3


class _Call(NamedTuple):
    number: int
    seat: Seat


class RayActors:
    """Connects at first need, so that a run with nothing to compute never starts Ray."""

    def __init__(
        self,
        connect: Callable[[], AbstractContextManager[None]],
        most: int | None,
        *,
        is_cluster: bool = False,
        note: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._connect, self._most, self.is_cluster, self._note = connect, most, is_cluster, note
        self._connection: ExitStack | None = None
        self._nodes = Nodes(is_shared=is_cluster)
        self._crews: dict[DeviceKind, Crew] = {}

    def close(self) -> None:
        if self._connection:
            with self._connection:
                self._disband()
            self._connection = None

    @property
    def nodes(self) -> Nodes:
        if self._connection is None:
            connection = ExitStack()
            connection.enter_context(self._connect())
            self._connection = connection
        return self._nodes

    def require(self, inputs: Iterable[Path], folder: Path) -> None:
        if self.is_cluster:
            self.nodes.require(inputs, folder)

    def readers(self, device: DeviceKind) -> int:
        return len(self.nodes.places(device)[: self._most])

    def cores(self, device: DeviceKind) -> int:
        return sum(self.nodes.places(device)[: self._most])

    def probe_gpus(self) -> CudaProbe:
        """Ray's GPUs are only a count, so an actor tries one. It then stays for the work."""
        if not (gpus := len(self.nodes.places("cuda"))):
            return CudaProbe(
                0, "the Ray cluster has none" if self.is_cluster else probe_cuda().detail
            )
        shunned = set(self.nodes.shunned)
        try:
            list(self.map([Work(_nothing, "cuda")], lambda *_: None))
        except BrokenGpuError as error:
            # A node whose GPU is broken can still work on its CPUs.
            self.nodes.shunned = shunned
            return CudaProbe(0, str(error).removesuffix("."))
        return CudaProbe(gpus, f"Ray has {counted(gpus, 'GPU')}")

    def map(self, works: Sequence[Work], on_progress: OnProgress) -> Iterator[tuple[int, Any]]:
        try:
            if works:
                yield from self._share_out(works, on_progress)
        except BaseException:
            self._disband()
            raise

    def _share_out(
        self, works: Sequence[Work], on_progress: OnProgress
    ) -> Iterator[tuple[int, Any]]:
        waiting: dict[Crew, deque[int]] = {}
        for number, work in enumerate(works):
            waiting.setdefault(self._crew(work.device), deque()).append(number)
        # Only now that a crew has connected: Ray reads its network settings as it is imported.
        import ray

        busy, crashes = dict[Any, _Call](), Counter[int]()
        unfinished = Counter({crew: len(numbers) for crew, numbers in waiting.items()})
        bytes_left = sum(work.size or 0 for work in works)

        def hand_out() -> None:
            for crew, numbers in waiting.items():
                # A task that was on an actor as it died runs alone, so that no other is blamed.
                while numbers and (seat := crew.seat(alone=crashes[numbers[0]] > 0)):
                    work = works[number := numbers.popleft()]
                    threads = min(work.threads(crew.cores, bytes_left), seat.cores)
                    device, reads_file = Device(work.device, threads), work.size is not None
                    call = seat.actor.run.remote(work.task, device, reads_file)
                    busy[call] = _Call(number, seat)

        for crew in waiting:
            crew.call_the_roll()
        while unfinished.total():
            for crew in +unfinished:
                crew.staff(unfinished[crew], spare=int(self.is_cluster))
            hand_out()
            greetings = {call: crew for crew in waiting for call in crew.greetings}
            ready, _ = ray.wait([*busy, *greetings], timeout=1.0)
            if not ready:
                on_progress(STILL_WORKING, 0.0)
            for call in ready:
                if call in greetings:
                    greetings[call].admit(call)
                    continue
                number, seat = busy.pop(call)
                crew = self._crews[works[number].device]
                try:
                    result = ray.get(call)
                except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
                    crew.dismiss(seat.actor)
                    crew.call_the_roll()
                    crashes[number] += 1
                    if crashes[number] < _TRIES_PER_TASK:
                        waiting[crew].appendleft(number)
                        continue
                    result = Failure(f"It crashed its worker {_TRIES_PER_TASK} times.")
                if isinstance(result, Raised):
                    result.error.add_note(f"In a Ray actor:\n{result.trace}")
                    raise result.error
                crew.vacate(seat)
                unfinished[crew] -= 1
                bytes_left -= works[number].size or 0
                hand_out()
                yield number, result

    def _crew(self, device: DeviceKind) -> Crew:
        if device not in self._crews:
            self._crews[device] = Crew(device, self.nodes, self._most, self._note)
        return self._crews[device]

    def _disband(self) -> None:
        while self._crews:
            self._crews.popitem()[1].disband()


def _nothing(device: Device, progress: Callable[[float], None]) -> None:
    """An actor is given a task only once its GPU has run a kernel."""
