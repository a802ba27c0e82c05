"""ACR TI-RADS (2017) from the findings reported, with the most that unreported ones could add."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

from gpu_thyro.ultrasound.vocabulary import SINGLE_ANSWER, TERMS, terms_read_in
from gpu_thyro.ultrasound.wording import Statement

# In these categories only one finding scores. Each has default points for "cannot be determined".
_IF_UNDETERMINED = {"architecture": 2, "echogenicity": 1, "shape": 0, "margin": 0}
# Each level's lowest total maps to its name, and the sizes in cm for biopsy and for follow-up.
_LEVELS = {
    7: ("TR5", 1.0, 0.5),
    4: ("TR4", 1.5, 1.0),
    3: ("TR3", 2.5, 1.5),
    2: ("TR2", math.inf, math.inf),
    1: ("TR1 or TR2", math.inf, math.inf),
    0: ("TR1", math.inf, math.inf),
}
_SCORED = {"any_calcification", *(name for name, term in TERMS.items() if term.tirads is not None)}
_BENIGN = [name for name, term in TERMS.items() if term.is_benign]
COLUMNS = tuple(
    f"tirads_{what}{end}" for end in ("", "_max") for what in ("points", "level", "advice")
)


def tirads(said: Statement, size_cm: float = math.nan) -> dict[str, Any]:
    """Score one nodule's ultrasound findings by ACR TI-RADS (2017).

    Parameters
    ----------
    said : Statement
        The nodule's findings, from `read_findings`.
    size_cm : float, optional
        The nodule's largest diameter, in cm. Without it, the advice gives the sizes from which to
        biopsy and to follow up.

    Returns
    -------
    dict
        `tirads_points`, `tirads_level` and `tirads_advice` for the findings that were reported,
        and the same keys ending in `_max` for the most that unreported findings could add. It is
        empty if nothing that TI-RADS scores was reported.
    """
    return scored(range_of_points(said), size_cm)


def range_of_points(said: Statement) -> tuple[int, int] | None:
    """Return the reported findings' points, and the most possible; or None if none scores."""
    observed = said.observed
    if not said.undetermined and observed.keys().isdisjoint(_SCORED):
        return None
    if any(map(observed.get, _BENIGN)):
        return 0, 0
    ranges = [_choice(said, category) for category in _IF_UNDETERMINED]
    least, most = map(sum, zip(*ranges, _foci(observed), strict=True))
    return least, most


def scored(points: tuple[int, int] | None, size_cm: float) -> dict[str, Any]:
    """Return the `COLUMNS` for a `range_of_points`."""
    if points is None:
        return {}
    least, most = points
    figures = (least, *_level(least, size_cm), most, *_level(most, size_cm))
    return dict(zip(COLUMNS, figures, strict=True))


@cache
def _points_in(category: str) -> dict[str, int]:
    terms = terms_read_in(category)
    return {term: points for term in terms if (points := TERMS[term].tirads) is not None}


def _choice(said: Statement, category: str) -> tuple[int, int]:
    observed, points = said.observed, _points_in(category)
    if said.points:
        points = {term: said.points.get(term, usual) for term, usual in points.items()}
    present = [score for term, score in points.items() if observed.get(term)]
    if not present and category in said.undetermined:
        return (_IF_UNDETERMINED[category],) * 2
    least = max(present, default=0)
    if present and category in SINGLE_ANSWER:
        return least, least
    # A described margin is the one finding that scores, so it rules out extension.
    still_open = [
        score
        for term, score in points.items()
        if term not in observed and (not present or TERMS[term].category == category)
    ]
    return least, max([least, *still_open])


def _foci(observed: Mapping[str, bool]) -> tuple[int, int]:
    points = _points_in("calcification")
    least = sum(score for term, score in points.items() if observed.get(term))
    still_open = [score for term, score in points.items() if term not in observed and score]
    most = least + sum(still_open)
    if observed.get("any_calcification") and not least:
        least = min(still_open, default=0)
    return least, most


def _level(total: int, size_cm: float) -> tuple[str, str]:
    level, biopsy, follow_up = next(rule for least, rule in _LEVELS.items() if total >= least)
    if math.isnan(size_cm) and math.isfinite(biopsy):
        return level, f"biopsy from {biopsy:g} cm; follow up from {follow_up:g} cm"
    return level, "biopsy" if size_cm >= biopsy else "follow up" if size_cm >= follow_up else "none"
