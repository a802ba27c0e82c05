"""Pictures of a cube: risk maps and ion-current images."""

import io
import threading

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgba
from matplotlib.ticker import MaxNLocator
from PIL import Image

from gpu_thyro.modality.panels import (
    NEGATIVE_COLOUR,
    NEUTRAL_COLOUR,
    POSITIVE_COLOUR,
    as_png,
    literal,
    new_figure,
)
from gpu_thyro.study.labels import Classes

RISK_COLOURS = LinearSegmentedColormap.from_list(
    "risk", [NEGATIVE_COLOUR, "#E8E4DA", POSITIVE_COLOUR]
)
# Matplotlib is not safe on several threads at once.
_DRAWING = threading.Lock()
_LONGEST_SIDE = 2000
_TIC_SIDE = 400
_THUMBNAIL_SIDE = 160


def map_png(coordinates: np.ndarray, risks: np.ndarray, classes: Classes) -> bytes:
    """A risk map with its axes and colour scale. y runs downward, as imzML has it."""
    colours, step = _raster(coordinates, risks, RISK_COLOURS, _LONGEST_SIDE)
    left, top = coordinates.min(axis=0) - step / 2
    height, width = colours.shape[:2]
    with _DRAWING:
        # Laid out by hand: Matplotlib's own layout would take longer than scoring the pixels.
        figure = new_figure(6, 4.8, fit=False)
        axes, scale = (
            figure.add_axes((0.12, 0.11, 0.7, 0.81)),
            figure.add_axes((0.85, 0.11, 0.03, 0.81)),
        )
        extent = left, left + width * step, top + height * step, top
        axes.imshow(colours, extent=extent, interpolation="nearest")
        axes.set(xlabel="x", ylabel="y")
        axes.set_title("Dark grey: no call. White: not measured, or masked.", fontsize=8)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        figure.colorbar(ScalarMappable(cmap=RISK_COLOURS), scale, label=_scale_label(classes))
        return as_png(figure)


def map_thumbnail(coordinates: np.ndarray, risks: np.ndarray) -> bytes:
    return _png(_raster(coordinates, risks, RISK_COLOURS, _THUMBNAIL_SIDE)[0], 1)


def map_legend(classes: Classes) -> bytes:
    figure = new_figure(4, 0.7)
    scale = ScalarMappable(cmap=RISK_COLOURS)
    figure.colorbar(scale, figure.subplots(), orientation="horizontal", label=_scale_label(classes))
    return as_png(figure)


def tic_images(coordinates: np.ndarray, tic: np.ndarray) -> tuple[bytes, bytes]:
    """The image and its thumbnail, from zero to the 99th percentile so a hot spot hides nothing."""
    is_usable = tic > 0
    brightest = np.quantile(tic[is_usable], 0.99) if is_usable.any() else 1.0
    shares = np.where(is_usable, tic / brightest, np.nan)
    full, small = (
        _raster(coordinates, shares, colormaps["viridis"], side)[0]
        for side in (_LONGEST_SIDE, _THUMBNAIL_SIDE)
    )
    return _png(full, max(1, _TIC_SIDE // max(full.shape[:2]))), _png(small, 1)


def _scale_label(classes: Classes) -> str:
    return f"Probability of {literal(classes.positive)}"


def _raster(
    coordinates: np.ndarray, values: np.ndarray, colours: Colormap, longest_side: int
) -> tuple[np.ndarray, int]:
    """An RGBA image, and how many positions one of its cells spans. Shared cells take the mean."""
    offsets = coordinates - coordinates.min(axis=0)
    step = max(int(np.gcd.reduce(offsets, axis=None)), int(offsets.max()) // longest_side + 1)
    x, y = (offsets // step).T
    shape = y.max() + 1, x.max() + 1
    cell, has_value = np.ravel_multi_index((y, x), shape), ~np.isnan(values)
    counts = np.bincount(cell[has_value], minlength=shape[0] * shape[1])
    sums = np.bincount(cell[has_value], values[has_value], len(counts))
    image = np.zeros((len(counts), 4), np.uint8)
    image[cell] = np.multiply(to_rgba(NEUTRAL_COLOUR), 255)
    image[counts > 0] = colours(sums[counts > 0] / counts[counts > 0], bytes=True)
    return image.reshape(*shape, 4), step


def _png(colours: np.ndarray, zoom: int) -> bytes:
    image = io.BytesIO()
    Image.fromarray(colours.repeat(zoom, axis=0).repeat(zoom, axis=1)).save(image, format="png")
    return image.getvalue()
