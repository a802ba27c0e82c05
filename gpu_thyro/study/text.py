"""Text files as people's editors and spreadsheets save them."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

import charset_normalizer

from gpu_thyro.errors import InputError

MAX_FILE_BYTES = 256 << 20
# Fixed-width exports pad with NULs, DOS ends a file with Ctrl-Z, and web pages have the others.
_INVISIBLE = "\0\x1a\u200b\u200e\u200f\u2060\ufeff"
_FULL_WIDTH = re.compile(r"[\uff01-\uff5e\s]+")


def read_bytes(path: Path, limit_bytes: int = MAX_FILE_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit_bytes:
            raise InputError(f"{path}: larger than the limit of {limit_bytes >> 20} MB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None


def decode(path: Path, content: bytes) -> str:
    """Return the text of a file in UTF-8, UTF-16 or Windows-1252."""
    # A table of codes is not prose, so the library is given next to none of it to judge as such.
    # It would still find a first sign such as `#` too messy, so no amount of mess rules text out.
    match = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=1, threshold=10
    ).best()
    # Nearly any bytes decode as Windows-1252.
    if match is None or (match.encoding == "cp1252" and b"\0" in content):
        raise InputError(f"{path}: not a text file. Save it as UTF-8.")
    return str(match)


def cell_cleaner(text: str) -> Callable[[str], str]:
    """Return `as_seen`, or a quicker function that does the same for every part of this text."""
    is_plain = text.isascii() and not any(character in text for character in _INVISIBLE)
    return str.strip if is_plain else as_seen


def as_seen(text: str) -> str:
    """Return a cell's text without what cannot be seen, so that what looks equal is equal."""
    text = text.strip().strip(_INVISIBLE).strip()
    if text.isascii():
        return text
    # East Asian keyboards type wide letters and digits. Inside a longer text, a file's name
    # perhaps, they are kept.
    return unicodedata.normalize("NFKC" if _FULL_WIDTH.fullmatch(text) else "NFC", text)
