"""Saying why a nodule has no call, or what was done about its blank and doubtful values."""

import numpy as np
import pandas as pd

from gpu_thyro.clinical.coding import Values
from gpu_thyro.clinical.model import ClinicalModel, Scored
from gpu_thyro.errors import listing
from gpu_thyro.modality.doubt import MOST_DOUBT

_MOST_NAMED = 12


def assess(model: ClinicalModel, values: Values) -> pd.DataFrame:
    """Return each sample's `probability` and `reason`."""
    scored = model.score(values)
    reasons = [""] * len(scored.risks)
    is_limit = values.is_limit & model.is_kept
    is_doubtful = scored.is_blank | scored.is_outside | scored.is_unnamed | is_limit
    for row in np.flatnonzero(is_doubtful.any(axis=1)).tolist():
        limits = [
            f"{values.predictors[place]}: {values.cells[row, place]} is read as "
            f"{values.numbers[row, place]:g}"
            for place in np.flatnonzero(is_limit[row])
        ]
        reasons[row] = "; ".join(limits + _remarks(model, values, scored, row))
    return pd.DataFrame({"probability": scored.risks, "reason": reasons})


def _remarks(model: ClinicalModel, values: Values, scored: Scored, row: int) -> list[str]:
    coding, is_called = model.coding, not np.isnan(scored.risks[row])
    remarks = [
        _outside(model, place, values.numbers[row, place], scored.doubts[row, place], is_called)
        for place in np.flatnonzero(scored.is_outside[row]).tolist()
    ]
    for place in np.flatnonzero(scored.is_unnamed[row]):
        remark = f"{coding.predictors[place]} = {str(values.cells[row, place])!r} was "
        remark += "rare or not seen in training" if model.moments else "not seen in training"
        if is_called:
            is_pooled = coding.other_levels[place] >= 0
            remark += ", so it counts with the rare levels" if is_pooled else ", so it is left out"
        remarks.append(remark)
    if lacking := listing(coding.predictors[scored.is_blank[row]], _MOST_NAMED):
        if scored.is_mute[row]:
            remarks.append(f"too few of the model's predictors are known: no value for {lacking}")
        elif not is_called:
            hint = "" if model.moments else " (train the model again to score without it)"
            remarks.append(f"no value for {lacking}{hint}")
        elif model.moments:
            remarks.append(f"scored by a model without {lacking}")
        else:
            remarks.append(f"imputed: {lacking}")
    return remarks


def _outside(model: ClinicalModel, place: int, number: float, doubt: float, is_called: bool) -> str:
    coding = model.coding
    (lowest, highest), unit = coding.ranges[place], coding.units[place]
    remark = (
        f"{coding.predictors[place]} = {number:g} is outside the training range "
        f"({lowest:g} to {highest:g}{f' {unit}' if unit else ''})"
    )
    if doubt > MOST_DOUBT:
        return f"{remark}: check the value and its unit"
    if is_called and model.moments:
        return f"{remark}, so it is taken as {np.clip(number, lowest, highest):g}"
    return remark
