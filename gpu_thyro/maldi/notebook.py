"""The processing steps on a whole cube, for use outside a study."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from gpu_thyro.compute.device import Device, choose_device, usable_cores
from gpu_thyro.compute.pace import Workload
from gpu_thyro.maldi.auto.widths import settle
from gpu_thyro.maldi.binning import require_ppm
from gpu_thyro.maldi.imzml.cube import Cube
from gpu_thyro.maldi.imzml.representation import holds_centroids
from gpu_thyro.maldi.passes import PACES
from gpu_thyro.maldi.processing.scan import CPU_CHUNK_POINTS, Scanner
from gpu_thyro.maldi.settings import MaldiSettings, Recipe
from gpu_thyro.maldi.spectra import Spectra

_BASELINE_WIDTHS, _BASELINE_SAMPLES = 10, 101
_MAX_IMAGE_PIXELS = 100_000_000


def processed_spectra(
    cube: Cube, recipe: Recipe | None = None, *, device: str = "auto", threads: int | None = None
) -> Iterator[tuple[np.ndarray, Spectra]]:
    """Yield each chunk's pixel indices, and their smoothed, baseline-free, normalised spectra.

    Parameters
    ----------
    cube
        The cube, from `read_imzml`.
    recipe
        The smoothing, the baseline and the peak picking. By default they are MALDIquant's.
    device
        `"auto"`, `"cpu"` or `"cuda"`. `"auto"` takes a GPU for a cube large enough to gain from it.
    threads
        How many cores to use. By default it is all of them.
    """
    scanner = _scanner(cube, recipe or Recipe(), device, threads)
    return scanner.scan(np.arange(len(cube)), lambda chunk: chunk.spectra())


def pixel_peaks(
    cube: Cube, recipe: Recipe | None = None, *, device: str = "auto", threads: int | None = None
) -> Iterator[tuple[np.ndarray, Spectra]]:
    """Yield each chunk's pixel indices, and their peak lists.

    Parameters
    ----------
    cube
        The cube, from `read_imzml`.
    recipe
        The smoothing, the baseline and the peak picking. By default they are MALDIquant's.
    device
        `"auto"`, `"cpu"` or `"cuda"`. `"auto"` takes a GPU for a cube large enough to gain from it.
    threads
        How many cores to use. By default it is all of them.
    """
    scanner = _scanner(cube, recipe or Recipe(), device, threads)
    return scanner.scan(np.arange(len(cube)), lambda chunk: chunk.peaks())


def ion_image(
    cube: Cube,
    mz: float,
    *,
    tolerance_ppm: float | None = None,
    spectra: Literal["auto", "profile", "centroid"] = "auto",
) -> np.ndarray:
    """Return the picture of one ion. It is neither normalised nor recalibrated.

    Parameters
    ----------
    cube
        The cube, from `read_imzml`. It is read a chunk at a time.
    mz
        The ion's m/z, as this cube shows it.
    tolerance_ppm
        How far the window reaches to either side, in parts per million. By default it is the
        measured width of the cube's peaks, which for centroids is three times their scatter.
    spectra
        Which kind the cube holds, where its header is wrong.

    Returns
    -------
    numpy.ndarray
        Rows are y and columns are x, each from the cube's smallest. A value is the sum of the
        centroids in the window, or the profile's mean height there above the median of the ten
        peak widths to either side. It is NaN where nothing was measured.
    """
    if not 0 < mz < np.inf:
        raise ValueError(f"mz must be a positive number, and is {mz}.")
    if tolerance_ppm is not None:
        require_ppm(tolerance_ppm)
    x, y = (cube.coordinates - cube.coordinates.min(axis=0)).T
    height, width = int(y.max()) + 1, int(x.max()) + 1
    if height * width > _MAX_IMAGE_PIXELS:
        raise ValueError(
            f"The cube's positions span {width:,} x {height:,}, beyond the limit of "
            f"{_MAX_IMAGE_PIXELS:,} pixels in a picture."
        )
    is_centroid, _ = holds_centroids(cube, spectra)
    width_ppm = settle(MaldiSettings(spectra=spectra), [cube.path])["peak_width_ppm"]
    sides = np.linspace(-1, 1, _BASELINE_SAMPLES)
    window = mz * (1 + sides[[0, -1]] * (tolerance_ppm or width_ppm) / 1e6)
    surroundings = mz * (1 + sides * _BASELINE_WIDTHS * width_ppm / 1e6)

    values = np.empty(len(cube))
    for chunk in cube.chunks(np.arange(len(cube)), CPU_CHUNK_POINTS):
        values[chunk] = [
            _sum_within(*row, window) if is_centroid else _height_within(*row, window, surroundings)
            for row in cube.read(chunk).rows()
        ]
    is_measured = np.isfinite(values)
    if not is_measured.any():
        raise ValueError(f"No spectrum of {cube.path.name} covers m/z {mz:g}.")
    # Pixels at one x and y, from several z, share a cell.
    cells = (y * width + x)[is_measured]
    with np.errstate(invalid="ignore"):
        means = np.bincount(cells, values[is_measured], height * width) / np.bincount(
            cells, minlength=height * width
        )
    return means.reshape(height, width)


def _sum_within(mz: np.ndarray, intensity: np.ndarray, window: np.ndarray) -> float:
    first, last = np.searchsorted(mz, window)
    return float(intensity[first:last].sum(dtype=float))


def _height_within(
    mz: np.ndarray, intensity: np.ndarray, window: np.ndarray, surroundings: np.ndarray
) -> float:
    if not len(mz) or not mz[0] <= window.mean() <= mz[-1]:
        return np.nan
    first, last = np.searchsorted(mz, window)
    points = np.concatenate([window[:1], mz[first:last], window[1:]])
    mean = np.trapezoid(np.interp(points, mz, intensity), points) / np.ptp(window)
    return float(np.maximum(mean - np.median(np.interp(surroundings, mz, intensity)), 0))


def _scanner(cube: Cube, recipe: Recipe, device: str, threads: int | None) -> Scanner:
    is_centroid, _ = holds_centroids(cube, recipe.spectra)
    cores, size = threads or usable_cores(), cube.ibd.stat().st_size
    gains = Workload(PACES["paper"], size, size).is_faster_on_gpu(cpu_cores=cores, gpu_cores=cores)
    chosen = Device(choose_device(device, gains_from_gpu=gains and not is_centroid), cores)
    return Scanner(cube, recipe, is_centroid, chosen)
