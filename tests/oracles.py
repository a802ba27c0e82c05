"""Comparing with stored results of MALDIquant and caret."""

import json

import numpy as np

from gpu_thyro.learn.classifier import ScaledScorer
from gpu_thyro.learn.elimination import eliminate
from gpu_thyro.learn.folds import folds_of
from gpu_thyro.learn.paper_protocol import tune_on_selected
from gpu_thyro.learn.pls import fit_pls
from gpu_thyro.maldi import MaldiSettings, Spectra, pixel_peaks, processed_spectra, read_imzml
from gpu_thyro.maldi.binning import NO_COLUMN, peak_matrices
from gpu_thyro.maldi.classifier import candidates_of
from gpu_thyro.maldi.paper.fitting import bin_with
from gpu_thyro.maldi.processing.loops import mad_noise
from tests.cubes import extracted


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * np.max(expected))


def assert_matches_maldiquant(paths, expected, device="cpu", false_zeros=0):
    """`expected` holds what it shares with no other result; the rest is not compared."""
    options = json.loads(str(expected["options"]))
    settings = MaldiSettings(order=options["order"], binning=options["bin"])
    cubes = [extracted(path, device=device, order=settings.order) for path in paths]
    np.testing.assert_allclose(
        np.concatenate([cube.arrays["tic"] for cube in cubes]), expected["tic"], rtol=1e-5
    )

    def per_pixel(step):
        chunks = (
            chunk for path in paths for chunk in step(read_imzml(path), settings, device=device)
        )
        return [row for _, spectra in chunks for row in spectra.rows()]

    rows = per_pixel(processed_spectra)
    if "probe_index" in expected:
        assert_close(rows[0][1][expected["probe_index"]], expected["normalised_probe"])
        assert_close([values.sum(dtype=float) for _, values in rows], expected["normalised_sum"])
    if options["average"] == "yes":
        rows, picked = [cube.mean[0] for cube in cubes], [cube.mean_peaks[0] for cube in cubes]
    else:
        picked = per_pixel(pixel_peaks)
    if "mean_probe" in expected:
        assert_close(rows[0][1][expected["probe_index"]], expected["mean_probe"])
    spectra, peaks = Spectra.from_rows(rows), Spectra.from_rows(picked)

    noise = [mad_noise(values, np.empty_like(values)) for _, values in rows]
    np.testing.assert_allclose(noise, expected["noise"], atol=1e-5 * spectra.intensity.max())
    np.testing.assert_array_equal(peaks.row_of_point, expected["peak_row"])
    points = [np.searchsorted(axis, mz) for (axis, _), (mz, _) in zip(rows, picked, strict=True)]
    np.testing.assert_array_equal(np.concatenate(points), expected["peak_index"])
    if "peak_intensity" in expected:
        assert_close(peaks.intensity, expected["peak_intensity"])

    bins = bin_with(settings, [peaks])
    np.testing.assert_allclose(bins.peak_mz, expected["peak_binned_mz"], rtol=1e-12)
    np.testing.assert_array_equal(bins.peak_column != NO_COLUMN, expected["peak_kept"])
    np.testing.assert_allclose(bins.mz, expected["features"], rtol=1e-12)
    (detected,) = peak_matrices(bins, [peaks], [spectra], interpolate=False)
    np.testing.assert_array_equal(detected > 0, expected["detected"])
    (matrix,) = peak_matrices(bins, [peaks], [spectra], interpolate=True)
    if false_zeros:
        # MALDIquant rounds the first bin's m/z off the end of the axis, and fills in zeros.
        is_false = (expected["matrix"][:, 0] == 0) & (matrix[:, 0] > 0)
        assert is_false.sum() == false_zeros
        matrix[is_false, 0] = 0
    assert_close(matrix, expected["matrix"])


def assert_matches_caret(x, outcomes, is_training, plan, expected):
    """`plan` and the columns of `expected` are the oracle's own, with 20 features kept."""
    training, labels, folds = x[is_training], outcomes[is_training], folds_of(plan)
    weights, close = np.ones(len(training)), {"rtol": 1e-9, "atol": 1e-12}
    whole = fit_pls(training, labels, weights, components=3)
    np.testing.assert_allclose(whole.importance, expected["importance_all"], **close)

    options = {"sizes": (5, 10, 20, 40), "components": 3}
    elimination = eliminate(training, labels, weights, folds, keep=20, **options)
    importance = list(elimination.importance.values())
    np.testing.assert_allclose(importance, expected["importance"], **close)
    accuracies = list(elimination.accuracy_by_size.values())
    np.testing.assert_allclose(accuracies, expected["size_accuracy"], **close)
    np.testing.assert_array_equal(elimination.selected, expected["selected"])
    free = eliminate(training, labels, weights, folds, keep=None, **options)
    assert len(free.selected) == expected["caret_size"]

    tuned = tune_on_selected(
        training, labels, folds, elimination, candidates_of(MaldiSettings(), 0)
    )
    np.testing.assert_allclose(tuned.accuracy_by_candidate, expected["grid_accuracy"], **close)
    assert (tuned.best.cost, tuned.best.gamma) == (expected["cost"], expected["gamma"])
    np.testing.assert_allclose(tuned.scores["score"], expected["held_out"], **close)
    chosen = x[:, elimination.selected]
    final = ScaledScorer.train(tuned.best, chosen[is_training], labels, weights, "sklearn")
    np.testing.assert_allclose(final.score(chosen), expected["decisions"], **close)


def read_caret_folder(folder):
    import pandas as pd

    def column(file, name):
        return pd.read_csv(folder / f"{file}.csv")[name].to_numpy()

    choices = json.loads((folder / "run.json").read_text())
    return {name: choices[name] for name in ("caret_size", "cost", "gamma")} | {
        "importance_all": column("importance_all", "importance"),
        "importance": np.load(folder / "rankings.npz")["importance"],
        "size_accuracy": column("rfe_sizes", "accuracy"),
        "selected": np.array([int(name[1:]) for name in column("selected", "feature")]),
        "grid_accuracy": column("svm_grid", "accuracy"),
        "held_out": column("svm_cv", "decision"),
        "decisions": column("decisions", "decision"),
    }
