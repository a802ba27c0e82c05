"""The files in `ultrasound/`, and the network's part of the report."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import pandas as pd

from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.modality.evidence import rows_by_model
from gpu_thyro.modality.panels import (
    SET_TITLES,
    Caution,
    Chart,
    Evidence,
    Listing,
    Method,
    Output,
    Quality,
    as_headings,
    interval,
    p_value,
)
from gpu_thyro.modality.results import CsvFile, RawFile, Result, Scoring
from gpu_thyro.ultrasound import figures, tables
from gpu_thyro.ultrasound.detail import Detail
from gpu_thyro.ultrasound.model import UltrasoundModel
from gpu_thyro.ultrasound.settings import UltrasoundSettings
from gpu_thyro.ultrasound.vocabulary import in_words
from gpu_thyro.ultrasound.xmlbif import as_xmlbif

SOURCES = {
    "cohort": "learned from the training cohort",
    "literature": "pooled from a convenience sample of seven studies",
    "file": "taken from the study's own file",
}
_FINDINGS_NAMED = 4


def outputs(
    settings: UltrasoundSettings, result: Result[Rows, UltrasoundModel]
) -> Iterator[Output]:
    detail: Detail = result.detail
    features = tables.features(result.data, detail)
    yield CsvFile("features.csv", features)
    yield CsvFile("wording.csv", detail.wording)
    if (scoring := result.scoring) is None:
        return

    model = scoring.locked
    ratios = tables.likelihood_ratios(model.network)
    yield CsvFile("likelihood_ratios.csv", ratios)
    yield CsvFile("posteriors.csv", tables.posteriors(result.data, model.network))
    yield CsvFile("explanations.csv", tables.explanations(result.data, model))
    yield RawFile("network.xmlbif", as_xmlbif(model.network))
    yield _evidence(result.data, scoring, features)
    if not model.is_recalibrated:
        yield Caution(
            f"The network was not trained: its tables are {SOURCES[model.source]}, with a "
            f"prevalence of {model.network.prevalence:.1%}. Findings overlap, so its risks are "
            "too extreme. Use them to rank nodules."
        )
    if len(ratios):
        yield _ratios_chart(model, ratios)
    yield from _decisions(scoring.held_out, detail.ratings)
    yield from _tirads(features, scoring.risks)
    wording = detail.wording.drop(columns="allowed").sort_values(
        "unmapped", ascending=False, kind="stable"
    )
    wording["absent"] = wording["absent"].where(wording["present"] == "", "")
    caption = "The findings that each text was taken to state. What is unmapped was not used."
    yield Quality(Listing("How the reports were read", caption, as_headings(wording)))
    yield _method(model, settings)


def _ratios_chart(model: UltrasoundModel, ratios: pd.DataFrame) -> Chart:
    caption = (
        f"The locked network's tables, {SOURCES[model.source]}; they are not the paper's. A "
        "finding multiplies the odds by its ratio, and one not reported changes nothing."
    )
    if model.is_recalibrated:
        caption += (
            f" Recalibration then raises the odds to the power {model.calibration.slope:.2f}."
        )
    draw = partial(figures.likelihood_ratios, ratios)
    return Chart("likelihood_ratios", "What each finding says", caption, draw, needs_a_cohort=False)


def _method(model: UltrasoundModel, settings: UltrasoundSettings) -> Method:
    text = (
        "Findings were mapped to a controlled vocabulary, and scored by a Bayesian network of "
        f"{len(model.network.terms)} terms with a prior by age and sex. Its tables were "
        f"{SOURCES[model.source]}, and unreported findings were left unobserved."
    )
    if model.network.counts_once:
        text += " Terms that were read from one observation counted once."
    if model.is_recalibrated:
        text += " Its log-odds were recalibrated by a sigmoid."
    if settings.prevalence:
        text += f" Risks were adjusted to a prevalence of {settings.prevalence:.1%}."
    return Method(text)


def _decisions(held_out: pd.DataFrame, ratings: pd.DataFrame) -> Iterator[Output]:
    """Each set is judged apart, and only if it has both classes."""
    by_set = ((name, held_out[held_out["set"] == name]) for name in SET_TITLES)
    sets = {name: rows for name, rows in by_set if rows["outcome"].nunique() == 2}
    if not sets:
        return
    for number, (name, rows) in enumerate(sets.items()):
        yield Chart(
            f"biopsy_trade_off_{name}" if number else "biopsy_trade_off",
            f"Biopsy trade-off: {SET_TITLES[name].lower()}",
            "Each nodule is scored by a model that never saw its patient.",
            partial(figures.trade_off, rows, ratings),
        )
    trade_off = _by_set(sets, partial(tables.biopsy_trade_off, thresholds=tables.THRESHOLDS))
    yield CsvFile("biopsy_trade_off.csv", trade_off)
    caption = "In cross-validation, each count is the mean over the repeats."
    shown = trade_off.assign(threshold=trade_off["threshold"].map("{:.0%}".format))
    shown = shown.round(1).assign(ppv=trade_off["ppv"].round(2))
    yield Listing("Biopsies by threshold", caption, _shown(shown))
    if ratings.size:
        readers = _by_set(sets, partial(tables.against_readers, ratings=ratings))
        yield CsvFile("readers.csv", readers)
        caption = (
            "The difference's 95% CI and p-value use DeLong's variance with patients as clusters, "
            "a continuity correction and Student's t. In cross-validation the variance is doubled, "
            "and both AUCs count the same pairs, which lie within a fold."
        )
        differences = readers.rename(columns={"difference": "estimate"}).to_dict("records")
        shown = _shown(readers.drop(columns=["difference", "lower", "upper", "p_value"]).round(2))
        shown["Difference (95% CI)"] = list(map(interval, differences))
        shown["p"] = readers["p_value"].map(p_value)
        yield Listing("Against the radiologists", caption, shown)


def _by_set(
    sets: Mapping[str, pd.DataFrame], tabulate: Callable[[pd.DataFrame], pd.DataFrame]
) -> pd.DataFrame:
    parts = [tabulate(rows).assign(set=name) for name, rows in sets.items()]
    return pd.concat(parts, ignore_index=True)


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    titled = table.assign(set=table["set"].map(SET_TITLES)).set_index("set").reset_index()
    return as_headings(titled).rename(
        columns=lambda name: name.replace("auc", "AUC").replace("Ppv", "PPV")
    )


def _tirads(features: pd.DataFrame, risks: pd.DataFrame) -> Iterator[Listing]:
    scored = features.dropna(subset="tirads_points").join(risks[["set", "outcome"]], on="sample")
    sets = {name: rows for name in SET_TITLES if len(rows := scored[scored["set"] == name])}
    if sets:
        caption = "From the findings reported. A level could be higher where others were not."
        levels = _shown(_by_set(sets, tables.tirads_levels))
        yield Listing("ACR TI-RADS", caption, levels, needs_a_cohort=True)


def _evidence(
    data: Dataset[Rows], scoring: Scoring[UltrasoundModel], features: pd.DataFrame
) -> Evidence:
    """Describe each sample's strongest findings, under the first model that scored it."""
    findings = dict[int, list[str]]()
    for model, rows in rows_by_model(data.names, scoring.models_of):
        explained = model.explain(data.extracts.take(rows)).by_sample(_in_a_few_words)
        findings.update(zip(rows.tolist(), explained, strict=True))
    levels, by_sample = features["tirads_level"].fillna("").tolist(), {}
    for row, (sample, level) in enumerate(zip(data.names, levels, strict=True)):
        strongest = ", ".join(findings.get(row, ())[:_FINDINGS_NAMED])
        by_sample[sample] = "; ".join(filter(None, [strongest, level]))
    return Evidence(by_sample)


def _in_a_few_words(term: str, is_present: bool, ratio: float) -> str:
    return f"{in_words(term)}{'' if is_present else ' absent'} \N{MULTIPLICATION SIGN}{ratio:.2g}"
