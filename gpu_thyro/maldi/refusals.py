"""Why a cube gets no call, and a sample's risk from those of its cubes that do get one."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.modality.contract import Risk

MIN_COVERAGE = 0.95
_SHORT_RANGE_SHARE = 0.25

AnyCube = TypeVar("AnyCube")


def lack_of_signal(cube: CubeExtract, min_clear_peaks: int) -> str | None:
    if not cube.usable_pixels:
        return "no usable signal: every pixel is empty, flat or not a number"
    if cube.clear_peaks < min_clear_peaks:
        return f"no usable signal: {cube.clear_peaks} peaks stand clear of the noise"
    return None


def other_kind(cube: CubeExtract, is_centroid: bool) -> str | None:
    if cube.is_centroid == is_centroid:
        return None
    kinds = ("profile", "centroid")
    return (
        f"the cube holds {kinds[cube.is_centroid]} spectra, "
        f"and the model was trained on {kinds[is_centroid]} spectra"
    )


def enough_coverage(shares: np.ndarray) -> float:
    """The share of the peaks that a training cube must cover, given each cube's share.

    A cube with a short m/z range is left out, unless many have one. The range is then cut instead.
    """
    return min(MIN_COVERAGE, float(np.quantile(shares, _SHORT_RANGE_SHARE, method="lower")))


def lack_of_coverage(cube: CubeExtract, mz: np.ndarray) -> str:
    lowest, highest = cube.mass_range
    return (
        f"the cube spans m/z {lowest:.0f} to {highest:.0f}, which does not cover the "
        f"model's masses ({mz[0]:.0f} to {mz[-1]:.0f})"
    )


def risk_from_cubes(
    cubes: Sequence[AnyCube],
    refusals: Sequence[str | None],
    risk_of: Callable[[list[AnyCube]], float],
) -> Risk:
    """A sample's risk from those of its cubes that were not refused, and why the others were."""
    called = [cube for cube, reason in zip(cubes, refusals, strict=True) if not reason]
    reasons = "; ".join(dict.fromkeys(filter(None, refusals)))
    if not called:
        return Risk.no_call(reasons)
    note = f"scored from {len(called)} of {len(cubes)} cubes ({reasons})"
    return Risk(risk_of(called), note if reasons else "")


def covered(cube: CubeExtract, mz: np.ndarray, tolerance: float) -> np.ndarray:
    lowest, highest = cube.mass_range
    return (mz >= lowest * (1 - tolerance)) & (mz <= highest * (1 + tolerance))


def lack_of_familiar_peaks(share: float, needed: float) -> str:
    return (
        f"the cube is unlike the training cubes: it shows {share:.0%} of the model's tallest "
        f"peaks, and {needed:.0%} are needed"
    )
