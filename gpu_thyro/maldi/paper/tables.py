"""The paper's method's tables: features, quality control and selected peaks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpu_thyro.learn.dataset import Arrays, Records
from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.maldi.paper.model import MaldiModel
from gpu_thyro.maldi.paper_protocol import cohort_matrix
from gpu_thyro.maldi.quality import mass_drift_ppm
from gpu_thyro.maldi.refusals import lack_of_signal
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.maldi.tables import feature_table, qc_row, with_share_of_folds
from gpu_thyro.modality.passes import Source
from gpu_thyro.modality.results import Result


def features_and_qc(
    settings: MaldiSettings, result: Result[Records, MaldiModel]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the feature and QC tables. Features are the cohort's bins, or a loaded model's."""
    records, scoring = result.data.extracts, result.scoring
    model = scoring.locked if scoring else None
    if scoring is None or scoring.fold_models:
        bins, matrix = cohort_matrix(records, settings)
        mz, heights = bins.mz, bins.mean_height
    else:
        frame = scoring.locked.frame
        mz = frame.features.mz
        matrix = np.array([scoring.locked.mean_row(record, frame.features) for record in records])
    features = feature_table(result.data.names, mz, matrix)
    if model:
        mz, heights = model.frame.features.mz, model.frame.mean_height
    qc = [
        _qc_row(source, extract, settings, model, reference_mz=mz, reference_heights=heights)
        for source, extract in result.files.items()
    ]
    return features, pd.DataFrame(qc)


def _qc_row(
    source: Source,
    extract: Arrays,
    settings: MaldiSettings,
    model: MaldiModel | None,
    reference_mz: np.ndarray,
    reference_heights: np.ndarray,
) -> dict[str, object]:
    cube, tolerance = CubeExtract(extract), settings.tolerance_ppm / 1e6
    drift = mass_drift_ppm(cube.mean_peaks, reference_mz, reference_heights, tolerance)
    flaw = model.refusal(cube) if model else lack_of_signal(cube, settings.min_clear_peaks)
    return qc_row(source, extract, drift, flaw)


def selected_peaks(model: MaldiModel, fold_models: Sequence[MaldiModel]) -> pd.DataFrame:
    selected = model.selected
    table = pd.DataFrame(
        {
            "rank": np.arange(1, len(selected) + 1),
            "mz": selected.mz,
            "found_in_share": model.frame.frequency[model.risk.columns],
        }
    )
    return with_share_of_folds(table, selected, [fold.selected for fold in fold_models])
