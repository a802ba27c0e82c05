"""What goes into a nodule's fused risk: each test's term, and each test's doubts."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gpu_thyro.errors import listing
from gpu_thyro.fusion.model import FusionModel

Said = tuple[bool, str] | None
"""Whether a test made a call, and its reason; or None if it was not done."""


def fused_columns(model: FusionModel, risks: np.ndarray) -> dict[str, np.ndarray]:
    """The fused `probability` and its terms; and each test's own risk, and the risk without it."""
    baseline, contributions = model.terms(risks)
    columns = {"probability": model.risks(risks), "baseline": baseline}
    for place, name in enumerate(model.modalities.tolist()):
        others = np.where(np.arange(risks.shape[1]) == place, np.nan, risks)
        columns[name] = risks[:, place]
        columns[f"from {name}"] = contributions[:, place]
        columns[f"without {name}"] = model.risks(others)
    return columns


def mean_terms(scores: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Average each row's calls over the repeats in log-odds, so that the terms still add up."""
    called = scores.dropna(subset="probability")
    by_row = called.assign(probability=logit(called["probability"])).groupby("row")
    means = by_row[["probability", "threshold", "baseline"]].mean()
    # A test that only some repeats called added nothing in the others.
    added = by_row[[f"from {name}" for name in names]].sum(min_count=1).div(by_row.size(), axis=0)
    return means.assign(probability=expit(means["probability"])).join(added.set_axis(names, axis=1))


def fused_reasons(names: Sequence[str], rows: Iterable[tuple[Said, ...]]) -> list[str]:
    """Return each nodule's reason, from a row of what each of the named tests said of it."""
    return list(map(cache(lambda row: _fused_reason(dict(zip(names, row, strict=True)))), rows))


def _fused_reason(results: Mapping[str, Said]) -> str:
    done = {name: result for name, result in results.items() if result}
    notes = [] if any(is_called for is_called, _ in done.values()) else ["no modality made a call"]
    if not notes and len(done) < len(results):
        notes.append(f"without {listing(name for name in results if name not in done)}")
    for name, (is_called, reason) in done.items():
        if not is_called or reason:
            notes.append(f"{name if is_called else f'no call from {name}'}: {reason}")
    return "; ".join(notes)
