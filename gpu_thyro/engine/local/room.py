"""How many worker processes this machine has room for."""

import multiprocessing

import psutil

_BYTES_PER_PROCESS = 512 << 20


def room_for_processes() -> int:
    # Python lets a daemon, such as a worker of `multiprocessing.Pool`, start no process.
    if multiprocessing.current_process().daemon:
        return 0
    return psutil.virtual_memory().available // _BYTES_PER_PROCESS
