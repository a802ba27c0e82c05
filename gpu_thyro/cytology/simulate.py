"""Simulated liquid-based cytology fields, for the demo, the self-test and the benchmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

_GLASS, _STAIN = np.array([236.0, 229.0, 232.0]), np.array([0.95, 1.15, 0.6])
_NUCLEI_PER_MEGAPIXEL, _GROUPS_PER_MEGAPIXEL = 110, 9
FIELDS_PER_CASE = 3
# This makes the nuclei about 8 micrometres wide.
_PIXEL_SIZE_UM = "0.35"


@dataclass(frozen=True)
class Morphology:
    """What sets one case apart. A malignant one tends to larger, paler, more crowded nuclei."""

    radius_px: float
    darkness: float
    elongation: float
    crowding: float
    tint: tuple[float, ...] = (1.0, 1.0, 1.0)
    """How strongly its batch of stain absorbs red, green and blue, which no diagnosis affects."""

    @classmethod
    def random(cls, is_malignant: bool, rng: np.random.Generator, effect: float = 1.2) -> Self:
        radius, darkness, elongation, crowding = rng.normal(size=4) + effect * is_malignant
        return cls(
            radius_px=11.5 * np.exp(0.07 * radius),
            darkness=np.exp(-0.08 * darkness),
            elongation=0.14 * np.exp(0.2 * elongation),
            crowding=np.exp(0.3 * crowding),
        )

    def field(
        self, width: int, height: int, rng: np.random.Generator, zoom: float = 1.0
    ) -> np.ndarray:
        """Draw an RGB field. With the same seed, `zoom` shows the same nuclei at another scale."""
        megapixels = width * height / 1e6
        centres = [
            rng.random((rng.poisson(_NUCLEI_PER_MEGAPIXEL * megapixels), 2)) * (width, height)
        ]
        for _ in range(rng.poisson(_GROUPS_PER_MEGAPIXEL * megapixels * self.crowding)):
            spread = rng.normal(0, 1.3 * self.radius_px, (4 + rng.poisson(5 * self.crowding), 2))
            centres.append(rng.random(2) * (width, height) + spread)
        density = np.zeros((round(height * zoom), round(width * zoom)), np.float32)
        for x, y in np.concatenate(centres) * zoom:
            self._add_nucleus(density, x, y, zoom, rng)

        chromatin = gaussian_filter(rng.standard_normal(density.shape, np.float32), 1.5 * zoom)
        density *= 1 + 0.15 * chromatin / chromatin.std()
        down, across = np.ogrid[-1 : 1 : density.shape[0] * 1j, -1 : 1 : density.shape[1] * 1j]
        light = (1 - 0.07 * (across**2 + down**2))[..., None] * _GLASS
        seen = light * np.exp(-density[..., None] * (_STAIN * self.tint)) + rng.normal(
            0, 1.5, (*density.shape, 3)
        )
        return seen.clip(0, 255).astype(np.uint8)

    def _add_nucleus(
        self, density: np.ndarray, x: float, y: float, zoom: float, rng: np.random.Generator
    ) -> None:
        radius = self.radius_px * zoom * rng.lognormal(0, 0.1)
        stretch, angle = np.exp(abs(rng.normal(0, self.elongation))), rng.uniform(0, np.pi)
        darkness, reach = self.darkness * rng.lognormal(0, 0.1), 2 * radius * stretch
        rows, columns = (
            slice(*np.clip([centre - reach, centre + reach], 0, side).astype(int))
            for centre, side in zip((y, x), density.shape, strict=True)
        )
        down, across = np.ogrid[rows, columns]
        turned = (across - x + 1j * (down - y)) * np.exp(1j * angle)
        distance = np.hypot(turned.real / stretch, turned.imag * stretch) / radius
        shape = np.clip((1 - distance) * 9 + 0.5, 0, 1) + 0.1 * np.clip((1.8 - distance) * 2, 0, 1)
        np.maximum(density[rows, columns], darkness * shape, out=density[rows, columns])


def simulate_case(folder: Path, morphology: Morphology, rng: np.random.Generator) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(FIELDS_PER_CASE):
        Image.fromarray(morphology.field(512, 384, rng)).save(
            folder / f"field{number + 1}.jpg", quality=92
        )


def simulate_cases(
    folder: Path, samples: Sequence[str], outcomes: np.ndarray, seed: int
) -> tuple[dict[str, list[str]], dict[str, Any]]:
    rng, cases = np.random.default_rng(seed), [f"fields/{sample}" for sample in samples]
    for case, outcome in zip(cases, outcomes, strict=True):
        morphology = Morphology.random(bool(outcome), rng, effect=0.9)
        # Batches of stain differ more in their strength than in their hue.
        batch = rng.normal(0, 0.1, 3)
        tint = tuple(np.exp(batch + 2 * batch.mean()))
        simulate_case(folder / case, replace(morphology, tint=tint), rng)
    columns = {"fields": cases, "pixel_size_um": [_PIXEL_SIZE_UM] * len(cases)}
    return columns, {"file": "fields", "pixel_size_um": "pixel_size_um"}
