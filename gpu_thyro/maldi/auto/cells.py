"""Which pixels hold thyrocytes: learned from masks where there are some, or else with no labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from gpu_thyro.learn.folds import class_balanced
from gpu_thyro.learn.ridge import fit_ridges
from gpu_thyro.maldi.auto.materials import Found, Material, find_materials
from gpu_thyro.maldi.auto.panel import Panel
from gpu_thyro.maldi.auto.quantiles import quantile_of_columns

# A cube of fewer pixels is a set of replicates, and not a picture.
LEAST_PIXELS_OF_PICTURE = 30
_LEAST_PEAKS, _LEAST_SHARE_OF_PEAKS, _RIVALS = 5, 0.15, 2
_MOST_BACKGROUND, _LEAST_SHARE_WITHOUT, _LEAST_SHARE_BESIDE_BLOOD = 0.2, 0.2, 0.05
_PRESENT, _POOR, _LEAST_POOR_SHARE = 0.15, 0.6, 0.25
_THIN_BLOOD, _LEAST_SHARE_OF_TISSUE = 0.25, 1 / 3
_FILTER_PENALTY, _LEAST_DICE = 0.03, 0.7
_USUAL_LEVEL, _CLEAR_LEVEL = 4.0, 1.4


class Content(IntEnum):
    """What a pixel holds. Where it holds several things, it is the last of them."""

    UNUSABLE = 0
    GLASS = 1
    OTHER = 2
    BLOOD = 3
    CELLS = 4


class SampledCube(NamedTuple):
    strengths: np.ndarray
    in_mask: np.ndarray | None


@dataclass(frozen=True)
class MaskFilter:
    """A logistic filter that was fitted to the pixels inside and outside of masks."""

    slopes: np.ndarray
    intercept: float

    @classmethod
    def learn(cls, strengths: np.ndarray, in_mask: np.ndarray) -> Self | None:
        """Return None if spectra cannot tell the masks' pixels from the others."""
        if in_mask.all() or not in_mask.any():
            return None
        x, inside = np.log1p(strengths), in_mask.astype(int)
        weights = class_balanced(np.ones(len(x)), inside)[:, None] / len(x)
        penalties = np.full((x.shape[1], 1), _FILTER_PENALTY)
        slopes = fit_ridges(x - x.mean(axis=0), inside, weights, penalties, "sklearn")[:, 0]
        scores = x @ slopes
        order = np.argsort(-scores, kind="stable")
        dice = 2 * np.cumsum(inside[order]) / (np.arange(1, len(x) + 1) + inside.sum())
        best = int(dice[:-1].argmax())
        # Calling every pixel a cell scores well too, where the masks cover most of their cubes.
        if 1 - dice[best] > min(1 - _LEAST_DICE, (1 - dice[-1]) / 2):
            return None
        cut_off = scores[order[best : best + 2]].mean()
        scale = (_USUAL_LEVEL - 1) / max(np.median(scores[order[: best + 1]]) - cut_off, 1e-6)
        return cls(slopes * scale, float(1 - cut_off * scale))

    def level(self, strengths: np.ndarray) -> np.ndarray:
        """Each pixel's level, which like a material's is above 1 where there are cells."""
        return np.einsum("pj,j->p", np.log1p(strengths), self.slopes) + self.intercept


@dataclass(frozen=True)
class CellFinder:
    cells: Material | MaskFilter
    blood: Material | None
    others: tuple[Material, ...]
    least_pixels: int

    def background(self, strengths: np.ndarray) -> np.ndarray:
        """Each pixel's `Content`, leaving its cells aside."""
        contents = np.full(len(strengths), Content.GLASS, np.int8)
        for material in self.others:
            contents[material.level(strengths) > 1] = Content.OTHER
        if self.blood:
            contents[self.blood.level(strengths) > 1] = Content.BLOOD
        return contents

    def shortage(self, levels: np.ndarray, share_seen: float = 1.0) -> str | None:
        """Why cell pixels of these levels are too few, if they are."""
        if len(levels) < self.least_pixels * share_seen or not len(levels):
            return f"too few cells: {len(levels)} cell pixels, and {self.least_pixels} are needed"
        # Among very many pixels, noise alone lifts some just over the cut-off.
        if np.quantile(levels, 0.75) < _CLEAR_LEVEL:
            return f"too few cells: {len(levels)} pixels show only faint traces of them"
        return None


def learn_finders(
    cubes: Sequence[SampledCube], panel: Panel, least_pixels: int
) -> list[CellFinder | None]:
    """Return the likely ways to find the cells, the likeliest first. None keeps every pixel.

    Without masks, the thyrocytes are taken to be the material, other than blood, of most peaks.
    """
    images = [cube.strengths for cube in cubes if len(cube.strengths) >= LEAST_PIXELS_OF_PICTURE]
    if not images or 2 * len(images) < len(cubes):
        return [None]
    found, strengths = find_materials(images, panel.mz, panel.is_centroid), np.concatenate(images)
    blood = next((each.material for each in found if each.is_blood), None)
    # The matrix's own ions are strongest on bare glass, and are no material.
    richness = _richness(strengths)
    emptiest = strengths[np.argsort(richness)[: len(strengths) // 10]]
    found = [
        each
        for each in found
        if not each.is_blood and np.median(each.material.level(emptiest)) <= 1
    ]

    def finder(cells: Material | MaskFilter) -> CellFinder:
        others = tuple(each.material for each in found if each.material is not cells)
        return CellFinder(cells, blood, others, least_pixels)

    if masked := [cube for cube in cubes if cube.in_mask is not None]:
        of_masked, in_mask = (np.concatenate(part) for part in zip(*masked, strict=True))
        if mask_filter := MaskFilter.learn(of_masked, in_mask):
            return [finder(mask_filter)]
    # A centroid that is absent may only have missed the instrument's threshold.
    if not found or (panel.is_centroid and not blood):
        return [None]
    if panel.is_centroid and blood and _is_only_hidden_by(blood, found[0].material, strengths):
        return [None]
    least_without = _LEAST_SHARE_BESIDE_BLOOD if blood else _LEAST_SHARE_WITHOUT
    is_smeared = partial(_is_smeared, images, richness, least_without)
    if not is_smeared(found[0]):
        return [None]
    likely = [found[0], *filter(is_smeared, found[1 : 1 + _RIVALS])]
    # Beside blood, the cubes are surely smears.
    return [*(finder(each.material) for each in likely), *([] if blood else [None])]


def _is_only_hidden_by(blood: Material, material: Material, strengths: np.ndarray) -> bool:
    """Whether a material is a tissue that lies everywhere, and seems absent under thick blood.

    Blood suppresses other ions, and a peak picker then cuts them away. A smear lacks cells where
    its blood is thin too. Cells that merely displace blood are told by how few pixels they fill.
    """
    holds, thickness = material.level(strengths) > 1, blood.level(strengths)
    is_thin = thickness <= np.quantile(thickness, _THIN_BLOOD)
    return bool(
        np.mean(~holds[is_thin]) < _LEAST_SHARE_WITHOUT and holds.mean() > _LEAST_SHARE_OF_TISSUE
    )


def _is_smeared(
    cubes: Sequence[np.ndarray], richness: np.ndarray, least_without: float, found: Found
) -> bool:
    """Whether a material lies in patches, between which there is little of it or of anything.

    Regions of a tissue differ too, but nearly all of its peaks are everywhere.
    """
    if found.peaks < max(_LEAST_PEAKS, _LEAST_SHARE_OF_PEAKS * min(cubes[0].shape[1], 200)):
        return False
    levels = [found.material.level(cube) for cube in cubes]
    level = np.concatenate(levels)
    holds = level > 1
    if not holds.any() or np.mean(~holds) < least_without:
        return False
    is_patchy = [0 < np.mean(of_cube > 1) < 1 - least_without / 4 for of_cube in levels]
    return bool(
        np.mean(is_patchy) >= 0.5
        and np.median(level[~holds]) <= _MOST_BACKGROUND * np.median(level[holds])
        and np.mean(richness[~holds] < _POOR * np.median(richness[holds])) >= _LEAST_POOR_SHARE
    )


def _richness(strengths: np.ndarray) -> np.ndarray:
    """How many peaks each pixel shows. Those that hardly ever clear the noise are left out."""
    top = quantile_of_columns(strengths, 0.98)
    is_clear = top >= min(1 / _PRESENT, np.median(top))
    return np.sum(strengths > np.where(is_clear, _PRESENT * top, np.inf), axis=1)
