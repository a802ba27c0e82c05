"""Watching the searches for users' files, so that a second run can see what has come or gone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found")

Watcher = Callable[[str, tuple[Any, ...], Any], None]
"""It is told the name of a search's function, its arguments, and what it found."""

_watchers: list[Watcher] = []


def recorded_search(search: Callable[Arguments, Found]) -> Callable[Arguments, Found]:
    """Mark a function that looks for users' files, and that is called with positional arguments.

    A second run repeats the first one's searches, to see whether they still find the same files.
    """

    @wraps(search)
    def watched(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Found:
        found = search(*arguments, **keywords)
        for watcher in _watchers.copy():
            watcher(search.__name__, (*arguments, *keywords.values()), found)
        return found

    return watched


@contextmanager
def watching_searches(watcher: Watcher) -> Iterator[None]:
    """While the block lasts, tell `watcher` of each search that any thread makes."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)
