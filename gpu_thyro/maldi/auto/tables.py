"""The default method's tables: features, quality control and selected peaks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpu_thyro.learn.dataset import Record
from gpu_thyro.maldi.auto.cells import Content
from gpu_thyro.maldi.auto.frame import Frame
from gpu_thyro.maldi.auto.matrix import CubeMatrix
from gpu_thyro.maldi.auto.model import AutoModel, Examined, examine, mean_shares
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.maldi.tables import qc_row, with_share_of_folds
from gpu_thyro.modality.passes import Source


def cohort_frame(records: Sequence[Record], settings: MaldiSettings) -> Frame:
    """The frame of a whole cohort. No validated model uses it. May raise `CannotFitError`."""
    cubes = [CubeMatrix(arrays) for record in records for arrays in record]
    return Frame.learn(settings, cubes)[0][0]


def cohort_shares(records: Sequence[Record], settings: MaldiSettings) -> np.ndarray:
    """Each sample's mean row under the cohort's frame; NaN if no cube of it can be called."""
    frame = cohort_frame(records, settings)
    examined = (
        [examine(frame, CubeMatrix(arrays), cells_only=True) for arrays in record]
        for record in records
    )
    return np.array([mean_shares(cubes) for cubes in examined])


def cube_row(source: Source, cube: Examined) -> dict[str, object]:
    reading, line = cube.reading, cube.reading.measured
    known = 1e6 if line.is_trusted else np.nan
    row = qc_row(source, reading.cube.arrays, known * line.shift, cube.refusal)
    counts = np.bincount(cube.contents, minlength=len(Content))
    if reading.cube.has_mask:
        row["region_pixels"] = int(reading.cube.in_mask.sum())
    flag = row.pop("flag")
    return row | {
        "mass_tilt_ppm": round(known * line.tilt * np.log(2), 1),
        "calibration_match": round(line.match, 2),
        "recalibrated": line.is_trusted and reading.panel.recalibrates,
        "residual_ppm": round(known * line.residual, 1),
        "cell_pixels": counts[Content.CELLS],
        "blood_pixels": counts[Content.BLOOD],
        "glass_pixels": counts[Content.GLASS],
        "flag": flag,
    }


def slopes_of_peaks(model: AutoModel) -> np.ndarray:
    """The pixel model's slope for each of the panel's peaks; NaN for one that it does not read."""
    slopes = np.full(len(model.cell_frame.panel.mz), np.nan)
    slopes[model.scorer.composition.columns] = model.scorer.slopes
    return slopes


def selected_peaks(model: AutoModel, fold_models: Sequence[AutoModel]) -> pd.DataFrame:
    selected = model.selected
    table = pd.DataFrame(
        {
            "rank": np.arange(1, len(selected) + 1),
            "mz": selected.mz,
            "slope": slopes_of_peaks(model)[model.columns],
        }
    )
    return with_share_of_folds(table, selected, [fold.selected for fold in fold_models])
