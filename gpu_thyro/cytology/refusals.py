"""The limits of images and slides, and the errors that their readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from gpu_thyro.errors import DamagedFileError

MIN_SIDE = 32
MAX_PIXELS = 80_000_000
MAX_SLIDE_PIXELS = 400_000**2


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn any failure of a library on this file into `DamagedFileError`."""
    try:
        yield
    except DamagedFileError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except UnidentifiedImageError:
        raise DamagedFileError(f"{path.name} is not a PNG, JPEG or BMP image.") from None
    except Exception as error:  # Each codec fails in its own way on a damaged file.
        raise DamagedFileError(
            f"{path.name} cannot be decoded ({error}). Export it again."
        ) from None


def check_size(path: Path, width: int, height: int, most_pixels: int = MAX_PIXELS) -> None:
    if min(width, height) < MIN_SIDE:
        raise DamagedFileError(
            f"{path.name} is too small, at {width} x {height} pixels. Each side needs {MIN_SIDE}."
        )
    if width * height > most_pixels:
        raise _too_large(path, most_pixels)


def checked_field(rgb: np.ndarray) -> np.ndarray:
    """Return a notebook's array as the loops need it, or raise `ValueError` if it is no field."""
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        raise ValueError(f"Expected 8-bit RGB as `read_image` gives, not {rgb.dtype} {rgb.shape}.")
    if min(rgb.shape[:2]) < MIN_SIDE or rgb[..., 0].size > MAX_PIXELS:
        raise ValueError(
            f"A field needs {MIN_SIDE} pixels a side, and at most {MAX_PIXELS:,} in all."
        )
    return np.ascontiguousarray(rgb)


def stack_error(path: Path) -> DamagedFileError:
    return DamagedFileError(f"{path.name} is a stack of planes. Save each field as one RGB image.")


def _too_large(path: Path, most_pixels: int = MAX_PIXELS) -> DamagedFileError:
    advice = (
        "Save it as a tiled TIFF, which is read as a slide."
        if most_pixels == MAX_PIXELS
        else "Export the smear in parts."
    )
    return DamagedFileError(
        f"{path.name} is too large: the limit is {most_pixels:,} pixels. {advice}"
    )
