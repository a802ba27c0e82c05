"""A GPU made of stand-ins, and a record of what was asked of it."""

import sys
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

from gpu_thyro.compute import cuda
from tests.cuda_on_host import stand_ins
from tests.cuda_on_host.stand_ins import ORDERS, STAND_INS

__all__ = ["ORDERS", "HostCard"]


class HostCard:
    def __init__(self, order="forward", sanitize=False):
        self.order, self.sanitize = order, sanitize
        self.launched, self.pinned, self.copies = [], [], []
        self.allocator, self.can_pin = "CuPy's pool", True
        self.free_bytes, self.is_exclusive = 13 << 30, False
        self.largest_array_bytes, self.refusals = float("inf"), 0

    @property
    def downloaded_bytes(self):
        return sum(copy.size for copy in self.copies if copy.direction == "down")

    @contextmanager
    def installed(self):
        """While this lasts, importing CuPy, cuCIM or cuML gives the stand-ins."""
        modules = _modules()
        # Not patch.dict, which would also forget every module imported meanwhile.
        real = {name: sys.modules[name] for name in modules if name in sys.modules}
        sys.modules.update(modules)
        stand_ins.card = self
        cuda._started.cache_clear()
        try:
            yield self
        finally:
            cuda._started.cache_clear()
            for name in modules:
                del sys.modules[name]
            sys.modules.update(real)


def _modules():
    modules = {}

    def module(name):
        if name not in modules:
            modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
            if "." in name:
                place(name, modules[name])
        return modules[name]

    def place(name, member):
        parent, _, last = name.rpartition(".")
        setattr(module(parent), last, member)

    for name, stand_in in STAND_INS.items():
        place(name, stand_in)
    return modules
