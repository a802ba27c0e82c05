"""Worker processes that are forked, and so begin with all of this one's modules and data.

That takes milliseconds, where a new process takes seconds to import its libraries. It is safe only
under the conditions of `can_fork`.
"""

import ctypes
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from gpu_thyro.compute.device import Device
from gpu_thyro.engine.local.calls import DIED, Done, attempt, with_its_trace
from gpu_thyro.engine.local.room import room_for_processes
from gpu_thyro.engine.workers import Result, Task

# These libraries hold native threads or a GPU's context, which do not survive a fork.
_UNFORKABLE = ("cupy", "ray")
_PR_SET_PDEATHSIG = 1
_NO_TASK = -1


def can_fork() -> bool:
    """Windows cannot fork, and macOS's own libraries crash in a fork.

    A second thread, as in any notebook, could hold a lock that the fork would wait for forever.
    """
    return (
        sys.platform == "linux"
        and threading.active_count() == 1
        and not any(library in sys.modules for library in _UNFORKABLE)
        and not _is_cuda_loaded()
    )


def _is_cuda_loaded() -> bool:
    """The user's own script may have started CUDA, through a library such as PyTorch."""
    try:
        ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        return False
    return True


class Fork:
    """A process that runs `serve` with its end of a connection to this one."""

    def __init__(self, serve: Callable[[Connection], None]) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(os.getpid(), serve, theirs)
        )
        with theirs:
            self._process.start()

    def messages(self) -> Iterator[Any]:
        """All that the process sends, until it ends or dies."""
        with suppress(EOFError, OSError):
            while True:
                yield self.connection.recv()

    def kill(self) -> None:
        self._process.kill()

    def end(self) -> None:
        self.kill()
        self._process.join()


def call_apart(function: Callable[[], Result]) -> Result:
    """Call in a fork if there can be one, so that this process need not start CUDA to ask of it."""
    if can_fork() and room_for_processes():
        with suppress(OSError):
            fork = Fork(lambda connection: connection.send(function()))
            try:
                for result in fork.messages():
                    return result
            finally:
                fork.end()
    return function()


def _serve(parent: int, serve: Callable[[Connection], None], connection: Connection) -> None:
    # Ctrl-C is left to the parent, which ends its forks. If it is killed, Linux ends them.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # The garbage collector would write to every inherited object, and so copy all of its memory.
    gc.freeze()
    if os.getppid() == parent:
        serve(connection)


class ForkedTeam:
    """Members that share some tasks with this process. Whoever is free claims the next one.

    A member is a thread in a fork. The count is in shared memory, so that no fork has to wait for
    this process's GIL.
    """

    def __init__(self, tasks: Mapping[int, tuple[Task[Any], Device]], members: int) -> None:
        """`tasks` go by their numbers, in the order in which to start them."""
        self._tasks, self._order = tasks, list(tasks)
        context = multiprocessing.get_context("fork")
        self._claimed = context.Value("q", 0)
        self._in_hand = context.RawArray("q", [_NO_TASK] * (members + 1))
        self._shares = context.RawArray("d", members)
        self.forks: dict[Fork, range] = {}
        """Each fork with its members."""

    def start(self, forks: int) -> None:
        # Where the system allows no more processes, fewer do the work.
        with suppress(OSError):
            for first in range(forks):
                members = range(first, len(self._shares), forks)
                self.forks[Fork(partial(self._serve, members))] = members

    def progress(self) -> float:
        """The sum of the shares that are done of the tasks that the forks have in hand."""
        return sum(self._shares)

    def turns(self, member: int = -1) -> Iterator[int]:
        """The numbers of the tasks that fall to a member. The last member is this process."""
        while True:
            with self._claimed.get_lock():
                if (place := self._claimed.value) == len(self._tasks):
                    return
                self._in_hand[member] = number = self._order[place]
                self._claimed.value += 1
            yield number

    def relay(self, fork: Fork, tell: Callable[[Done], None]) -> None:
        """Pass on a fork's results until it ends. If it dies, the tasks that it held fail."""
        told = {_NO_TASK}
        try:
            for done in fork.messages():
                told.add(done.number)
                tell(done)
        except Exception as error:  # Such as a result for which there is no memory.
            tell(Done(_NO_TASK, error=error))
        for member in self.forks[fork]:
            self._shares[member] = 0.0
            if self._in_hand[member] not in told:
                tell(Done(self._in_hand[member], DIED))

    def end(self) -> None:
        """No fork is killed while it holds the lock, for which a thread here may yet ask."""
        lock = self._claimed.get_lock()
        # A fork that the system has killed may hold it for good.
        is_locked = lock.acquire(timeout=1)
        self._claimed.get_obj().value = len(self._tasks)
        # A process takes a while to give up its CUDA context, so all do that at once.
        for fork in self.forks:
            fork.kill()
        for fork in self.forks:
            fork.end()
        if is_locked:
            lock.release()

    def _serve(self, members: range, connection: Connection) -> None:
        sending = threading.Lock()

        def work(member: int) -> None:
            progress = partial(self._shares.__setitem__, member)
            for number in self.turns(member):
                task, device = self._tasks[number]
                done = with_its_trace(attempt(number, partial(task, device, progress)))
                progress(0.0)
                with sending:
                    # A result that cannot be pickled is a fault, and must not pass for a death.
                    if (sent := attempt(number, partial(connection.send, done))).error:
                        connection.send(with_its_trace(sent))

        with ThreadPoolExecutor(len(members)) as threads:
            for member in members[1:]:
                threads.submit(work, member)
            work(members[0])
