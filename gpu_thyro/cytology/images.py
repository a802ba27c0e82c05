"""Reading a microscope field of any common format as 8-bit RGB."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from gpu_thyro.cytology.colours import as_rgb
from gpu_thyro.cytology.formats import SLIDE_FORMATS, TIFF_SUFFIXES, lacking_format
from gpu_thyro.cytology.refusals import check_size, decoding, stack_error
from gpu_thyro.cytology.tiff.layout import TiffImage, main_image
from gpu_thyro.cytology.tiff.pixels import read_whole
from gpu_thyro.errors import DamagedFileError

_PILLOW_FORMATS = ("PNG", "JPEG", "BMP")
_END_OF_JPEG = b"\xff\xd9"


def read_image(path: str | PathLike[str]) -> np.ndarray:
    """Read a microscope field as 8-bit RGB.

    Grey, palette, CMYK and YCbCr images are converted, as is colour stored in three planes. 16-bit
    images are scaled by the camera's bit depth, and transparent pixels of a PNG or TIFF are white.

    Parameters
    ----------
    path : str or path-like
        A PNG, JPEG, BMP or TIFF file of at least 32 pixels a side, and at most 80 million pixels.

    Returns
    -------
    numpy.ndarray of uint8
        The pixels, with shape (height, width, 3) and levels from 0 to 255.

    Raises
    ------
    DamagedFileError
        If the file cannot be read or decoded, is too small or too large, is a stack of planes, or
        is a scanner's slide.
    """
    return read_field(Path(path))[0]


def read_field(path: Path) -> tuple[np.ndarray, float]:
    """Return the RGB pixels, and the pixel size in micrometres that the header states, or NaN."""
    with _opened(path) as image:
        if isinstance(image, TiffImage):
            return read_whole(image, path), image.pixel_size_um
        return _decoded(image, path), math.nan


def check_image(path: Path) -> float:
    """Return the pixel size in micrometres that the header states, or NaN, and decode no pixels.

    Raise `DamagedFileError` for any fault that the header shows.
    """
    with _opened(path) as image:
        return image.pixel_size_um if isinstance(image, TiffImage) else math.nan


def count_pixels(path: Path) -> int:
    """Read the field's size from its header."""
    with _opened(path) as image:
        if isinstance(image, TiffImage):
            return image.page.imagewidth * image.page.imagelength
        return math.prod(image.size)


@contextmanager
def _opened(path: Path) -> Iterator[TiffImage | Image.Image]:
    """Open a field, and check its header."""
    _check_format(path)
    with decoding(path):
        if path.suffix.lower() in TIFF_SUFFIXES:
            with tifffile.TiffFile(path) as tiff:
                image = main_image(tiff, path)
                check_size(path, image.page.imagewidth, image.page.imagelength)
                yield image
        else:
            with Image.open(path, formats=_PILLOW_FORMATS) as picture:
                check_size(path, *picture.size)
                if picture.format == "PNG" and getattr(picture, "is_animated", False):
                    raise stack_error(path)
                yield picture


def _decoded(picture: Image.Image, path: Path) -> np.ndarray:
    if picture.format == "PNG":
        # Pillow would keep only the high byte of a 12-bit camera's 16-bit colour.
        channels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        return as_rgb(channels, colours=1 if channels.shape[2] < 3 else 3, has_alpha=True)
    if picture.format == "JPEG" and picture.mode == "RGB" and "progressive" not in picture.info:
        # This is Pillow's decoder too, without the copies that hold the GIL. But it accepts a file
        # that is cut short, or a progressive one with scans lost, so those are left to Pillow.
        encoded = path.read_bytes()
        if encoded.endswith(_END_OF_JPEG):
            return imagecodecs.jpeg8_decode(encoded, outcolorspace="RGB")
    return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _check_format(path: Path) -> None:
    """Refuse slides by their names, since some begin with a preview that would pass for a field."""
    if lacking := lacking_format(path):
        raise DamagedFileError(f"{path.name} is {lacking}")
    if slide := SLIDE_FORMATS.get(path.suffix.lower()):
        raise DamagedFileError(
            f"{path.name} is {slide}, and not one field. Name it in a study's sheet."
        )
    if path.suffix.lower() == ".dat":
        raise DamagedFileError(
            f"{path.name} is not an image. If it is part of a MIRAX slide, name the .mrxs file, "
            "which belongs beside its folder."
        )
