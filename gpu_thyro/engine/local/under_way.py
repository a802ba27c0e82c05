"""The threads and processes that work on one list of tasks.

Large files go to threads, since their loops release the GIL. Fits, figures and many small files
hold the GIL, so this process and others take them in turn. GPU work goes to forks alone, since a
process that has started CUDA can fork no more. Where there is no forking, threads take the GPU work
and the small files, and `Relief` brings in processes if the work lasts.
"""

import operator
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from threadpoolctl import ThreadpoolController

from gpu_thyro.compute.device import Device
from gpu_thyro.engine.local.calls import DIED, Done, attempt
from gpu_thyro.engine.local.forks import ForkedTeam, can_fork
from gpu_thyro.engine.local.relief import Relief
from gpu_thyro.engine.local.room import room_for_processes
from gpu_thyro.engine.local.spawned import Spawned, SpawnedPool
from gpu_thyro.engine.workers import STILL_WORKING, OnProgress, Work

_TICK_SECONDS = 0.25
# With this many files for each core, the last of them leaves the other cores idle only briefly.
_LEAST_FILES_PER_FORK = 4
# So many threads lose more to the GIL than the last files can cost, so one file a core is enough.
_MANY_CORES = 8
# CUDA makes contexts one at a time, in 0.2 s each, and so few threads seldom wait for the GIL.
_THREADS_PER_CONTEXT = 4


class UnderWay:
    def __init__(
        self,
        works: Sequence[Work],
        cores: int,
        spawned: SpawnedPool,
        on_progress: OnProgress,
        libraries: ThreadpoolController,
    ) -> None:
        self._works, self._cores, self._on_progress = works, cores, on_progress
        self._libraries = libraries
        self._backlog, self._done = _Backlog(works), SimpleQueue[Done]()
        self._is_cancelled, self._is_forking = False, can_fork()
        self.can_use_spawned = not self._is_forking and all(work.is_portable for work in works)
        self._relief = Relief(spawned, cores)
        self._threads: list[threading.Thread] = []
        self._teams: list[ForkedTeam] = []

        sizes = [work.size or 0 for work in works]
        least_files = cores if cores >= _MANY_CORES else cores * _LEAST_FILES_PER_FORK
        are_many_files = cores > 1 and 0 < max(sizes) * least_files <= sum(sizes)
        are_files_forked = self._is_forking and are_many_files
        self._in_turn, self._on_card, self._on_threads = list[int](), list[int](), list[int]()
        for number, work in enumerate(works):
            if work.device == "cpu" and (work.size is None or are_files_forked):
                self._in_turn.append(number)
            elif work.device == "cuda" and self._is_forking:
                self._on_card.append(number)
            else:
                self._on_threads.append(number)
        self._turns = iter(self._in_turn)

    def start(self, gpu_processes: int) -> None:
        """The forks come first, while this process still has only one thread."""
        helpers = min(self._cores, len(self._in_turn)) - 1
        on_cpu = None
        if self._is_forking and helpers > 0:
            helpers = min(helpers, room_for_processes())
            on_cpu = self._fork(self._in_turn, helpers, helpers)
        if self._on_card:
            members = min(self._cores, len(self._on_card))
            forks = min(-(-members // _THREADS_PER_CONTEXT), gpu_processes, room_for_processes())
            on_card = self._fork(self._on_card, members, forks)
            self._start_thread(self._take_what_is_left, on_card, self._relay(on_card))
        if on_cpu:
            self._relay(on_cpu)
        if self._in_turn:
            self._start_thread(self._work, on_cpu.turns() if on_cpu else self._turns, 1)
        for_threads = iter(self._on_threads)
        for _ in range(min(self._cores, len(self._on_threads))):
            self._start_thread(self._work, for_threads, self._cores)

    def _fork(self, numbers: Sequence[int], members: int, forks: int) -> ForkedTeam:
        tasks = {}
        for number in numbers:
            work = self._works[number]
            threads = work.threads(self._cores, self._backlog.bytes_left)
            tasks[number] = work.task, Device(work.device, threads)
        self._teams.append(team := ForkedTeam(tasks, members))
        team.start(forks)
        return team

    def _relay(self, team: ForkedTeam) -> list[threading.Thread]:
        return [self._start_thread(team.relay, fork, self._done.put) for fork in team.forks]

    def _take_what_is_left(self, team: ForkedTeam, relays: Sequence[threading.Thread]) -> None:
        """Tasks are left only if every fork has died, or none could be started."""
        for relay in relays:
            relay.join()
        self._work(team.turns(), self._cores)

    def enlist(self, processes: Iterable[Spawned]) -> None:
        """Their threads are not waited for, since the work may end before a process is ready."""
        for process in processes if self._in_turn else ():
            arguments = self._turns, lambda number: self._works[number].task, self._done.put
            threading.Thread(target=process.work, args=arguments, daemon=True).start()

    def waiting(self) -> tuple[int, object] | None:
        """How many of the tasks that are taken in turn have not been started, and one of them."""
        count = operator.length_hint(self._turns)
        return (count, self._works[self._in_turn[-count]].task) if count else None

    def next_done(self) -> Done | None:
        """The next task to end; or None, if none does for a moment."""
        done = None
        with suppress(Empty):
            done = self._done.get(timeout=_TICK_SECONDS)
        self._on_progress(STILL_WORKING, sum(team.progress() for team in self._teams))
        return done

    def cancel(self) -> None:
        self._is_cancelled = True
        for team in self._teams:
            team.end()

    def wait(self, seconds: float | None = None) -> None:
        deadline = time.monotonic() + (seconds or 0)
        for thread in self._threads:
            thread.join(seconds and max(deadline - time.monotonic(), 0))

    def _start_thread(self, function: Callable[..., None], *arguments: Any) -> threading.Thread:
        thread = threading.Thread(target=function, args=arguments)
        thread.start()
        self._threads.append(thread)
        return thread

    def _work(self, numbers: Iterator[int], most_threads: int) -> None:
        # Unlike BLAS's limit, OpenMP's holds only for the thread that sets it.
        self._libraries.limit(limits=1, user_api="openmp")
        for number in numbers:
            self._done.put(done := attempt(number, partial(self._run, number, most_threads)))
            if done.error or self._is_cancelled:
                return

    def _run(self, number: int, most_threads: int) -> Any:
        def progress(share: float) -> None:
            if self._is_cancelled:
                raise CancelledError
            self._backlog.advance(number, share)
            self._on_progress(number, share)

        work = self._works[number]
        device = Device(work.device, work.threads(most_threads, self._backlog.bytes_left))
        if work.size is None or not self.can_use_spawned:
            result = work.task(device, progress)
        else:
            try:
                result = self._relief.run(work.task, device, progress)
            except BrokenExecutor:
                result = DIED
        self._backlog.advance(number, 1.0)
        return result


class _Backlog:
    """How many bytes of a map's files are still to be read."""

    def __init__(self, works: Sequence[Work]) -> None:
        self._sizes = [work.size or 0 for work in works]
        self._shares, self._lock = [0.0] * len(works), threading.Lock()
        self.bytes_left = float(sum(self._sizes))

    def advance(self, number: int, share: float) -> None:
        with self._lock:
            self.bytes_left -= (share - self._shares[number]) * self._sizes[number]
            self._shares[number] = share
