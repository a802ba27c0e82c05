"""Univariate tests of each predictor against the diagnosis: the paper's Tables 1 to 3."""

import numpy as np
import pandas as pd

from gpu_thyro.clinical.coding import Coding, Values
from gpu_thyro.stats.p_values import fisher_test, mann_whitney_test
from gpu_thyro.study.cells import NUMBER


def univariate_table(coding: Coding, values: Values, outcomes: np.ndarray) -> pd.DataFrame:
    """Test each predictor on its known values. Each level is compared with all the others."""
    rows: list[tuple] = []
    for place, name in enumerate(coding.predictors.tolist()):
        known = ~values.is_unknown[:, place]
        missing = int((~known).sum())
        classes = [known & (outcomes == outcome) for outcome in (0, 1)]
        if not all(in_class.any() for in_class in classes):
            rows.append((name, "", "", "", "", np.nan, missing))
        elif coding.kinds[place] == NUMBER:
            sides = [values.numbers[in_class, place] for in_class in classes]
            test = "Mann-Whitney", mann_whitney_test(*sides)
            rows.append((name, "median (IQR)", *map(_quartiles, sides), *test, missing))
        else:
            for level in coding.levels_of(place):
                has = values.has(place, coding.level_keys[level])
                counts = [((has & in_class).sum(), in_class.sum()) for in_class in classes]
                shown = (f"{some} ({some / among:.0%})" for some, among in counts)
                test = "Fisher", fisher_test(*counts[0], *counts[1])
                rows.append((name, str(coding.level_names[level]), *shown, *test, missing))
    columns = ["predictor", "level", "negative", "positive", "test", "p_value", "missing"]
    return pd.DataFrame(rows, columns=columns)


def _quartiles(numbers: np.ndarray) -> str:
    return "{:.4g} ({:.4g} to {:.4g})".format(*np.quantile(numbers, [0.5, 0.25, 0.75]))


def separations(coding: Coding, values: Values, outcomes: np.ndarray) -> list[str]:
    """Describe the levels and ranges found in only one class, whose odds ratio is infinite."""
    found, levels = [], coding.levels(values)
    for place in np.unique(coding.owners):
        name = coding.predictors[place]
        for level in coding.levels_of(place):
            at_level = outcomes[levels[:, place] == level]
            if at_level.min() == at_level.max():
                found.append(f"{name} = {coding.level_names[level]} (n = {len(at_level)})")
        numbers = values.numbers[:, place]
        sides = [numbers[(outcomes == outcome) & ~np.isnan(numbers)] for outcome in (0, 1)]
        if all(map(len, sides)):
            lower, upper = sorted(sides, key=np.mean)
            if lower.max() <= upper.min():
                found.append(f"{name} above {lower.max():.4g}")
    return found
