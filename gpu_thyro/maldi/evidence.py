"""MALDI on a nodule's own page: its risk map, its ions, what its pixels hold, and its peaks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from gpu_thyro.learn.dataset import Arrays, Records
from gpu_thyro.maldi import images
from gpu_thyro.maldi.auto import pictures
from gpu_thyro.maldi.auto.cells import LEAST_PIXELS_OF_PICTURE
from gpu_thyro.maldi.auto.matrix import CubeMatrix
from gpu_thyro.maldi.auto.model import AutoModel, examine
from gpu_thyro.maldi.figures import mz_label
from gpu_thyro.maldi.outputs import PIXEL_THRESHOLD
from gpu_thyro.maldi.paper.model import MaldiModel
from gpu_thyro.maldi.passes import RiskMaps
from gpu_thyro.modality.evidence import Exhibit, Finding, NoduleEvidence
from gpu_thyro.modality.panels import NEUTRAL_COLOUR
from gpu_thyro.modality.results import Result

_RISK_KEY = {f"{risk:.0%}": to_hex(images.RISK_COLOURS.colours(risk)) for risk in (0.0, 0.5, 1.0)}

Mapped = tuple[Arrays, Arrays]
"""A cube's extract, and its map."""


def evidence(
    model: MaldiModel | AutoModel, result: Result[Records, Any]
) -> Iterator[NoduleEvidence]:
    assert result.scoring is not None
    cubes = defaultdict[str, list[Mapped]](list)
    for source, mapped in result.scoring.passes[RiskMaps.name].items():
        cubes[source.sample].append((result.files[source], mapped))
    finds_cells = isinstance(model, AutoModel) and model.cell_frame.finder is not None
    for name, record in zip(result.data.names, result.data.extracts, strict=True):
        findings = [
            Finding(peak, value, text=f"m/z {mz_label(float(peak.split()[1]))} = {value:.3g}")
            for peak, value in model.features(record).items()
        ]
        summary = _summary(cubes[name], "cell pixels" if finds_cells else "pixels")
        exhibits = _exhibits(model, cubes[name], finds_cells)
        yield NoduleEvidence(findings, summary, exhibits, is_ranked=True)


def _summary(cubes: Sequence[Mapped], pixels: str) -> str:
    risks = np.concatenate([np.empty(0), *(mapped["risks"] for _, mapped in cubes)])
    if not (scored := np.sum(risks >= 0)):
        return ""
    return (
        f"{np.sum(risks >= PIXEL_THRESHOLD):,} of {scored:,} {pixels} have a risk of "
        f"{PIXEL_THRESHOLD:.0%} or more. Values are normalised intensities."
    )


def _exhibits(
    model: MaldiModel | AutoModel, cubes: Sequence[Mapped], finds_cells: bool
) -> list[Exhibit]:
    """Those of the cube with the most scored pixels. One with none shows what it does hold."""
    if not cubes:
        return []
    extract, mapped = max(cubes, key=lambda cube: np.sum(cube[1]["risks"] >= 0))
    at, risks, exhibits = extract["coordinates"], mapped["risks"], []
    which = f", in the fullest of {len(cubes)} cubes" if cubes[1:] else ""
    if np.any(risks >= 0):
        key = _RISK_KEY | ({"not scored": NEUTRAL_COLOUR} if np.isnan(risks).any() else {})
        picture = images.plain_png(at, risks, images.RISK_COLOURS)
        exhibits.append(Exhibit(picture, f"Each pixel's risk{which}, not validated:", key))
        if isinstance(model, AutoModel) and len(risks) >= LEAST_PIXELS_OF_PICTURE:
            pictured = pictures.pictured_peaks(model)
            cube = examine(
                model.cell_frame, CubeMatrix(extract), pictured=pictured, cells_only=True
            )
            ions = pictures.Ions.of(cube, model)
            # Three across would be too small to read in print.
            exhibits.append(Exhibit(ions.png(across=2), f"The ions that weigh most{which}."))
    if finds_cells and "contents" in mapped:
        shades = pictures.shades_of(mapped["contents"])
        picture = images.plain_png(at, shades, pictures.CONTENT_COLOURS)
        exhibits.append(Exhibit(picture, f"What the pixels hold{which}:", pictures.CONTENT_KEY))
    if exhibits:
        return exhibits
    return [Exhibit(images.tic_png(at, images.tic_shades(extract["tic"])), "Total ion current.")]
