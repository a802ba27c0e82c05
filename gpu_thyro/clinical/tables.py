"""The tables in `clinical/`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from gpu_thyro.clinical.coding import Coding, Values
from gpu_thyro.clinical.regression import corrected_aics, degrees_of_freedom
from gpu_thyro.clinical.terms import learn_coding
from gpu_thyro.clinical.variants import VARIANTS, Variants
from gpu_thyro.stats.curves import FEWEST_FOR_A_SLOPE
from gpu_thyro.stats.intervals import Z
from gpu_thyro.study.cells import NUMBER

_LEAST_SHARE_OF_COMMONEST = 0.1


def features(samples: list[str], values: Values) -> pd.DataFrame:
    coding = learn_coding(values)
    names = np.r_[coding.level_names, [""]][coding.levels(values)]
    table = {
        name: (values.numbers if kind == NUMBER else names)[:, place]
        for place, (name, kind) in enumerate(zip(values.predictors, values.kinds, strict=True))
    }
    index = pd.Index(samples, name="sample")
    return pd.DataFrame(table, index).reset_index(allow_duplicates=True)


def coefficients(variants: Variants, values: Values) -> pd.DataFrame:
    """Tabulate coefficients and odds ratios. A number's compares its upper and lower quartiles.

    A spline has one odds ratio, which takes in all its terms and stands beside the first. A
    level's coefficient is against the first level, and its `contrast` names its odds ratio's.
    """
    coding = variants.coding
    names, steps = _contrasts(coding, values)
    knots = [
        " ".join(f"{knot:.12g}" for knot in coding.curve(place).knots) for place in coding.owners
    ]
    every = pd.DataFrame(
        {
            "term": ["Intercept", *coding.column_names],
            "predictor": ["", *coding.predictors[coding.owners]],
            "contrast": names,
        }
    )
    tables, is_level = [], np.r_[False, coding.column_levels >= 0]
    for variant in VARIANTS:
        regression = variants.regression(variant)
        is_kept = np.isin(variants.full.design.owners, regression.design.owners)
        estimates, errors = regression.coefficients, np.sqrt(np.diag(regression.covariance))
        contrasts = steps[np.ix_(is_kept, is_kept)]
        log_ratios = contrasts @ estimates
        margins = Z * np.sqrt(((contrasts @ regression.covariance) * contrasts).sum(axis=1))
        # A level's p-value belongs to its odds ratio, whichever level that is set against.
        z = np.where(is_level[is_kept], Z * log_ratios / margins, estimates / errors)
        table = every[is_kept].assign(
            coefficient=estimates,
            standard_error=errors,
            odds_ratio=np.exp(log_ratios),
            lower=np.exp(log_ratios - margins),
            upper=np.exp(log_ratios + margins),
            p_value=2 * ndtr(-np.abs(z)),
        )
        table.insert(0, "model", variant)
        tables.append(table.assign(knots=np.array(["", *knots])[is_kept]) if any(knots) else table)
    return pd.concat(tables, ignore_index=True)


def _contrasts(coding: Coding, values: Values) -> tuple[list[str], np.ndarray]:
    """Name each coefficient's contrast, and give it as a row of weights; NaN if it has none."""
    owners = np.r_[-1, coding.owners]
    names, steps = [""] * len(owners), np.eye(len(owners))
    steps[0], found = np.nan, coding.levels(values)
    for row, (place, level) in enumerate(coding.columns, start=1):
        if level >= 0:
            levels = coding.levels_of(place)
            reference = _reference(levels, found[:, place])
            shown = levels[0] if level == reference else level
            names[row] = f"{coding.level_names[shown]} vs {coding.level_names[reference]}"
            steps[row, owners == place] = (levels[1:] == shown) * 1.0 - (levels[1:] == reference)
        elif level == -1:
            quartiles = np.nanquantile(values.numbers[:, place], [0.25, 0.75])
            ends = quartiles if np.ptp(quartiles) else coding.ranges[place]
            names[row] = f"{ends[1]:.4g} vs {ends[0]:.4g}"
            steps[row, owners == place] = np.diff(coding.curve(place).basis(ends), axis=0)[0]
        else:
            steps[row] = np.nan
    return names, steps


def _reference(levels: np.ndarray, found: np.ndarray) -> int:
    """Return the level that the others are set against: the first, unless it is rare.

    Against a rare level every odds ratio is unsure, so the commonest is then taken, as by rms's
    `summary`. With only two levels that would gain nothing.
    """
    counts = (found == levels[:, None]).sum(axis=1)
    is_rare = len(levels) > 2 and counts[0] < _LEAST_SHARE_OF_COMMONEST * counts.max()
    return int(levels[counts.argmax() if is_rare else 0])


def penalties(variants: Variants) -> pd.DataFrame:
    traced = variants.traced
    return pd.DataFrame(
        {
            "penalty": [fit.penalty for fit in traced],
            "degrees_of_freedom": degrees_of_freedom(traced),
            "corrected_aic": corrected_aics(traced),
            "chosen": [fit is variants.full for fit in traced],
        }
    )


def selection(variants: Variants, share_kept: Mapping[str, float]) -> pd.DataFrame:
    """Tabulate the predictors in the order of their deletion, followed by those that were kept."""
    coding, deletions = variants.coding, variants.deletions
    deleted, chi_squares = deletions.terms[0], deletions.chi_squares[0]
    gone = deleted[deleted >= 0]
    order = np.r_[gone, np.setdiff1d(coding.owners, gone)]
    padding = np.full(len(order) - len(gone), np.nan)
    chi_square, used = np.r_[chi_squares[: len(gone)], padding], np.bincount(coding.owners)[order]
    return pd.DataFrame(
        {
            "predictor": coding.predictors[order],
            "kept": np.isnan(chi_square),
            "degrees_of_freedom": used,
            "chi_square": chi_square,
            "aic": np.cumsum(chi_square - 2 * used),
            "share_of_resamples": [
                share_kept.get(name, np.nan) for name in coding.predictors[order]
            ],
        }
    )


def side_by_side(variants: Variants, metrics: Mapping[str, Any]) -> pd.DataFrame:
    columns = {}
    for variant in VARIANTS:
        regression = variants.regression(variant)
        figures = {
            "Predictors": f"{len(set(regression.design.owners)) - 1}",
            "Effective degrees of freedom": f"{degrees_of_freedom([regression])[0]:.1f}",
            "Nagelkerke R², apparent": f"{regression.r2:z.3f}",
        }
        if drawn := metrics.get("bootstrap", {}).get(variant):
            corrected, resamples = drawn["corrected"], metrics["bootstrap"]["resamples"]
            figures |= {
                "Nagelkerke R², bootstrap-corrected": f"{corrected['r2']:z.3f}",
                "AUC, apparent": f"{drawn['apparent']['auc']:.3f}",
                "AUC, bootstrap-corrected": f"{corrected['auc']:.3f}",
                "Calibration slope, bootstrap-corrected": f"{corrected['slope']:.2f}",
                "Brier score, bootstrap-corrected": f"{corrected['brier']:.3f}",
                "Resamples that failed": f"{drawn['failed']} of {resamples:,}",
            }
        if held := metrics["variants"].get(variant):
            figures |= {
                "AUC, cross-validated": f"{held['auc']['estimate']:.3f}",
                "Calibration slope, cross-validated": (
                    f"withheld: under {FEWEST_FOR_A_SLOPE} patients in a class"
                    if held["slope_is_withheld"]
                    else f"{held['slope']['estimate']:.2f}"
                ),
                "Brier score, cross-validated": f"{held['brier']['estimate']:.3f}",
            }
        columns[variant.capitalize()] = figures
    table = pd.DataFrame(columns).replace("nan", "undefined")
    return table.rename_axis("Measure").reset_index()
