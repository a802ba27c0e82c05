"""Real and simulated fields with their targets, and the altered crops that train the network."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.segmentation import find_boundaries

from gpu_thyro.cytology.segmenter.architecture import DIAMETER_PX, INPUT_OF_LEVEL, NUCLEUS, SIZE
from training.alterations import log_uniform, photographed, restained, sensor_noise
from training.scenes import simulate_scene, with_blood

CROP_PX = 80
REAL_CROPS, SIMULATED_CROPS = 4, 8
# A core begins at this share of the way from a nucleus's outline to its deepest pixel.
_CORE_DEPTH = 0.4
_LEVELS_PER_OCTAVE = 32
# Crops at quite the wrong scale teach the size output, on which the search for the scale relies.
_WRONG_SCALE_SHARE, _WRONG_SCALE_WEIGHT = 0.16, 0.4
_FIRST_SCENES, _SCENES_IN_USE, _STEPS_PER_SCENE = 40, 300, 3
_OF_FIELDS, _OF_SCENE, _OF_STEP = range(3)
_HELD_OUT_EVERY = 5
# After this step, every batch has crops of the kinds that are still got wrong.
_LAST_PLAIN_STEP = 10_500

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The inputs, the targets, and each crop's weight in the loss."""
Crop = tuple[np.ndarray, np.ndarray, np.float32]


@dataclass(frozen=True)
class Example:
    image: Image.Image
    targets: Image.Image
    """The network's three maps as the bands of an image, so that they turn and zoom with it."""
    diameter: float

    @classmethod
    def of(cls, rgb: np.ndarray, labels: np.ndarray, diameter: float) -> Self:
        is_nucleus = labels > 0
        is_rim = find_boundaries(labels, mode="inner")
        depth = (ndimage.distance_transform_edt(is_nucleus & ~is_rim) + 0.5) * is_nucleus
        deepest = np.zeros(labels.max() + 1)
        np.maximum.at(deepest, labels[is_nucleus], depth[is_nucleus])
        core = (depth - np.maximum(_CORE_DEPTH * deepest, 0.9)[labels] + 0.5).clip(0, 1)
        diameters = 2 * np.sqrt(np.maximum(np.bincount(labels.ravel()), 1) / np.pi)
        size = (_LEVELS_PER_OCTAVE * np.log2(diameters)).clip(0, 255)[labels]
        bands = np.dstack([255 * is_nucleus, 255 * core * is_nucleus, size * is_nucleus])
        return cls(Image.fromarray(rgb), Image.fromarray(bands.astype(np.uint8)), diameter)

    def turned(self, degrees: float) -> "Example":
        """The largest square that is still filled after the turn."""
        angle, (width, height) = np.radians(degrees), self.image.size
        half = int(min(width, height) / (abs(np.cos(angle)) + abs(np.sin(angle))) / 2) - 1
        box = width // 2 - half, height // 2 - half, width // 2 + half, height // 2 + half
        image = self.image.rotate(degrees, Image.Resampling.BICUBIC).crop(box)
        targets = self.targets.rotate(degrees, Image.Resampling.BILINEAR).crop(box)
        return Example(image, targets, self.diameter)

    def bloodied(self, rng: np.random.Generator) -> "Example":
        is_nucleus = np.asarray(self.targets.getchannel(NUCLEUS)) > 127
        rgb = with_blood(np.asarray(self.image), is_nucleus, self.diameter, rng)
        return Example(Image.fromarray(rgb), self.targets, self.diameter)


def real_fields(data: Path, *, held_out: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """The fields of masks_train with their labels. Every fifth is held out of training."""
    masks = sorted((data / "masks_train").glob("*_nuclei.png"))
    if not masks:
        raise SystemExit(f"{data} holds no masks_train/*_nuclei.png.")
    return [
        (
            np.asarray(Image.open(mask.with_name(mask.name.replace("_nuclei", ""))).convert("RGB")),
            ndimage.label(np.asarray(Image.open(mask).convert("L")) > 127)[0],
        )
        for number, mask in enumerate(masks)
        if (number % _HELD_OUT_EVERY == 1) == held_out
    ]


class Batches:
    """Each step's batch depends only on the seed and the step, so a run can be resumed."""

    def __init__(self, data: Path, seed: int) -> None:
        self._seed, self._real = seed, []
        rng = np.random.default_rng([seed, _OF_FIELDS])
        for rgb, labels in real_fields(data, held_out=False):
            diameter = 2 * np.sqrt(np.median(np.bincount(labels.ravel())[1:]) / np.pi)
            upright = Example.of(rgb, labels, diameter)
            turned = [upright.turned(angle) for angle in rng.uniform(8, 82, 10)]
            self._real += [upright] * 6 + turned[:6] + [field.bloodied(rng) for field in turned[6:]]

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, _OF_STEP, step])
        picks = rng.choice(len(self._real), REAL_CROPS)
        crops = [_real_crop(self._real[pick], rng) for pick in picks]
        # A scene costs as much as a dozen crops, so each serves for a while.
        newest = _FIRST_SCENES + step // _STEPS_PER_SCENE
        picks = rng.integers(max(newest - _SCENES_IN_USE, 0), newest, SIMULATED_CROPS)
        crops += [_simulated_crop(_scene(self._seed, pick), rng) for pick in picks.tolist()]
        if step > _LAST_PLAIN_STEP:
            crops[-2:] = _hard_crops(self._real[rng.integers(len(self._real))], rng)
        inputs, targets, weights = map(np.stack, zip(*crops, strict=True))
        return inputs, targets, weights


@lru_cache(2 * _SCENES_IN_USE)
def _scene(seed: int, number: int) -> Example:
    rng = np.random.default_rng([seed, _OF_SCENE, number])
    side, diameter = 208, rng.uniform(13, 19)
    if rng.random() < _WRONG_SCALE_SHARE:
        is_small = rng.random() < 0.3
        side, diameter = (112, rng.uniform(5, 7)) if is_small else (208, log_uniform(26, 80, rng))
    return Example.of(*simulate_scene(side, diameter, rng), diameter)


def _wanted_diameter(rng: np.random.Generator) -> float:
    return DIAMETER_PX * float(np.clip(rng.lognormal(0, 0.22), 0.62, 1.7))


def _simulated_crop(scene: Example, rng: np.random.Generator) -> Crop:
    if 13 <= scene.diameter <= 19:
        return _crop(scene, _wanted_diameter(rng) / scene.diameter, 1.0, rng)
    return _crop(scene, rng.uniform(0.72, 1.0), _WRONG_SCALE_WEIGHT, rng)


def _real_crop(field: Example, rng: np.random.Generator) -> Crop:
    if rng.random() < _WRONG_SCALE_SHARE:
        zoom = log_uniform(0.2, 0.7, rng) if rng.random() < 0.6 else log_uniform(2.3, 6, rng)
        return _crop(field, zoom, _WRONG_SCALE_WEIGHT, rng, most_places=6)
    return _crop(field, _wanted_diameter(rng) / field.diameter, 1.5, rng, most_places=6)


def _hard_crops(field: Example, rng: np.random.Generator) -> list[Crop]:
    """Nuclei of about twice the usual width, and fine, dark noise, which resembles chromatin."""
    zooms = DIAMETER_PX * rng.uniform(1.5, 2.7, 2) / field.diameter
    large = [_crop(field, zoom, 0.7, rng, most_places=12) for zoom in zooms]
    bands = 1 if rng.random() < 0.7 else 3
    spread = rng.normal(0, log_uniform(12, 100, rng), (CROP_PX, CROP_PX, bands))
    spread = ndimage.gaussian_filter(spread, rng.uniform(0, 0.7), axes=(0, 1))
    levels = rng.uniform(0, 170) * rng.lognormal(0, 0.1 * rng.integers(2), 3) + spread
    noise = INPUT_OF_LEVEL.take(levels.clip(0, 255).astype(np.uint8))
    return [*large, (noise, np.zeros_like(noise), np.float32(1))]


def _crop(
    example: Example, zoom: float, weight: float, rng: np.random.Generator, most_places: int = 2
) -> Crop:
    side = min(round(CROP_PX / zoom), *example.image.size)
    # The crop is the fullest of a few random places. If it were always centred on a nucleus, the
    # network would learn that every dark spot is one.
    places = rng.integers(1, most_places + 1)
    corners = rng.integers(np.array(example.image.size) - side + 1, size=(places, 2))
    box = max(
        ((x, y, x + side, y + side) for x, y in corners),
        key=lambda box: np.asarray(example.targets.crop(box).getchannel(NUCLEUS)).sum(),
    )
    image = photographed(restained(example.image.crop(box), rng), CROP_PX, rng)
    size, filters = (CROP_PX, CROP_PX), (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC)
    inputs = INPUT_OF_LEVEL.take(np.asarray(image.resize(size, filters[rng.integers(2)])))
    targets = np.asarray(example.targets.crop(box).resize(size, filters[0]), np.float32) / 255
    # Resampling blended each size with the background's zero, in proportion to its cover.
    octaves = (
        targets[..., SIZE] / np.maximum(targets[..., NUCLEUS], 0.01) * 255 / _LEVELS_PER_OCTAVE
    )
    targets[..., SIZE] = octaves + np.log2(CROP_PX / side / DIAMETER_PX)
    if rng.random() < 0.02:
        inputs, targets = sensor_noise(CROP_PX, rng), np.zeros_like(targets)
    down, across = rng.choice([-1, 1], 2)
    order = (1, 0, 2) if rng.random() < 0.5 else (0, 1, 2)
    flipped = np.s_[::down, ::across]
    return inputs[flipped].transpose(order), targets[flipped].transpose(order), np.float32(weight)
