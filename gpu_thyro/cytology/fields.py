"""One microscope field, from RGB pixels to particles and features, on either device."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpu_thyro.compute import imaging
from gpu_thyro.compute.cuda import Lane, current_gpu
from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.cytology.background import cpu as cpu_background
from gpu_thyro.cytology.background import cuda as cuda_background
from gpu_thyro.cytology.background.ball import Ball, ball_of
from gpu_thyro.cytology.features import Gates, field_features
from gpu_thyro.cytology.particles import cpu as cpu_particles
from gpu_thyro.cytology.particles import cuda as cuda_particles
from gpu_thyro.cytology.particles.measurements import (
    AREAS,
    COLUMNS,
    LENGTHS,
    Particles,
    Tallies,
    measure,
)
from gpu_thyro.cytology.settings import MAX_BALL_RADIUS_PX, Recipe
from gpu_thyro.cytology.surround import Aperture, find_aperture, touches_the_rim
from gpu_thyro.cytology.threshold import default_threshold, histogram_of, is_empty
from gpu_thyro.errors import DamagedFileError

# These limits keep a fibre or one blot of ink from making a case adequate.
_FIBRE_ASPECT_RATIO, _MOST_NUCLEI_PER_CLUSTER = 8, 8
# No threshold takes this level for foreground.
_WHITE = 255
_SWALLOWED_SHARE = 2 / 3


@dataclass(frozen=True)
class Field:
    """One measured field. Sizes are in pixels, or in micrometres where the gates are."""

    green: np.ndarray
    """The green plane after background subtraction. It is white outside the field."""
    threshold: int
    """The highest grey level that counts as foreground."""
    is_empty: bool
    particles: Particles
    singles: np.ndarray
    """Which particles pass the gate for single nuclei."""
    clusters: np.ndarray
    """Which particles pass the gate for clusters."""
    nuclei: int
    """Single nuclei, and a few for each cluster by its area."""
    surround_px: int = 0
    """How many of the image's pixels are a dark frame or an eyepiece's surround."""
    is_swallowed: bool = False
    """Whether one particle covers most of the field, as a drawn box does with all that it holds."""

    @property
    def features(self) -> np.ndarray:
        return field_features(self.particles, self.singles, self.clusters)


class _OnCpu:
    """The steps that visit every pixel. `_OnCuda` has the same ones."""

    def __init__(self, rgb: np.ndarray, ball: Ball, recipe: Recipe) -> None:
        by_brightness = recipe.background == "brightness"
        self.green = cpu_background.corrected_green(rgb, ball, by_brightness, recipe.smooth)
        self.histogram = histogram_of(self.green)

    def keep_only(self, inside: np.ndarray) -> None:
        self.histogram = _whiten_outside(self.green, inside)

    def threshold(self, method: str, inside: np.ndarray | None) -> int:
        from skimage import filters

        levels = self.green if inside is None else self.green[inside]
        return int(getattr(filters, f"threshold_{method}")(levels))

    def tallies(self, threshold: int, include_holes: bool) -> Tallies:
        return cpu_particles.tally_particles(self.green, threshold, include_holes)


class _OnCuda:
    def __init__(self, lane: Lane, rgb: np.ndarray, ball: Ball, recipe: Recipe) -> None:
        self._gpu, self._lane = current_gpu(), lane
        self._plane, self.histogram = cuda_background.corrected_green(
            lane.upload(rgb), ball, recipe.background == "brightness", recipe.smooth, self._gpu
        )
        self.green = lane.download(self._plane)

    def keep_only(self, inside: np.ndarray) -> None:
        self.histogram = _whiten_outside(self.green, inside)
        self._plane = self._lane.upload(self.green)

    def threshold(self, method: str, inside: np.ndarray | None) -> int:
        levels = self._plane if inside is None else self._lane.upload(self.green[inside])
        return imaging.threshold(levels, method)

    def tallies(self, threshold: int, include_holes: bool) -> Tallies:
        return cuda_particles.tally_particles(self._plane, threshold, include_holes, self._gpu)


def _whiten_outside(green: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Whiten the surround in place, and return the histogram of the rest."""
    green[~inside] = _WHITE
    return histogram_of(green[inside])


def analyse_field(
    rgb: np.ndarray,
    recipe: Recipe,
    pixel_size_um: float,
    device: DeviceKind,
    drawn: np.ndarray | None = None,
) -> Field:
    """`pixel_size_um` is needed only where the recipe's gates are in micrometres.

    If `drawn` is given, only the pixels that it marks are measured.
    """
    aperture = find_aperture(rgb)
    if drawn is not None:
        inside = drawn[aperture.rows, aperture.columns]
        aperture = replace(
            aperture, inside=inside if aperture.inside is None else inside & aperture.inside
        )
    if device == "cuda":
        # A field cannot be cut up, but the CPU gives the same for one that the card cannot hold.
        with suppress(MemoryError), current_gpu().lane() as lane:
            return _analyse(rgb, aperture, recipe, pixel_size_um, partial(_OnCuda, lane))
    return _analyse(rgb, aperture, recipe, pixel_size_um, _OnCpu)


def _analyse(
    rgb: np.ndarray,
    aperture: Aperture,
    recipe: Recipe,
    pixel_size_um: float,
    on_device: Callable[[np.ndarray, Ball, Recipe], _OnCpu | _OnCuda],
) -> Field:
    unit, radius, gates = _scale(recipe, pixel_size_um)
    # The ball passes over a dark surround as it does over what lies beyond the image's border.
    cropped, inside = np.ascontiguousarray(rgb[aperture.rows, aperture.columns]), aperture.inside
    plane = on_device(cropped, ball_of(radius), recipe)
    if inside is not None:
        plane.keep_only(inside)
    has_nothing = is_empty(plane.green, plane.histogram, inside)
    if isinstance(recipe.threshold, int):
        threshold = recipe.threshold
    elif recipe.threshold == "default" or has_nothing:
        threshold = default_threshold(plane.histogram)
    else:
        threshold = plane.threshold(recipe.threshold, inside)

    particles = {name: np.empty(0) for name in COLUMNS}
    if not has_nothing:
        tallies = plane.tallies(threshold, recipe.include_holes)
        if recipe.exclude_edges:
            tallies = _without_edges(tallies, plane.green <= threshold, inside)
        particles = measure(tallies)
    particles["XStart"] = particles["XStart"] + aperture.columns.start
    particles["YStart"] = particles["YStart"] + aperture.rows.start
    is_swallowed = bool(particles["Area"].max(initial=0) > _SWALLOWED_SHARE * aperture.area_px)
    particles |= {name: particles[name] * unit for name in LENGTHS}
    particles |= {name: particles[name] * unit**2 for name in AREAS}

    singles, clusters = gates.singles(particles), gates.clusters(particles)
    held = particles["Area"] // gates.single_area[1]
    is_group = clusters & ~singles & (particles["AR"] <= _FIBRE_ASPECT_RATIO)
    nuclei = int(singles.sum() + np.minimum(held[is_group], _MOST_NUCLEI_PER_CLUSTER).sum())
    green = plane.green
    if green.shape != rgb.shape[:2]:
        green = np.full(rgb.shape[:2], _WHITE, np.uint8)
        green[aperture.rows, aperture.columns] = plane.green
    return Field(
        green,
        threshold,
        has_nothing,
        particles,
        singles,
        clusters,
        nuclei,
        surround_px=green.size - aperture.area_px,
        is_swallowed=is_swallowed,
    )


def _without_edges(tallies: Tallies, foreground: np.ndarray, inside: np.ndarray | None) -> Tallies:
    """Drop the particles that the border or an eyepiece's rim cuts."""
    is_whole = (tallies.boxes != (0, 0, *foreground.shape)).all(axis=1)
    if inside is not None:
        is_whole &= ~touches_the_rim(foreground, inside, *tallies.first_pixels.T)
    return Tallies(*(columns[is_whole] for columns in vars(tallies).values()))


def _scale(recipe: Recipe, pixel_size_um: float) -> tuple[float, float, Gates]:
    """A pixel's side in the gates' unit, the ball's radius in pixels, and the gates."""
    if recipe.single_area_um2 is None:
        unit, radius = 1.0, recipe.ball_radius_px
        single, cluster = recipe.single_area_px, recipe.cluster_min_area_px
    else:
        unit, radius = pixel_size_um, recipe.ball_radius_um / pixel_size_um
        single, cluster = recipe.single_area_um2, recipe.cluster_min_area_um2
    if np.isnan(unit):
        raise DamagedFileError(
            "The gates are in micrometres, but the pixel size is unknown. Set pixel_size_um."
        )
    if radius > MAX_BALL_RADIUS_PX:
        raise DamagedFileError(
            f"At {unit:g} um a pixel, the ball's radius would be {radius:.0f} pixels; the limit is "
            f"{MAX_BALL_RADIUS_PX}. Check that pixel_size_um is in micrometres."
        )
    return unit, radius, Gates(single, recipe.single_min_circularity, cluster or single[1])
