"""A call's outcome as a value, which can pass from one thread or process to another."""

import pickle
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

from gpu_thyro.engine.workers import Failure
from gpu_thyro.files import full_disk_behind

DIED = Failure("Its worker process died.")


class Done(NamedTuple):
    number: int
    result: Any = None
    error: BaseException | None = None


def attempt(number: int, call: Callable[[], Any]) -> Done:
    try:
        return Done(number, call())
    except BaseException as error:
        return Done(number, error=error)


def with_its_trace(done: Done) -> Done:
    """Make an error fit to be sent to another process.

    An exception loses its traceback and its causes when it is pickled, but keeps its notes.
    """
    if not done.error:
        return done
    error = full_disk_behind(done.error) or done.error
    try:
        pickle.loads(pickle.dumps(error))
    # Some libraries' exceptions cannot be rebuilt, and the receiver would wait for ever.
    except Exception:
        error = RuntimeError(repr(error))
    error.add_note(f"In a worker:\n{''.join(traceback.format_exception(done.error))}")
    return Done(done.number, error=error)
