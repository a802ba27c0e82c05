"""The columns that the tables of both methods have."""

from collections.abc import Sequence
from itertools import count

import numpy as np
import pandas as pd

from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.maldi.spectra import Features
from gpu_thyro.modality.passes import Source


def distinct_names(mz: np.ndarray) -> list[str]:
    namings = ([f"{value:.{digits}f}" for value in mz] for digits in count(4))
    return next(names for names in namings if len(set(names)) == len(names))


def feature_table(samples: Sequence[str], mz: np.ndarray, matrix: np.ndarray) -> pd.DataFrame:
    features = pd.DataFrame(matrix, columns=distinct_names(mz))
    features.insert(0, "sample", samples)
    return features


def qc_row(source: Source, extract: Arrays, drift: float, flaw: str | None) -> dict[str, object]:
    cube, tic = CubeExtract(extract), extract["tic"]
    return {
        "sample": source.sample,
        "file": source.file,
        "pixels": int(extract["pixels"]),
        "region_pixels": len(tic),
        "usable_pixels": cube.usable_pixels,
        "invalid_pixels": int(np.isnan(tic).sum()),
        "peaks": int(extract["peaks"]),
        "clear_peaks": cube.clear_peaks,
        "median_tic": float(f"{np.median(tic[tic > 0]):.7g}") if cube.usable_pixels else np.nan,
        "mz_min": cube.mass_range[0],
        "mz_max": cube.mass_range[1],
        "mass_drift_ppm": round(drift, 1),
        "spectra": "centroid" if cube.is_centroid else "profile",
        "flag": flaw or "",
    }


def with_share_of_folds(
    table: pd.DataFrame, selected: Features, of_folds: Sequence[Features]
) -> pd.DataFrame:
    """Each fold has peaks of its own, so a selected peak is recognised by its window."""
    if not of_folds:
        return table
    is_selected = [
        ((mz >= selected.lower) & (mz < selected.upper)).any(axis=0)
        for mz in (fold.mz[:, None] for fold in of_folds)
    ]
    return table.assign(selected_in_share_of_folds=np.mean(is_selected, axis=0))
