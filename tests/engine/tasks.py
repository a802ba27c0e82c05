"""Tasks for the workers to run."""

import os
import signal
import threading
import time
import warnings

from threadpoolctl import threadpool_info

from tests.cluster.watch import wait_until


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


class CodecError(Exception):
    """Like those of imagecodecs, it can be pickled but not unpickled."""

    def __init__(self, function, code):
        super().__init__(f"{function} returned {code}")


def fail_in_a_codec(device, progress):
    raise CodecError("decode", 1)


def meet(folder, name, expected, device, progress):
    """It ends only once `expected` tasks are under way together."""
    (folder / name).touch()
    wait_until(lambda: len(list(folder.iterdir())) >= expected)
    return identify(device, progress)


def crash_among_others(folder, expected, device, progress):
    meet(folder, "crashing", expected, device, progress)
    crash(device, progress)


def outlive_a_crash(folder, name, device, progress):
    """Its first try lasts until its actor dies."""
    if not (folder / name).exists():
        (folder / name).touch()
        threading.Event().wait()
    return name


def meet_then_crash_apart(folder, name, driver, device, progress):
    meet(folder, name, 2, device, progress)
    if os.getpid() != driver:
        crash(device, progress)


def hasten_relief(device, progress):
    from gpu_thyro.engine.local import relief

    relief.LEAST_BUSY_SECONDS = 0
    return os.getpid()


def wait_for_relief(marker, first_process, device, progress):
    """It is slow in the first process, until another one has taken such a task."""
    if os.getpid() != first_process:
        marker.touch()
    elif not marker.exists():
        time.sleep(0.1)
    return identify(device, progress)


def crash_the_relief(marker, first_process, device, progress):
    wait_for_relief(marker, first_process, device, progress)
    if os.getpid() != first_process:
        crash(device, progress)


def blas_threads(folder, name, expected, device, progress):
    meet(folder, name, expected, device, progress)
    return {pool["num_threads"] for pool in threadpool_info()}
