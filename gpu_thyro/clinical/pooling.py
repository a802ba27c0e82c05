"""Pooling the levels that too few patients have for a coefficient of their own."""

from collections.abc import Mapping

from gpu_thyro.stats.disclosure import is_rare
from gpu_thyro.study.cytology_categories import CATEGORIES
from gpu_thyro.study.levels import CYTOLOGY_SCALES

OTHER = "other (rare levels)"
"""The key and the name of a predictor's pooled levels. No cell's key has a space."""

# These have nothing to be pooled with, and their names give nobody away.
_PLAIN_PAIRS = ({"no", "yes"}, {"female", "male"})


def pooled_levels(
    names: Mapping[str, str], patients: Mapping[str, set[object]], kind: str
) -> dict[str, list[str]]:
    """Map each level's name to the keys that it stands for, given each key's name and patients.

    Rare levels become `OTHER` and their keys are forgotten. If they are rare even together, they
    are left out. A rare cytology category joins its neighbour instead.
    """
    if kind in CYTOLOGY_SCALES:
        return _pooled_categories(names, patients)
    rare = [] if set(names) in _PLAIN_PAIRS else [key for key in names if is_rare(patients[key])]
    levels = {name: [key] for key, name in names.items() if key not in rare}
    if levels and not is_rare(patient for key in rare for patient in patients[key]):
        levels[OTHER] = [OTHER]
    return levels


def _pooled_categories(
    names: Mapping[str, str], patients: Mapping[str, set[object]]
) -> dict[str, list[str]]:
    """Join each rare category to the next higher one, and the highest to the one below it."""
    ranked = [
        key
        for key, name in names.items()
        if name in CATEGORIES and CATEGORIES[name].verdict != "nondiagnostic"
    ]
    groups: list[list[str]] = [[]]
    for key in ranked:
        groups[-1].append(key)
        if not is_rare(patient for member in groups[-1] for patient in patients[member]):
            groups.append([])
    *groups, left_over = groups
    if len(groups) < 2:
        # One group would score a malignant smear like a benign one.
        groups = [[key] for key in ranked]
    else:
        groups[-1] += left_over
    starting_with = {group[0]: group for group in groups} | {
        key: [key]
        for key, name in names.items()
        if key not in ranked and (name in CATEGORIES or not is_rare(patients[key]))
    }
    in_order = (starting_with[key] for key in names if key in starting_with)
    return {" or ".join(names[key] for key in group): group for group in in_order}
