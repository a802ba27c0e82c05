"""Clears up after a private Ray however its driver ends, since Ray's agents outlive a kill -9.

It runs as a script, with only the standard library, and acts when its standard input closes.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path


def end_what_prints_into(folder: Path) -> None:
    """That is each of this Ray's processes, and no other."""
    for output in Path("/proc").glob("[0-9]*/fd"):
        with suppress(OSError):
            if any((output / own).readlink().is_relative_to(folder) for own in "12"):
                os.kill(int(output.parent.name), signal.SIGKILL)


if __name__ == "__main__":
    sys.stdin.read()
    end_what_prints_into(Path(sys.argv[1]).resolve())
    shutil.rmtree(sys.argv[1], ignore_errors=True)
