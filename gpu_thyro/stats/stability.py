"""How far a nodule's risk moves between models that were fitted to slightly different patients."""

import numpy as np
import pandas as pd


def stability_by_sample(refits: pd.DataFrame) -> pd.DataFrame:
    """`refits` has a `sample`, `probability` and `threshold` for each model that scored a nodule.

    `mean_difference` and `calls_differ` are averages over every two of a nodule's refits.
    """
    called = refits.dropna(subset="probability")
    sample_of, names = called["sample"].factorize(sort=True)
    risks, count = called["probability"].to_numpy(float), np.bincount(sample_of)
    flagged = np.bincount(sample_of, risks >= called["threshold"].to_numpy(float))
    order, starts = np.lexsort((risks, sample_of)), count.cumsum() - count
    risks, sample_of = risks[order], sample_of[order]
    # In sorted order, a risk is the larger of a pair `rank` times, and the smaller in the rest.
    rank = np.arange(len(risks)) - starts[sample_of]
    spread = np.bincount(sample_of, risks * (2 * rank - count[sample_of] + 1))
    pairs = np.where(count > 1, count * (count - 1) / 2, np.nan)
    table = {
        "refits": count,
        "lowest": risks[starts],
        "highest": risks[starts + count - 1],
        "mean_difference": spread / pairs,
        "calls_differ": flagged * (count - flagged) / pairs,
    }
    return pd.DataFrame(table, names.rename("sample")).dropna()
