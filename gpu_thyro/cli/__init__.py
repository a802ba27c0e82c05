"""The command line: parse, call the workflow, show progress."""

import gc
import os
import sys
import threading

from gpu_thyro.cli.commands import app
from gpu_thyro.engine.local.one_thread import ONE_THREAD

_LAST_CHANCE_SECONDS = 0.3
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_MODULES_OF_A_LIBRARY = 30
_LARGE_BLOCK_BYTES = 16 << 20


def main() -> None:
    _spare_imports_from_collection()
    # BLAS and OpenMP would otherwise start a thread for every core, which they may never use.
    os.environ.update(ONE_THREAD)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it returns
    # each of NumPy's temporary arrays to the system, and the next one pays for new pages.
    bytes(_LARGE_BLOCK_BYTES)
    try:
        app(prog_name="gpu-thyro")
    except SystemExit as ending:
        if isinstance(ending.code, int) and ending.code:
            _exit_soon(ending.code)
        raise
    finally:
        # Python would otherwise look through every object once more as it exits.
        gc.freeze()


def _spare_imports_from_collection() -> None:
    """Importing the scientific libraries makes very many objects, and hardly any garbage."""
    modules_seen = len(sys.modules)

    def before_collecting(phase: str, details: object) -> None:
        nonlocal modules_seen
        if phase == "start":
            if len(sys.modules) >= modules_seen + _MODULES_OF_A_LIBRARY:
                gc.freeze()
            modules_seen = len(sys.modules)

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.callbacks.append(before_collecting)


def _exit_soon(status: int) -> None:
    """After Ctrl-C a thread may still be deep in a long fit, and Python would wait for it."""
    sys.stdout.flush()
    sys.stderr.flush()
    timer = threading.Timer(_LAST_CHANCE_SECONDS, os._exit, [status])
    timer.daemon = True
    timer.start()
