"""The files in `ultrasound/`, and the network's part of the report."""

from pathlib import Path

import numpy as np
import pandas as pd

from gpu_thyro.files import write_csv
from gpu_thyro.modality.panels import (
    Caution,
    Chart,
    Evidence,
    Listing,
    Method,
    Panel,
    Quality,
    as_headings,
)
from gpu_thyro.modality.protocol import Results, SourceResult
from gpu_thyro.ultrasound import figures, tables
from gpu_thyro.ultrasound.model import UltrasoundModel
from gpu_thyro.ultrasound.reading import Detail
from gpu_thyro.ultrasound.settings import UltrasoundSettings
from gpu_thyro.ultrasound.vocabulary import in_words
from gpu_thyro.ultrasound.xmlbif import write_xmlbif

SOURCES = {
    "cohort": "learned from the training cohort",
    "literature": "pooled from a convenience sample of seven studies",
    "file": "taken from the study's own file",
}
_FINDINGS_NAMED = 4


def describe(results: Results, settings: UltrasoundSettings, folder: Path) -> list[Panel]:
    detail: Detail = results.detail
    features = tables.features(results.sources, detail)
    write_csv(folder / "features.csv", features)
    write_csv(folder / "wording.csv", detail.wording)
    if results.classes is None:
        return []

    model: UltrasoundModel = results.locked
    ratios = tables.likelihood_ratios(model.network)
    write_csv(folder / "likelihood_ratios.csv", ratios)
    write_csv(folder / "posteriors.csv", tables.posteriors(results.sources, model.network))
    write_csv(folder / "explanations.csv", tables.explanations(results.sources, model))
    write_xmlbif(folder / "network.xmlbif", model.network)
    panels: list[Panel] = [_evidence(results.sources, features)]
    if not model.is_recalibrated:
        caution = (
            f"The network was not trained: its tables are {SOURCES[model.source]}, with a "
            f"prevalence of {model.network.prevalence:.1%}. Findings overlap, so its risks are "
            "too extreme. Use them to rank nodules."
        )
        panels.append(Caution(caution))
    if len(ratios):
        caption = (
            f"The locked network's tables, {SOURCES[model.source]}; they are not the paper's. A "
            "finding multiplies the odds by its ratio, and one not reported changes nothing."
        ) + f" Recalibration then raises the odds to the power {model.calibration.slope:.2f}." * (
            model.is_recalibrated
        )
        chart = figures.likelihood_ratios(ratios)
        panels.append(Chart("likelihood_ratios", "What each finding says", caption, chart))
    judged = results.risks.dropna(subset="outcome").astype({"outcome": int})
    if judged["outcome"].nunique() == 2:
        panels += _decisions(judged, detail.ratings, folder)
    wording = as_headings(
        detail.wording.drop(columns=["absent", "allowed"]).sort_values(
            "unmapped", ascending=False, kind="stable"
        )
    )
    return [
        *panels,
        *_tirads(features, judged),
        Quality(Listing("How the reports were read", "ultrasound/wording.csv has more.", wording)),
        Method(
            f"Findings were mapped to a controlled vocabulary, and scored by a Bayesian network of "
            f"{len(ratios)} terms with a prior by age and sex. Its tables were "
            f"{SOURCES[model.source]}, and unreported findings were left unobserved."
            + " Its log-odds were recalibrated by a sigmoid." * model.is_recalibrated
            + f" Risks were adjusted to a prevalence of {settings.prevalence or 0:.1%}."
            * bool(settings.prevalence)
        ),
    ]


def _decisions(judged: pd.DataFrame, ratings: pd.DataFrame, folder: Path) -> list[Panel]:
    trade_off = tables.biopsy_trade_off(judged, tables.THRESHOLDS)
    write_csv(folder / "biopsy_trade_off.csv", trade_off)
    caption = "All labelled nodules, each scored by a model that never saw its patient."
    shown = as_headings(trade_off.round(2)).rename(columns={"Ppv": "PPV"})
    panels: list[Panel] = [
        Chart("biopsy_trade_off", "Biopsy trade-off", caption, figures.trade_off(judged, ratings)),
        Listing("Biopsies by threshold", "", shown),
    ]
    if ratings.size:
        readers = tables.against_readers(judged, ratings)
        write_csv(folder / "readers.csv", readers)
        shown = as_headings(readers.round(3)).rename(columns=lambda own: own.replace("auc", "AUC"))
        caption = "DeLong's paired test, allowing for patients with several nodules."
        panels.append(Listing("Against the radiologists", caption, shown))
    return panels


def _tirads(features: pd.DataFrame, judged: pd.DataFrame) -> list[Panel]:
    scored = features.dropna(subset="tirads_points").join(judged["outcome"], on="sample")
    if scored.empty:
        return []
    by_level = scored.assign(
        is_open=scored["tirads_level"] != scored["tirads_level_max"],
        is_advised=scored["tirads_advice"] == "biopsy",
    ).groupby("tirads_level")
    table = {
        "Nodules": by_level.size(),
        "Could be higher": by_level["is_open"].sum(),
        "Biopsy advised": by_level["is_advised"].sum(),
        "Labelled": by_level["outcome"].count(),
        "Cancers": by_level["outcome"].sum().astype(int),
    }
    caption = "From the findings reported. A level could be higher where others were not."
    return [Listing("ACR TI-RADS", caption, pd.DataFrame(table).rename_axis("Level").reset_index())]


def _evidence(sources: list[SourceResult], features: pd.DataFrame) -> Evidence:
    """From the first of the models that scored each sample."""
    by_sample = {}
    for own, level in zip(sources, features["tirads_level"].fillna(""), strict=True):
        findings = own.models[0].explain([own.extract]) if own.models else []
        findings.sort(key=lambda finding: -abs(np.log(finding[2])))
        parts = [
            f"{in_words(term)}{'' if is_present else ' absent'} \N{MULTIPLICATION SIGN}{ratio:.2g}"
            for term, is_present, ratio in findings[:_FINDINGS_NAMED]
        ]
        by_sample[own.source.sample] = "; ".join(filter(None, [", ".join(parts), level]))
    return Evidence(by_sample)
