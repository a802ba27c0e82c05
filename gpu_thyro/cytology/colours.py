"""Turning a decoder's channels into 8-bit RGB."""

import numpy as np
from PIL import Image

_CAMERA_BITS = (8, 10, 12, 14, 16)
# Converting a whole image at once would take several times its memory.
_PIXELS_AT_ONCE = 1 << 20


def as_rgb(channels: np.ndarray, colours: int, has_alpha: bool) -> np.ndarray:
    """Convert 1 or 3 leading channels of 8 or 16 bits. What is transparent becomes white."""
    has_alpha = has_alpha and channels.shape[2] > colours
    if channels.dtype == np.uint8 and colours == 3 and not has_alpha:
        return np.ascontiguousarray(channels[..., :3])
    spare_bits = _camera_bits(channels[..., :colours]) - 8
    rgb = np.empty((*channels.shape[:2], 3), np.uint8)
    rows = max(1, _PIXELS_AT_ONCE // channels.shape[1])
    for top in range(0, len(channels), rows):
        band = channels[top : top + rows]
        colour = np.minimum(band[..., :colours] >> spare_bits, 255)
        if has_alpha:
            opacity = band[..., colours : colours + 1] / np.float32(np.iinfo(band.dtype).max)
            colour = np.rint(255 - (255 - colour) * opacity)
        rgb[top : top + rows] = colour
    return rgb


def rgb_from(mode: str, channels: np.ndarray) -> np.ndarray:
    """Convert channels of 8 or 16 bits from Pillow's mode `CMYK` or `YCbCr`."""
    height, width, _ = channels.shape
    high_bytes = np.empty((height, width, Image.getmodebands(mode)), np.uint8)
    spare_bits = 8 * (channels.itemsize - 1)
    np.right_shift(channels[..., : high_bytes.shape[2]], spare_bits, high_bytes, casting="unsafe")
    picture = Image.frombuffer(mode, (width, height), high_bytes, "raw", mode, 0, 1)
    return np.array(picture.convert("RGB"))


def _camera_bits(colour: np.ndarray) -> int:
    """Judge the camera's bit depth, often less than the file's, by how bright the glass is."""
    if colour.dtype == np.uint8:
        return 8
    # A few hot pixels must not decide it.
    bright = np.quantile(colour[::4, ::4], 0.999)
    return next(bits for bits in _CAMERA_BITS if bright < 1 << bits)
