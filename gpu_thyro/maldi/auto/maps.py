"""One cube's maps, from the models that scored its sample."""

import numpy as np

from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.maldi.auto.cells import Content
from gpu_thyro.maldi.auto.matrix import CubeMatrix
from gpu_thyro.maldi.auto.model import AutoModel, Examined, examine
from gpu_thyro.maldi.images import map_png
from gpu_thyro.modality.passes import ScoredFile
from gpu_thyro.stats.means import mean_of_defined

_KEY = "Dark grey: no cells, or no call. White: not measured."


def cell_map(scored: ScoredFile[AutoModel], device: DeviceKind) -> Arrays:
    """Each pixel's `contents` and `risks`, the cube's `flag`, and the risk map as a `png`.

    The first model that calls the cube says which pixels are cells. Their risks are means over all
    the models that call it.
    """
    cube = CubeMatrix(scored.extract)
    shown: Examined | None = None
    of_models = [np.full(len(cube.tic), np.nan)]
    for model in scored.models:
        is_settled = shown is not None and not shown.refusal
        examined = examine(model.cell_frame, cube, model.scorer, device, cells_only=is_settled)
        if shown is None or (shown.refusal and not examined.refusal):
            shown = examined
        if not examined.refusal:
            of_models.append(model.pixel_calibration.probability(examined.scores))
    risks, found = mean_of_defined(np.array(of_models)), {}
    if shown:
        risks[shown.contents != Content.CELLS] = np.nan
        found = {"contents": shown.contents, "flag": np.array(shown.refusal or "")}
    png = map_png(cube.arrays["coordinates"], risks, scored.classes, _KEY)
    return {"risks": risks, "png": np.frombuffer(png, np.uint8), **found}
