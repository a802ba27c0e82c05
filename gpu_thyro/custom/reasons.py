"""Saying why a nodule has no call, or what was done about its blank and doubtful values."""

import numpy as np
import pandas as pd

from gpu_thyro.custom.model import CustomModel, Scored
from gpu_thyro.custom.values import Values
from gpu_thyro.errors import counted, listing
from gpu_thyro.modality.doubt import MOST_DOUBT

_MOST_NAMED = 3
_FEW_COLUMNS = 20
_NOTABLE_DOUBT = 0.1


def assess(model: CustomModel, values: Values) -> pd.DataFrame:
    """Return each sample's `probability` and `reason`."""
    scored = model.score(values)
    is_outside = np.zeros(scored.doubts.shape, bool)
    is_outside[:, : values.measured] = _is_notably_outside(model, values, scored)
    is_doubtful = is_outside | scored.is_unnamed
    reasons = [""] * len(values)
    has_remarks = (is_doubtful | ~values.is_known).any(axis=1) | values.is_limit.any(axis=1)
    for row in np.flatnonzero(has_remarks).tolist():
        reasons[row] = "; ".join(
            _remarks(model, values, scored, row, np.flatnonzero(is_doubtful[row]))
        )
    return pd.DataFrame({"probability": scored.risks, "reason": reasons})


def _is_notably_outside(model: CustomModel, values: Values, scored: Scored) -> np.ndarray:
    """Among many columns every new nodule has a few that are just outside, to no effect."""
    lowest, highest = model.coding.ranges.T
    excess = np.abs(values.numbers - values.numbers.clip(lowest, highest))
    if len(values.names) <= _FEW_COLUMNS:
        return excess > 0
    has_no_call = np.isnan(scored.risks) & ~scored.is_mute
    matters = scored.doubts[:, : values.measured] > _NOTABLE_DOUBT
    return (excess > 0) & (matters | has_no_call[:, None] | (excess > highest - lowest))


def _remarks(
    model: CustomModel, values: Values, scored: Scored, row: int, doubtful: np.ndarray
) -> list[str]:
    is_called, remarks = not np.isnan(scored.risks[row]), []
    limits = np.flatnonzero(values.is_limit[row] & ~np.isnan(values.numbers[row])).tolist()
    if read := listing(f"{values.names[place]} = {values.shown(row, place)}" for place in limits):
        remarks.append(f"a limit is read as the value: {read}")
    for place in doubtful[np.argsort(-scored.doubts[row, doubtful], kind="stable")][:_MOST_NAMED]:
        name, shown = values.names[place], values.shown(row, place)
        if place >= values.measured:
            remark = f"{name} = {shown!r} was rare or not seen in training"
            remarks.append(f"{remark}, so it is left out" if is_called else remark)
            continue
        lowest, highest = model.coding.ranges[place]
        remark = f"{name} = {shown} is outside the training range ({lowest:g} to {highest:g})"
        if is_called:
            remark += (
                f", so it is taken as {np.clip(values.numbers[row, place], lowest, highest):g}"
            )
        remarks.append(remark)
    if len(doubtful) > _MOST_NAMED:
        remarks.append(f"the same goes for {counted(len(doubtful) - _MOST_NAMED, 'other column')}")
    if np.linalg.norm(scored.doubts[row, : values.measured]) > MOST_DOUBT:
        remarks.append("check the values and their units")
    order = model.heaviest_first
    if lacking := listing(values.names[order[~values.is_known[row, order]]]):
        if scored.is_mute[row]:
            remarks.append(f"too few of the model's columns are known: no value for {lacking}")
        else:
            remarks.append(f"imputed: {lacking}" if is_called else f"no value for {lacking}")
    return remarks
