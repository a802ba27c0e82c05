"""One cube's pictures: what its pixels hold, and the ions that the model weighs most."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.colors import ListedColormap

from gpu_thyro.maldi import images
from gpu_thyro.maldi.auto.cells import Content
from gpu_thyro.maldi.auto.model import AutoModel, Examined
from gpu_thyro.maldi.figures import mz_label
from gpu_thyro.modality.panels import NEUTRAL_COLOUR

# They differ in lightness as well as in hue, and are in the reverse order of `Content`.
CONTENT_KEY = {
    "Cells": "#117755",
    "Blood": "#DD7788",
    "Other": "#E9D985",
    "Glass": "#E6E6E6",
    "Unusable": NEUTRAL_COLOUR,
}
CONTENT_COLOURS = images.Palette(ListedColormap(list(reversed(CONTENT_KEY.values()))))
_IONS_SHOWN, _BRIGHTEST = 6, 3
ION_SCALE = images.Scale("0", "Multiples of the training cells' mean", f"{_BRIGHTEST}")


def shades_of(contents: np.ndarray) -> np.ndarray:
    return (contents + 0.5) / len(Content)


def contents_png(cube: Examined) -> bytes:
    note = f"{cube.cell_pixels:,} of {len(cube.contents):,} pixels are taken for cells."
    key = dict(zip(CONTENT_KEY, shades_of(np.arange(len(Content)))[::-1], strict=True))
    panes = [("", shades_of(cube.contents))]
    return images.keyed_png(cube.coordinates, panes, CONTENT_COLOURS, key, note)


def pictured_peaks(model: AutoModel) -> np.ndarray:
    """The panel's peaks of which `Ions` needs each pixel's strength."""
    return model.columns[:_IONS_SHOWN]


@dataclass(frozen=True)
class Ions:
    """A cube's values of the model's heaviest peaks, on a scale that the model fixes for all."""

    cube: Examined
    names: list[str]
    effects: list[str]
    shades: np.ndarray
    """Ions by pixels, from 0 to 1. They are NaN where a pixel is unusable."""

    @classmethod
    def of(cls, cube: Examined, model: AutoModel) -> Self:
        """The cube must have been examined with the model's `pictured_peaks`."""
        heaviest = model.heaviest[:_IONS_SHOWN]
        brightest = _BRIGHTEST * model.scorer.composition.usual[heaviest]
        shades = np.minimum(cube.pictured / brightest, 1)
        names = [f"m/z {mz_label(mz)}" for mz in cube.reading.panel.mz[pictured_peaks(model)]]
        signs = np.where(model.scorer.slopes[heaviest] > 0, "raises", "lowers")
        return cls(cube, names, [f"{sign} the risk" for sign in signs], shades.T)

    def png(self, across: int = _IONS_SHOWN // 2) -> bytes:
        """Two rows of the heaviest ions."""
        titles = map(" ".join, zip(self.names, self.effects, strict=True))
        panes = list(zip(titles, self.shades, strict=True))[: 2 * across]
        is_cell, note = self.cube.contents == Content.CELLS, "Dark grey: unusable."
        if not is_cell.any() or is_cell[self.cube.contents != Content.UNUSABLE].all():
            is_cell = None
        else:
            note = f"White lines go around the cells. {note}"
        return images.keyed_png(
            self.cube.coordinates,
            panes,
            images.ION_COLOURS,
            ION_SCALE,
            note,
            outlined=is_cell,
            most_across=across,
        )
