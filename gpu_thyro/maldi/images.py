"""Pictures of a cube, at full size with a key and as thumbnails.

Every cube has several, so they are drawn with NumPy and Pillow, in one byte for each pixel.
Matplotlib would take longer than scoring the cube, and so would compressing them in full colour.
"""

import io
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps, get_data_path
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgba
from PIL import Image, ImageDraw, ImageFont

from gpu_thyro.modality.panels import NEGATIVE_COLOUR, NEUTRAL_COLOUR, POSITIVE_COLOUR, class_name
from gpu_thyro.study.labels import Classes

# A palette begins with these entries: clear white, dark grey, and greys from white down to black.
_NOT_MEASURED, _NO_VALUE, _WHITE, _GREYS = 0, 1, 2, 16
_FIRST_SHADE = _WHITE + _GREYS
_MOST_SHADES = 256 - _FIRST_SHADE

_FONT = str(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
_MAP_SIDE, _PANE_SIDE, _MARGIN = 520, 280, 24
_LEAST_OUTLINED_ZOOM = 4
_LONGEST_SIDE = 2000
_TIC_SIDE = 400
_MOST_CLASSES = 10
_THUMBNAIL_SIDE = 160


class Palette:
    """The colours of a picture: its greys, and then the shades of a colour map."""

    def __init__(self, colours: Colormap) -> None:
        self.colours, self.shades = colours, min(colours.N, _MOST_SHADES)
        greys = np.linspace((1, 1, 1, 1), (0, 0, 0, 1), _GREYS)
        shades = colours(np.linspace(0, 1, self.shades))
        entries = np.vstack([(1, 1, 1, 0), to_rgba(NEUTRAL_COLOUR), greys, shades])
        self.rgba = np.rint(255 * entries).astype(np.uint8)

    def entries(self, values: np.ndarray) -> np.ndarray:
        """The entry for each value from 0 to 1."""
        return _FIRST_SHADE + (values * self.shades).clip(0, self.shades - 1).astype(np.uint8)


RISK_COLOURS = Palette(
    LinearSegmentedColormap.from_list("risk", [NEGATIVE_COLOUR, "#E8E4DA", POSITIVE_COLOUR])
)
ION_COLOURS = Palette(colormaps["viridis"])


class Scale(NamedTuple):
    """A key that is a bar of colours, with words under its ends and its middle."""

    low: str
    title: str
    high: str


class _Layout:
    """Where a cube's pixels lie in a picture of at most `longest_side` cells each way."""

    def __init__(self, coordinates: np.ndarray, longest_side: int) -> None:
        x, y = (axis - axis.min() for axis in coordinates.T)
        is_dense = (x == 1).any()
        spacing = 1 if is_dense else np.gcd(np.gcd.reduce(x), np.gcd.reduce(y))
        step = max(int(spacing), int(max(x.max(), y.max())) // longest_side + 1)
        self.shape = int(y.max()) // step + 1, int(x.max()) // step + 1
        self._cells = y // step * self.shape[1] + x // step

    def raster(self, values: np.ndarray, palette: Palette) -> np.ndarray:
        """The palette's entry for each cell.

        A cell that several pixels share takes their mean or, if the colours are a few classes, the
        highest.
        """
        has_value, size = ~np.isnan(values), self.shape[0] * self.shape[1]
        cells, values = self._cells[has_value], values[has_value]
        counts = np.bincount(cells, minlength=size)
        shown = np.bincount(cells, values, size) / np.maximum(counts, 1)
        if palette.shades <= _MOST_CLASSES:
            np.maximum.at(shown, cells, values)
        entries = np.full(size, _NOT_MEASURED, np.uint8)
        entries[self._cells] = _NO_VALUE
        entries[counts > 0] = palette.entries(shown[counts > 0])
        return entries.reshape(self.shape)

    def zoomed(
        self, values: np.ndarray, palette: Palette, side: int, outlined: np.ndarray | None = None
    ) -> Image.Image:
        """The raster, enlarged to about `side`, with a line around the `outlined` pixels."""
        zoom = max(1, side // max(self.shape))
        picture = self.raster(values, palette).repeat(zoom, axis=1).repeat(zoom, axis=0)
        if outlined is not None and zoom >= _LEAST_OUTLINED_ZOOM:
            is_inside = np.zeros(self.shape, bool)
            is_inside.flat[self._cells[outlined]] = True
            for lines, inside in ((picture, is_inside), (picture.T, is_inside.T)):
                is_edge = np.diff(inside, axis=0).repeat(zoom, axis=1)
                # Each line is one point longer than its cell, which closes the corners.
                is_edge[:, 1:] |= is_edge[:, :-1].copy()
                lines[zoom::zoom][is_edge] = _WHITE
        return Image.fromarray(picture)


def risk_label(classes: Classes) -> str:
    return f"Probability of {class_name(classes.positive)}"


def map_png(
    coordinates: np.ndarray,
    risks: np.ndarray,
    classes: Classes,
    note: str = "Dark grey: no call. White: not measured, or masked.",
) -> bytes:
    title = " ".join(risk_label(classes).split())[:50]
    return keyed_png(coordinates, [("", risks)], RISK_COLOURS, Scale("0", title, "1"), note)


def keyed_png(
    coordinates: np.ndarray,
    panes: Sequence[tuple[str, np.ndarray]],
    palette: Palette,
    key: Scale | Mapping[str, float],
    note: str,
    *,
    outlined: np.ndarray | None = None,
    most_across: int = 3,
) -> bytes:
    """Titled maps of values from 0 to 1, under their extent and above their key.

    The key is a scale, or values by name. y runs downward, as imzML has it. A line goes around
    the `outlined` pixels.
    """
    side = _MAP_SIDE if len(panes) == 1 else _PANE_SIDE
    across, heading = min(len(panes), most_across), _MARGIN * any(title for title, _ in panes)
    layout = _Layout(coordinates, _LONGEST_SIDE // across)
    maps = [layout.zoomed(values, palette, side, outlined) for _, values in panes]
    pitch_x = max(maps[0].width, side) + _MARGIN
    pitch_y = heading + maps[0].height + _MARGIN // 2
    width, below = across * pitch_x - _MARGIN, 2 * _MARGIN + -(-len(maps) // across) * pitch_y
    page = Image.new("L", (width + 2 * _MARGIN, below + 3 * _MARGIN), _WHITE)
    middle = _MARGIN + width // 2

    x, y = coordinates.T
    extent = f"x from {x.min()} to {x.max()}; y from {y.min()} down to {y.max()}"
    _write(page, middle, _MARGIN, extent)
    for number, ((title, _), picture) in enumerate(zip(panes, maps, strict=True)):
        row, column = divmod(number, across)
        centre, top = (_MARGIN + pitch_x) // 2 + column * pitch_x, 2 * _MARGIN + row * pitch_y
        _write(page, centre, top + heading // 2, title)
        page.paste(picture, (centre - picture.width // 2, top + heading))
    if isinstance(key, Scale):
        bar = palette.entries(np.linspace(0, 1, width))[None].repeat(_MARGIN // 2, axis=0)
        page.paste(Image.fromarray(bar), (_MARGIN, below))
        for place, anchor, text in zip((_MARGIN, middle, _MARGIN + width), "lmr", key, strict=True):
            _write(page, place, below + _MARGIN, text, anchor)
    else:
        level = below + _MARGIN // 2
        for number, (name, value) in enumerate(key.items()):
            left = _MARGIN + number * width // len(key)
            entry = int(palette.entries(np.array(value)))
            page.paste(entry, (left, level - 8, left + 17, level + 9))
            _write(page, left + _MARGIN, level, name, "l")
    _write(page, middle, below + 2 * _MARGIN + 6, note)
    page.putpalette(palette.rgba[:, :3].tobytes())
    return _png(page)


def plain_png(
    coordinates: np.ndarray, values: np.ndarray, palette: Palette, side: int = 2 * _MAP_SIDE
) -> bytes:
    """A map with no key, which is clear where nothing was measured."""
    picture = _Layout(coordinates, _LONGEST_SIDE).zoomed(values, palette, side)
    picture.putpalette(palette.rgba.tobytes(), "RGBA")
    return _png(picture)


def thumbnail(coordinates: np.ndarray, values: np.ndarray, palette: Palette) -> bytes:
    return _png(Image.fromarray(thumbnail_colours(coordinates, values, palette)))


def thumbnail_colours(coordinates: np.ndarray, values: np.ndarray, palette: Palette) -> np.ndarray:
    return palette.rgba[_Layout(coordinates, _THUMBNAIL_SIDE).raster(values, palette)]


def tic_shades(tic: np.ndarray) -> np.ndarray:
    """Ion currents as shares of their 99th percentile, so that a hot spot hides nothing."""
    is_usable = tic > 0
    brightest = np.quantile(tic[is_usable], 0.99) if is_usable.any() else 1.0
    return np.where(is_usable, tic / brightest, np.nan)


def tic_png(coordinates: np.ndarray, shades: np.ndarray) -> bytes:
    return plain_png(coordinates, shades, ION_COLOURS, _TIC_SIDE)


def _write(page: Image.Image, x: int, y: int, text: str, anchor: str = "m") -> None:
    """Write in black, with the text's left end, middle or right end at `x`."""
    if text:
        letters, is_inked, (left, top) = _lettering(text, f"{anchor}m")
        page.paste(letters, (x + left, y + top), is_inked)


# Nearly all the words are the same for every cube, and setting them is most of a picture's cost.
@lru_cache(maxsize=256)
def _lettering(text: str, anchor: str) -> tuple[Image.Image, Image.Image, tuple[int, int]]:
    """The text in the palette's greys, where it has ink, and its corner's offset."""
    font = ImageFont.truetype(_FONT, 14)
    left, top, right, bottom = map(int, font.getbbox(text, anchor=anchor))
    coverage = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(coverage).text((-left, -top), text, 255, font, anchor)
    greys = np.asarray(coverage) // (256 // _GREYS)
    return Image.fromarray(_WHITE + greys), Image.fromarray(greys > 0), (left, top)


def _png(picture: Image.Image) -> bytes:
    image = io.BytesIO()
    picture.save(image, format="png", compress_level=3)
    return image.getvalue()
