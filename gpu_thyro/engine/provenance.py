"""The versions of the code and of the libraries that a result can depend on."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gpu_thyro.files import digest_of

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "scikit-image", "pillow", "ray")
# A CUDA build carries its CUDA version in its name.
_CUDA_BUILDS = (
    *("cupy", "cupy-cuda12x", "cupy-cuda13x"),
    *("cucim", "cucim-cu12", "cucim-cu13"),
    *("cuml", "cuml-cu12", "cuml-cu13"),
)


def installed_versions(libraries: Iterable[str] = (*_LIBRARIES, *_CUDA_BUILDS)) -> dict[str, str]:
    """The version of each of these distributions that is installed."""
    from importlib import metadata

    found = {}
    for name in libraries:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def software_key() -> str:
    """A key that differs after any change to gpu_thyro's files, to Python or to a library."""
    records = []
    for folder in sys.path:
        with suppress(OSError):
            names = os.listdir(folder or ".")  # noqa: PTH208
            # The name of an installed library's record holds its version.
            records += sorted(name for name in names if name.endswith((".dist-info", ".egg-info")))
    return digest_of(_CODE, sys.version, records)


def _stamp_of_code(folder: str | Path) -> list[tuple[str, int, int]]:
    stamps = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_file():
            stamps.append((entry.path, entry.stat().st_size, entry.stat().st_mtime_ns))
        elif entry.is_dir() and entry.name != "__pycache__":
            stamps += _stamp_of_code(entry.path)
    return stamps


# It is taken once, because a program goes on running the code that it imported.
_CODE = digest_of(_stamp_of_code(Path(__file__).parents[1]))
