"""The tables in `ultrasound/`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.stats.roc import paired_row
from gpu_thyro.ultrasound.detail import Detail
from gpu_thyro.ultrasound.model import Observations, UltrasoundModel
from gpu_thyro.ultrasound.network import Network
from gpu_thyro.ultrasound.vocabulary import TERMS

THRESHOLDS = (0.01, 0.02, 0.05, *(np.arange(1, 10) / 10).tolist())


def features(data: Dataset[Rows], detail: Detail) -> pd.DataFrame:
    """Tabulate findings and TI-RADS. A term is 1 if present, 0 if absent, blank if unobserved."""
    samples, rows = data.names, data.extracts
    columns = {
        "sample": samples,
        "age": rows["age"].astype(float),
        "sex": pd.Series(rows["is_male"]).map({0: "female", 1: "male"}),
        "size_cm": detail.sizes_cm.loc[samples].to_numpy(),
    }
    for term, states in zip(TERMS, rows["findings"].T, strict=True):
        columns[term] = pd.arrays.IntegerArray((states == 1).astype(np.int64), np.isnan(states))
    return pd.DataFrame(columns).join(detail.tirads, on="sample")


def tirads_levels(scored: pd.DataFrame) -> pd.DataFrame:
    """Count the nodules at each level, from rows of `features` that also have an `outcome`."""
    by_level = scored.assign(
        is_open=scored["tirads_level"] != scored["tirads_level_max"],
        is_advised=scored["tirads_advice"] == "biopsy",
    ).groupby("tirads_level")
    table = {
        "nodules": by_level.size(),
        "could_be_higher": by_level["is_open"].sum(),
        "biopsy_advised": by_level["is_advised"].sum(),
        "labelled": by_level["outcome"].count(),
        "cancers": by_level["outcome"].sum().astype(int),
    }
    return pd.DataFrame(table).rename_axis("level").reset_index()


def likelihood_ratios(network: Network) -> pd.DataFrame:
    benign, malignant = network.marginals.T
    return pd.DataFrame(
        {
            "term": network.terms,
            "p_given_malignant": malignant,
            "p_given_benign": benign,
            "lr_present": malignant / benign,
            "lr_absent": (1 - malignant) / (1 - benign),
        }
    )


def posteriors(data: Dataset[Rows], network: Network) -> pd.DataFrame:
    seen = Observations.of(data.extracts)
    priors, evidence = network.priors(seen.traits), network.log_ratios(seen.of_terms(network))
    return pd.DataFrame(
        {
            "sample": data.names,
            "prior": priors,
            "log_likelihood_ratio": evidence.sum(axis=1),
            "posterior": expit(logit(priors) + evidence.sum(axis=1)),
        }
    )


def explanations(data: Dataset[Rows], model: UltrasoundModel) -> pd.DataFrame:
    found = model.explain(data.extracts)
    return pd.DataFrame(
        {
            "sample": data.samples.index[found.samples],
            "term": found.terms,
            "state": np.array(["absent", "present"], object)[found.is_present.astype(int)],
            "likelihood_ratio": found.likelihood_ratios,
        }
    )


def biopsy_trade_off(held_out: pd.DataFrame, thresholds: Sequence[float]) -> pd.DataFrame:
    """What would follow if every nodule at or above a threshold were biopsied.

    In cross-validation each count is the mean over the repeats.
    """
    shares = 1 / held_out.groupby("sample")["outcome"].transform("size").to_numpy()
    by_class = np.eye(2)[held_out["outcome"].to_numpy(int)] * shares[:, None]
    is_biopsied = held_out["probability"].to_numpy() >= np.array(thresholds)[:, None]
    (benign, found), (spared, missed) = (is_biopsied @ by_class).T, (~is_biopsied @ by_class).T
    table = pd.DataFrame(
        {
            "threshold": thresholds,
            "biopsies": benign + found,
            "cancers_found": found,
            "cancers_missed": missed,
            "benign_biopsied": benign,
            "benign_spared": spared,
        }
    ).round(9)
    return table.assign(ppv=table["cancers_found"] / table["biopsies"])


def against_readers(held_out: pd.DataFrame, ratings: pd.DataFrame) -> pd.DataFrame:
    """Compare the network's AUC with each reader's, on the nodules that the reader rated."""
    rows = []
    for reader, rated in ratings.items():
        both = held_out.assign(rating=held_out["sample"].map(rated))
        rows.append({"reader": reader} | paired_row(both, "probability", "rating"))
    return pd.DataFrame(rows).rename(
        columns={"first_auc": "network_auc", "second_auc": "reader_auc"}
    )
