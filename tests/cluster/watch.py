"""Watching what processes do on the network, and waiting for things."""

import ipaddress
import subprocess
import time
from pathlib import Path

import psutil


class NetworkWatch:
    def __init__(self, folder):
        self._record, library = folder / "network.txt", folder / "loopback_only.so"
        source = Path(__file__).with_name("loopback_only.cpp")
        flags = ["-shared", "-fPIC", f'-DRECORD="{self._record}"']
        subprocess.run(["g++", *flags, source, "-o", library, "-ldl"], check=True)
        self.environment = {"LD_PRELOAD": str(library)}

    def check(self):
        events = {tuple(line.split()) for line in self._record.read_text().splitlines()}
        assert {verb for verb, _ in events} >= {"listen", "connect"}
        hosts = {own: ipaddress.ip_address(own[1].removeprefix("::ffff:")) for own in events}
        assert not [event for event, host in hosts.items() if not host.is_loopback]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def survivors(processes):
    return [own for own in psutil.wait_procs(processes, timeout=30)[1] if own.status() != "zombie"]
