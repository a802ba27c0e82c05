"""Why a nodule has its risk: its weightiest values, and what each did to the odds."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from gpu_thyro.custom.model import CustomModel
from gpu_thyro.errors import counted
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.modality.evidence import Finding, NoduleEvidence

_MOST_FINDINGS = 8


def evidence(
    model: CustomModel, rows: Rows, most: int = _MOST_FINDINGS
) -> Iterator[NoduleEvidence]:
    """A value's effect is how it changes the odds against a blank. A no-call shows no effects."""
    values, places, coding = model.read(rows), model.heaviest_first[:most], model.coding
    x, is_used = coding.matrix(values)
    blank, whole = np.r_[np.zeros(coding.measured), coding.level_shares], model.log_odds(x)
    effects = np.column_stack(
        [whole - model.log_odds(np.where(coding.owners == place, blank, x)) for place in places]
    )
    columns, is_called = len(values.names), ~np.isnan(model.score(values).risks)
    summary = f"The weightiest {most} of {counted(columns, 'column')}." if columns > most else ""
    names, orders = values.names.tolist(), np.argsort(-np.abs(effects), axis=1, kind="stable")
    factors = np.where(is_called[:, None] & is_used[:, places], np.exp(effects), np.nan).tolist()
    for row, features in enumerate(model.features(values)):
        findings = []
        for rank in orders[row].tolist():
            place = int(places[rank])
            name, effect = names[place], _in_words(f"{factors[row][rank]:.2g}")
            shown = values.shown(row, place) if name in features else "not tested"
            findings.append(Finding(name, features.get(name, ""), effect, f"{name} = {shown}"))
        yield NoduleEvidence(findings, summary, is_ranked=True)


@cache
def _in_words(factor: str) -> str:
    """Write a rounded factor such as `1.2e+03` in full. NaN stands for no known effect."""
    in_full = np.format_float_positional(float(factor), trim="-")
    return "" if factor == "nan" else f"odds \N{MULTIPLICATION SIGN} {in_full}"
