"""The ways in which a crop is made to look like another lab's: its stain, lamp and camera."""

import io

import numpy as np
from PIL import Image, ImageFilter

from gpu_thyro.cytology.segmenter.architecture import INPUT_OF_LEVEL

_DENSITY_OF_LEVEL = np.log(256 / np.arange(1, 257, dtype=np.float32))


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def restained(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Another batch of stain, under another lamp, and at times before a grey camera."""
    mixing = np.diag(rng.lognormal(0, 0.09, 3)) + rng.normal(0, 0.04, (3, 3))
    saturation = rng.uniform(0.35, 1.25) if rng.random() < 0.4 else 1.0
    mixing = (saturation * mixing + (1 - saturation) / 3) * log_uniform(0.55, 1.5, rng)
    density = _DENSITY_OF_LEVEL.take(np.asarray(image)) @ mixing.astype(np.float32)
    exposure = rng.uniform(0.4, 0.85) if rng.random() < 0.25 else rng.uniform(0.85, 1.1)
    white = 255 * exposure * rng.lognormal(0, 0.14 if rng.random() < 0.25 else 0.04, 3)
    light = np.exp(-density) * white.astype(np.float32)
    if rng.random() < 0.5:
        bands = 3 if rng.random() < 0.5 else 1
        light += log_uniform(1, 9, rng) * rng.standard_normal((*light.shape[:2], bands), np.float32)
    image = Image.fromarray(light.clip(0, 255).astype(np.uint8))
    return image.convert("L").convert("RGB") if rng.random() < 0.07 else image


def photographed(image: Image.Image, crop_px: int, rng: np.random.Generator) -> Image.Image:
    """Blurred, sharpened or compressed, by amounts that suit its resizing to `crop_px`."""
    draw, pixel = rng.random(), image.width / crop_px
    if draw < 0.25:
        image = image.filter(ImageFilter.GaussianBlur(pixel * rng.uniform(0.4, 1.3)))
    elif draw < 0.4:
        image = image.filter(
            ImageFilter.UnsharpMask(rng.uniform(0.8, 2), int(rng.integers(40, 150)), 0)
        )
    elif draw < 0.55:
        coarse = (min(round(crop_px * rng.uniform(0.5, 0.9)), image.width),) * 2
        image = image.resize(coarse).resize(image.size)
    if rng.random() < 0.4:
        compressed = io.BytesIO()
        image.save(compressed, "JPEG", quality=int(rng.integers(45, 95)))
        image = Image.open(compressed)
    return image


def sensor_noise(crop_px: int, rng: np.random.Generator) -> np.ndarray:
    """A field with nothing in it but a sensor's noise, of any strength and coarseness."""
    knots = round(crop_px / log_uniform(1, 3, rng))
    spread = rng.normal(0, log_uniform(1, 90, rng), (knots, knots, rng.choice([1, 3])))
    levels = rng.uniform(0, 255) * rng.lognormal(0, 0.06, 3) + spread
    image = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
    return INPUT_OF_LEVEL[np.asarray(image.resize((crop_px, crop_px), Image.Resampling.BILINEAR))]
