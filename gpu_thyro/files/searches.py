"""Recording the searches for users' files, so that a second run can see what has come or gone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found")
Searches = dict[tuple[str, tuple[Any, ...]], Any]
"""What each search for users' files found, by the name of its function and its arguments."""
_recordings: dict[object, Searches] = {}


def recorded_search(search: Callable[Arguments, Found]) -> Callable[Arguments, Found]:
    """Mark a function that looks for users' files, and that is called with positional arguments.

    A second run repeats the first one's searches, to see whether they still find the same files.
    """

    @wraps(search)
    def recording(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Found:
        found = search(*arguments, **keywords)
        for searches in list(_recordings.values()):
            searches.setdefault((search.__name__, (*arguments, *keywords.values())), found)
        return found

    return recording


@contextmanager
def recording_searches() -> Iterator[Searches]:
    """Collect the searches that any thread makes while the block lasts."""
    token = object()
    try:
        yield _recordings.setdefault(token, {})
    finally:
        del _recordings[token]
