"""At pixel level, the frequency filter keeps the peaks of cells however much glass there is."""

import numpy as np
import pytest

from gpu_thyro.maldi import MaldiSettings, Recipe, Spectra, bin_peaks
from gpu_thyro.maldi.binning import NO_COLUMN
from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.maldi.paper.fitting import bin_cubes
from gpu_thyro.maldi.processing.cpu import CpuProfiles
from tests.cubes import AXIS, PROTEOME, patient_spectra

PIXEL = MaldiSettings(level="pixel")
AS_MALDIQUANT = {"tolerance_ppm": 2000, "strict": True, "min_frequency": 0.25}


def extract_of(spectra, peaks, is_centroid=False):
    sampled = spectra.to_arrays("sampled") | peaks.to_arrays("sampled_peaks")
    return CubeExtract({"is_centroid": is_centroid, **sampled})


def before_and_after(cubes):
    peaks = [cube.row_peaks for cube in cubes]
    return bin_peaks(peaks, **AS_MALDIQUANT), bin_cubes(PIXEL, cubes, peaks)


def smear(seed, cells, glass):
    baseline = 20 + 150 * np.exp(-(AXIS - AXIS[0]) / 2500)
    bare = np.random.default_rng(seed).poisson(baseline, (glass, len(AXIS)))
    rows = [(AXIS, spectrum) for spectrum in [*patient_spectra(seed, pixels=cells), *bare]]
    processed = CpuProfiles(Spectra.from_rows(rows), Recipe())
    return extract_of(processed.spectra(), processed.peaks())


def proteins_among(bins):
    return (np.abs(bins.mz[:, None] / PROTEOME.mz - 1) < 0.001).any(axis=0).sum()


def test_a_sparse_smear_keeps_its_cells_peaks():
    cubes = [smear(seed, cells=3, glass=57) for seed in range(8)]
    before, bins = before_and_after(cubes)
    assert proteins_among(before) <= 2
    without_glass, _ = before_and_after([smear(seed, cells=3, glass=0) for seed in range(8)])
    assert proteins_among(bins) >= 0.9 * proteins_among(without_glass) > 18
    assert len(bins.mz) <= len(before.mz) + len(PROTEOME.mz)
    assert np.isin(before.mz, bins.mz).all()

    is_kept = bins.peak_column != NO_COLUMN
    columns, peaks = (
        bins.peak_column[is_kept],
        Spectra.from_rows([row for cube in cubes for row in cube.row_peaks.rows()]),
    )
    assert np.abs(peaks.mz[is_kept] / bins.mz[columns] - 1).max() <= 0.002
    found = np.zeros((len(peaks), len(bins.mz)))
    np.add.at(found, (peaks.row_of_point[is_kept], columns), 1)
    assert found.max() == 1
    assert bins.frequency == pytest.approx(found.mean(axis=0))


@pytest.mark.parametrize(("cells", "glass"), [(30, 0), (0, 30)])
def test_pure_tissue_and_bare_glass_gain_no_bins_of_noise(cells, glass):
    cubes = [smear(seed, cells, glass) for seed in range(8)]
    before, after = before_and_after(cubes)
    added = np.setdiff1d(after.mz, before.mz)
    assert (np.abs(added[:, None] / PROTEOME.mz - 1) < 0.001).any(axis=1).all()
    assert len(added) <= (2 if cells else 0)


def test_a_peak_must_recur_within_cubes_and_between_them():
    def cube(*lists):
        peaks = Spectra.from_rows([(mz, np.ones(len(mz))) for mz in [*lists, *[[]] * 18]])
        return extract_of(peaks, peaks, is_centroid=True)

    cubes = [cube([5000, 7000], [5000])] * 4 + [cube([9000], [9000])]
    nothing = Spectra.from_rows([])
    before, after = before_and_after([*cubes, extract_of(nothing, nothing)])
    assert (before.mz.tolist(), after.mz.tolist()) == ([], [5000])


def test_a_tolerance_as_a_fraction_fails_loudly():
    with pytest.raises(TypeError, match="tolerance"):
        bin_peaks([], tolerance=0.002, strict=True, min_frequency=0)
    with pytest.raises(ValueError, match="2000 ppm"):
        bin_peaks([], tolerance_ppm=0.002, strict=True, min_frequency=0)
