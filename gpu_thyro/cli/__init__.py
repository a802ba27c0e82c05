"""The command line: parse, call the workflow, show progress."""

import gc
import os
import sys
import threading

from gpu_thyro.cli.commands import app
from gpu_thyro.engine.local.one_thread import ONE_THREAD

_LAST_CHANCE_SECONDS = 0.3
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    # Importing the scientific libraries makes very many objects, and hardly any garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # The libraries would otherwise each start a thread for every core, and never be let use them.
    os.environ.update(ONE_THREAD)
    try:
        app(prog_name="gpu-thyro")
    except SystemExit as ending:
        if isinstance(ending.code, int) and ending.code:
            _exit_soon(ending.code)
        raise
    finally:
        # Python would otherwise look through them all once more as it exits.
        gc.freeze()


def _exit_soon(status: int) -> None:
    """After Ctrl-C a thread may still be deep in a long fit, and Python would wait for it."""
    sys.stdout.flush()
    sys.stderr.flush()
    timer = threading.Timer(_LAST_CHANCE_SECONDS, os._exit, [status])
    timer.daemon = True
    timer.start()
