"""What every picture of a field has: a scale bar, a key, lettering for any stain, and JPEG.

Pictures are arrays, and Pillow only letters small pieces that are used again and again. Its drawing
and its encoder hold the GIL, and would keep the other workers waiting.
"""

import math
from collections.abc import Mapping
from functools import cache, lru_cache

import imagecodecs
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gpu_thyro.compute.jit import compiled

Colour = tuple[int, int, int]
Key = Mapping[str, Colour]
"""What each colour of outline means."""

SHOWN_FIELDS = 12
"""A slide has thousands of fields. Only this many, the most cellular, keep an overlay."""

LONGEST_SIDE = 1400
_THUMBNAIL_SIDE = 320


def shrunk(rgb: np.ndarray, step: int) -> np.ndarray:
    """A copy of every so many rows and columns, to draw on."""
    return rgb.copy() if step == 1 else _every(np.ascontiguousarray(rgb), step)


@compiled
def _every(rgb: np.ndarray, step: int) -> np.ndarray:
    """NumPy takes several times as long to copy them."""
    small = np.empty((-(-len(rgb) // step), -(-rgb.shape[1] // step), 3), np.uint8)
    for y in range(len(small)):
        for x in range(small.shape[1]):
            for channel in range(3):
                small[y, x, channel] = rgb[y * step, x * step, channel]
    return small


@compiled
def draw_dot(picture: np.ndarray, x: int, y: int, width: int, colour: np.ndarray) -> None:
    """Fill a square of this width around a pixel, as far as it lies in the picture."""
    top, left = y - width // 2, x - width // 2
    for row in range(max(top, 0), min(top + width, picture.shape[0])):
        for column in range(max(left, 0), min(left + width, picture.shape[1])):
            for channel in range(3):
                picture[row, column, channel] = colour[channel]


@cache
def font_of(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def letters_for(picture_width: int) -> int:
    """A size of lettering that can still be read once the picture is shrunk to fit a page."""
    return 7 + max(4, picture_width // 90)


def add_scale_bar(picture: np.ndarray, step: float, pixel_size_um: float) -> None:
    """Draw a bar at the bottom left. One pixel of the picture is `step` pixels of the image."""
    height, width, _ = picture.shape
    size, unit = (1.0, "px") if math.isnan(pixel_size_um) else (pixel_size_um, "um")
    longest = width * step * size / 5
    power = 10.0 ** math.floor(math.log10(longest))
    length = max(factor * power for factor in (1, 2, 5) if factor * power <= longest)
    text = f"{length / 1000:g} mm" if unit == "um" and length >= 1000 else f"{length:g} {unit}"
    plate = _scale_bar(round(length / size / step), text, letters_for(width))[-height:, :width]
    picture[height - len(plate) :, : plate.shape[1]] = plate


@lru_cache(maxsize=256)
def _scale_bar(length_px: int, text: str, letters: int) -> np.ndarray:
    """The bar is on a white plate, so that it shows on any stain."""
    margin, thickness, top = letters // 3, max(2, letters // 4), 4 * letters // 3
    width = int(max(length_px, font_of(letters).getlength(text))) + 2 * margin + 1
    plate = Image.new("RGB", (width, top + thickness + margin), "white")
    plate.paste("black", (margin, top, margin + length_px, top + thickness))
    ImageDraw.Draw(plate).text((margin, top - margin), text, "black", font_of(letters), "ls")
    return np.asarray(plate)


@lru_cache(maxsize=32)
def _key_strip(width: int, key: tuple[tuple[str, Colour], ...]) -> np.ndarray:
    """A white strip, in which the key runs over as many lines as it needs."""
    letters = letters_for(width)
    places, left, line = list[tuple[int, int]](), letters // 2, 0
    for meaning, _ in key:
        length = round(font_of(letters).getlength(meaning)) + 2 * letters
        if places and left + length > width:
            left, line = letters // 2, line + 1
        places.append((left, letters + line * 3 * letters // 2))
        left += length + letters
    strip = Image.new("RGB", (width, places[-1][1] + letters), "white")
    draw = ImageDraw.Draw(strip)
    for (meaning, colour), (left, y) in zip(key, places, strict=True):
        draw.rectangle((left, y - letters // 4, left + 1.5 * letters, y + letters // 4), colour, 0)
        draw.text((left + 2 * letters, y), meaning, "black", font_of(letters), "lm")
    return np.asarray(strip)


def overlay_jpeg(picture: np.ndarray, step: float, pixel_size_um: float, key: Key) -> np.ndarray:
    """An outlined picture that can be judged alone. It has none of its source's metadata."""
    page = np.vstack([picture, _key_strip(picture.shape[1], tuple(key.items()))])
    add_scale_bar(page[: len(picture)], step, pixel_size_um)
    return as_jpeg(page)


def thumbnail_jpeg(picture: np.ndarray, step: float, pixel_size_um: float) -> np.ndarray:
    smaller = -(-max(picture.shape[:2]) // _THUMBNAIL_SIDE)
    thumbnail = np.array(Image.fromarray(picture).reduce(smaller))
    add_scale_bar(thumbnail, step * smaller, pixel_size_um)
    return as_jpeg(thumbnail)


def as_jpeg(picture: np.ndarray) -> np.ndarray:
    # Subsampled colour would wash thin lines out.
    return np.frombuffer(imagecodecs.jpeg8_encode(picture, 80, subsampling="444"), np.uint8)
