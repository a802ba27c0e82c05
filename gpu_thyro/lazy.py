"""Importing on first use, so that `--help` and `check` wait for no library that they do without."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Deferred:
    """A function or class of this package, named as `maldi.describe:describe`."""

    name: str

    @property
    def target(self) -> Any:
        return resolve_name(f"gpu_thyro.{self.name}")

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.target(*arguments, **options)


def exports(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, given the module under it that holds each public name."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{modules[name]}")
        return module if modules[name] == name else getattr(module, name)

    return find
