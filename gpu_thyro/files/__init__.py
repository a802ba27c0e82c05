"""Writing files: whole or not at all, and with users' text kept as text."""

import errno
import hashlib
import json
import math
import re
import unicodedata
import uuid
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpu_thyro.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

PRIVATE_FOLDER = ".gpu_thyro"
"""The folder inside an output folder that holds its manifest, its lock and its cache."""

EARLIER = "earlier"
"""The folder inside an output folder that keeps what later commands replaced."""

PARTIAL = "partial-"
CHECKSUM = "checksum"

_OWNER_AND_GROUP = 0o770

_in_a_fixed_order = json.JSONEncoder(sort_keys=True).encode
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


class DiskFullError(OSError):
    """There is no room for the output. The message names no file, and so no patient."""

    def __str__(self) -> str:
        return str(self.strerror)


def full_disk_behind(error: BaseException | None) -> OSError | None:
    """The full disk or the spent quota with which a failure began, if it did."""
    # A library that cannot finish a file may fail again, in other words, as it tidies up.
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return error
        error = error.__context__
    return None


@contextmanager
def explaining_a_full_disk(out: Path) -> Iterator[None]:
    """Raise `DiskFullError` for any failure that began with a full disk or a spent quota."""
    try:
        yield
    except Exception as error:
        if not (cause := full_disk_behind(error)) or isinstance(cause, DiskFullError):
            raise
        raise DiskFullError(
            cause.errno,
            f"The disk is full ({cause.strerror}), so the results cannot be written to {out}. "
            "Make room, and the same command resumes.",
        ) from error


@contextmanager
def preparing_output(out: Path) -> Iterator[None]:
    """Make the output folder, and refuse it if that or the block's first writing there fails."""
    try:
        with explaining_a_full_disk(out):
            make_closed_folder(out)
            yield
    except DiskFullError:
        raise
    except OSError as error:
        raise InputError(f"{out} cannot be used for --out ({error.strerror}).") from None


def make_closed_folder(path: Path) -> None:
    """Make a folder that users outside its group cannot enter. One that exists is left as it is."""
    path.mkdir(_OWNER_AND_GROUP, parents=True, exist_ok=True)


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """A temporary name that becomes `target` only if the block finishes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{PARTIAL}{uuid.uuid4().hex}{target.suffix}")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: Any) -> None:
    """Strict JSON: an undefined number is written as null."""
    with atomic_path(path) as partial:
        text = json.dumps(_without_nan(content), indent=2, ensure_ascii=False, allow_nan=False)
        partial.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """The content of a JSON file, or None if it is absent or cannot be read."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None


def sealed(content: dict[str, Any]) -> dict[str, Any]:
    """The content with a checksum, by which `is_intact` sees a change to it in a JSON file."""
    return content | {CHECKSUM: digest_of(_without_nan(content))}


def is_intact(content: Any) -> bool:
    if not isinstance(content, dict):
        return False
    rest = {key: value for key, value in content.items() if key != CHECKSUM}
    return content.get(CHECKSUM) == digest_of(rest)


def is_sound_archive(path: Path) -> bool:
    """Whether a `.npz` file exists, and every array in it matches its CRC."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    # A damaged header can claim any compression or a password, and each has its own exception.
    except Exception:
        return False


def _without_nan(content: Any) -> Any:
    if isinstance(content, str):
        return content
    if isinstance(content, dict):
        return {key: _without_nan(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_without_nan(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """A CSV file in which no cell is a formula to a spreadsheet."""
    from gpu_thyro.files.csv_text import csv_text

    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(csv_text(table))


def file_stems(names: list[str]) -> list[str]:
    """For each name, a file name that cannot steer a path, or clash where case is ignored."""
    stems: list[str] = []
    copies = Counter[str]()
    for name in names:
        base = re.sub(r"[^\w.-]", "_", name).lstrip(".-")[:50] or "sample"
        base = f"_{base}" if _WINDOWS_DEVICE.match(base) else base
        # Windows compares names in upper case, and macOS whatever their accents' encoding.
        alike = unicodedata.normalize("NFD", base).upper().casefold()
        copies[alike] += 1
        stems.append(base if copies[alike] == 1 else f"{base}~{copies[alike]}")
    return stems


def digest_of(*parts: Any) -> str:
    """A key for any values that JSON can hold."""
    return hashlib.sha256(_in_a_fixed_order(parts).encode()).hexdigest()[:32]


def arrays_digest(arrays: Mapping[str, "np.ndarray"]) -> str:
    hashes = {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in arrays.items()}
    return digest_of(hashes, [array.shape for array in arrays.values()])
