"""A process that is forked early, and loads a library on an idle core before it is needed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from gpu_thyro.engine.local.calls import DIED, Done, attempt, with_its_trace
from gpu_thyro.engine.local.forks import Fork, can_fork
from gpu_thyro.engine.local.room import room_for_processes
from gpu_thyro.engine.local.workers import LocalWorkers
from gpu_thyro.engine.workers import Work


class Standby:
    """It takes one list of tasks, and shares them among forks of its own."""

    def __init__(self, cores: int, get_ready: Callable[[], None]) -> None:
        self._fork = Fork(partial(_serve, cores, get_ready))

    def begin(self, works: Sequence[Work]) -> Iterator[tuple[int, Any]]:
        """Start the tasks at once. Iterating waits for each one's number and result."""
        # If the process has died, the results say so.
        with suppress(ConnectionError):
            self._fork.connection.send(works)
        return self._results(len(works))

    def close(self) -> None:
        self._fork.end()

    def _results(self, count: int) -> Iterator[tuple[int, Any]]:
        unfinished, messages = set(range(count)), self._fork.messages()
        while unfinished:
            done = next(messages, Done(min(unfinished), DIED))
            if done.error:
                raise done.error
            unfinished.remove(done.number)
            yield done.number, done.result


@contextmanager
def standing_by(cores: int, get_ready: Callable[[], None]) -> Iterator[Standby | None]:
    """None where there is no second core, or no safe way to fork."""
    standby = None
    if cores > 1 and can_fork() and room_for_processes():
        with suppress(OSError):
            standby = Standby(cores, get_ready)
    try:
        yield standby
    finally:
        if standby:
            standby.close()


def _serve(cores: int, get_ready: Callable[[], None], connection: Connection) -> None:
    def work() -> None:
        get_ready()
        with closing(LocalWorkers(cores)) as workers:
            for number, result in workers.map(connection.recv(), lambda number, share: None):
                connection.send(Done(number, result))

    if (done := attempt(0, work)).error:
        connection.send(with_its_trace(done))
