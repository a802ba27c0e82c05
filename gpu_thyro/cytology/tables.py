"""The tables in `cytology/`."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtr

from gpu_thyro.cytology.cases import Case, counts_of
from gpu_thyro.cytology.features import FEATURES, GROUPS
from gpu_thyro.cytology.model import is_adequate
from gpu_thyro.learn.dataset import Arrays, Dataset, Records
from gpu_thyro.modality.passes import Source
from gpu_thyro.stats.means import mean_of_defined
from gpu_thyro.stats.p_values import q_values

SWALLOWED = "one particle covers most of the field"
_FLAGS = {"is_empty": "empty, or only noise", "is_swallowed": SWALLOWED}


def field_names(extract: Arrays) -> list[str]:
    """Return each field's name: empty for a plain image, or its top left corner in a slide."""
    counts = counts_of(extract)
    corners = zip(counts["left"], counts["top"], strict=True)
    return [f"x{left}_y{top}" if extract["slide_regions"] else "" for left, top in corners]


def features_and_qc(files: Mapping[Source, Arrays]) -> tuple[pd.DataFrame, pd.DataFrame]:
    names, features, qc = [], [], []
    for source, extract in files.items():
        counts = counts_of(extract)
        file = {"sample": source.sample, "file": source.file}
        facts = {
            "magnification": str(extract["power"]),
            "pixel_size_um": float(extract["pixel_size_um"]),
            "blank_slide_fields": max(int(extract["slide_regions"]) - len(extract["features"]), 0),
        }
        features.append(extract["features"])
        for number, field in enumerate(field_names(extract)):
            row = {name: int(values[number]) for name, values in counts.items()}
            del row["left"], row["top"]
            flag = "".join(words for name, words in _FLAGS.items() if row.pop(name))
            names.append(file | {"field": field})
            qc.append(names[-1] | facts | row | {"flag": flag})
        if not len(extract["features"]):
            qc.append(file | {"field": ""} | facts | {"flag": "only blank glass"})
    table = pd.DataFrame(names, columns=["sample", "file", "field"])
    measured = pd.DataFrame(np.concatenate(features), columns=FEATURES)
    return pd.concat([table, measured], axis=1), pd.DataFrame(qc).convert_dtypes()


def table_one(
    training: Dataset[Records], importance: Mapping[str, float], min_nuclei: int
) -> pd.DataFrame:
    """Return the paper's Table 1 for the adequate training cases."""
    means = {
        name: mean_of_defined(case.values)
        for name, record in zip(training.names, training.extracts, strict=True)
        if is_adequate(case := Case.of(record), min_nuclei)
    }
    narrowest = np.empty(len(FEATURES), object)
    for group, is_member in GROUPS.items():
        narrowest[is_member] = group
    shares = [importance[name] for name in FEATURES]
    table = pd.DataFrame({"feature": FEATURES, "group": narrowest, "importance": shares})
    return table.join(
        compare_classes(training.samples.loc[list(means)], np.array([*means.values()]))
    )


def compare_classes(samples: pd.DataFrame, means: np.ndarray) -> pd.DataFrame:
    """Test each column of the samples' `means` between the classes, with one value per patient.

    The paper tested images, which are not independent.
    """
    cases_of = defaultdict(list)
    for sample, values in zip(samples.itertuples(), means, strict=True):
        cases_of[sample.outcome, sample.patient].append(values)
    negative, positive = (
        np.array(
            [
                mean_of_defined(np.array(cases))
                for (label, _), cases in cases_of.items()
                if label == outcome
            ]
        ).reshape(-1, means.shape[1])
        for outcome in (0, 1)
    )
    p_values = welch_tests(positive, negative)
    adjusted, is_tested = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    adjusted[is_tested] = q_values(p_values[is_tested])
    return pd.DataFrame(
        {
            "positive_mean": mean_of_defined(positive),
            "negative_mean": mean_of_defined(negative),
            "positive_patients": (~np.isnan(positive)).sum(axis=0),
            "negative_patients": (~np.isnan(negative)).sum(axis=0),
            "p_value": p_values,
            "q_value": adjusted,
        }
    )


def welch_tests(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return each column's two-sided p-value, skipping NaN. `scipy.stats` is slow to import.

    A feature that is constant, or defined in fewer than two patients of a class, has no test.
    """
    sides = first, second
    means = np.array([mean_of_defined(side) for side in sides])
    freedoms = np.array([(~np.isnan(side)).sum(axis=0) - 1 for side in sides])
    squares = [mean_of_defined((side - mean) ** 2) for side, mean in zip(sides, means, strict=True)]
    with np.errstate(divide="ignore", invalid="ignore"):
        of_means = np.array(squares) / freedoms
        variance = of_means.sum(axis=0)
        freedom = variance**2 / (of_means**2 / freedoms).sum(axis=0)
        t = np.abs(means[0] - means[1]) / np.sqrt(variance)
    return 2 * stdtr(np.where(np.isnan(freedom), 1, freedom), -t)
