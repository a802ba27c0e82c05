"""Tasks for the actors to run."""

import os
import signal
import warnings


def identify(device, progress):
    return os.getpid(), device.kind, device.threads, os.environ["HOME"]


def crash(device, progress):
    os.kill(os.getpid(), signal.SIGKILL)


def crash_once(marker, device, progress):
    if not marker.exists():
        marker.touch()
        crash(device, progress)
    return "recovered"


def complain(name, device, progress):
    warnings.warn(name, stacklevel=1)
    raise ValueError(name)
