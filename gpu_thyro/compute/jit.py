"""How the CPU's loops are compiled: once and cached, and free to run on several threads."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    dispatcher = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    if not numba.config.DISABLE_JIT:
        _forget_outdated(Path(inspect.getfile(function)).parent, Path(dispatcher.stats.cache_path))
    return dispatcher


@cache
def _forget_outdated(sources: Path, cached: Path) -> None:
    """Numba notices a change to a loop's own file, but not to a file beside it that it calls."""
    changed = max(source.stat().st_mtime for source in sources.glob("*.py"))
    for index in cached.glob("*.nbi"):
        # Another process may have just removed it.
        with suppress(FileNotFoundError):
            if index.stat().st_mtime < changed:
                index.unlink()
