"""The nomogram on a nodule's own page: each predictor's value, and its points."""

import math
from collections.abc import Iterator

from gpu_thyro.clinical.coding import Values
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.clinical.points import Points
from gpu_thyro.errors import counted
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.modality.evidence import Finding, NoduleEvidence


def evidence(model: ClinicalModel, data: Dataset[Rows]) -> Iterator[NoduleEvidence]:
    """A no-call has its values and no points, since those would add up to a risk."""
    values, scale = Values.of(data.extracts), Points.of(model)
    names, units, kept = model.coding.predictors.tolist(), model.coding.units.tolist(), scale.order
    scored = model.score(values)
    arrays = scale.of_effects(scored.effects), values.numbers, values.keys, values.cells
    most = f"{scale.most:.0f}"
    for risk, points, numbers, keys, cells in zip(
        scored.risks.tolist(), *(array.tolist() for array in arrays), strict=True
    ):
        is_called, findings = not math.isnan(risk), []
        for place in sorted(kept, key=points.__getitem__, reverse=True) if is_called else kept:
            if keys[place]:
                value, shown = keys[place], cells[place]
            elif math.isnan(numbers[place]):
                value, shown = "", "not given"
            else:
                value = numbers[place]
                shown = cells[place] or f"{value:g} {units[place]}".rstrip()
            effect = counted(round(points[place]), "point") if is_called else ""
            findings.append(Finding(names[place], value, effect, f"{names[place]} {shown}"))
        total = f"{sum(points):.0f} points in all, of {most}." if is_called else ""
        yield NoduleEvidence(findings, total, is_ranked=True)
