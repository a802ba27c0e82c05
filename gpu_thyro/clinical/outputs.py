"""The files in `clinical/`, and the nomogram's part of the report."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from gpu_thyro.clinical import figures, tables
from gpu_thyro.clinical.analyses import ESTIMATES, Estimates
from gpu_thyro.clinical.calculator import calculator_page
from gpu_thyro.clinical.cautions import cautions
from gpu_thyro.clinical.coding import Coding, Values
from gpu_thyro.clinical.explanations import explanations
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.clinical.nomogram import draw_nomogram
from gpu_thyro.clinical.points import Points
from gpu_thyro.clinical.settings import ClinicalSettings
from gpu_thyro.clinical.terms import learn_coding
from gpu_thyro.clinical.univariate import univariate_table
from gpu_thyro.errors import counted, listing
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.plain_arrays import from_arrays
from gpu_thyro.modality.doubt import MOST_DOUBT
from gpu_thyro.modality.grey_zone import grey_zone_outputs, groups_against_calls
from gpu_thyro.modality.panels import (
    Chart,
    Link,
    Listing,
    Method,
    Output,
    Quality,
    as_headings,
    class_name,
    p_value,
)
from gpu_thyro.modality.results import CsvFile, RawFile, Result, Scoring
from gpu_thyro.stats.disclosure import LEAST_PATIENTS

_WHY_LOCKED = {
    "full": "is the default: in a small cohort, selection discards more signal than noise",
    "selected": "was asked for",
    "auto": "won in inner validation",
}


def outputs(settings: ClinicalSettings, result: Result[Rows, ClinicalModel]) -> Iterator[Output]:
    values = Values.of(result.data.extracts)
    yield CsvFile("features.csv", tables.features(result.data.names, values))
    unknown = {"predictor": values.predictors, "missing": values.is_unknown.sum(axis=0)}
    qc = pd.DataFrame(unknown).assign(read_as=values.kinds)
    yield CsvFile("qc.csv", qc)
    if (scoring := result.scoring) is None:
        return

    points, classes = Points.of(scoring.locked), scoring.classes
    threshold = scoring.metrics["threshold"]
    yield CsvFile("points.csv", points.table())
    yield CsvFile("risk_axis.csv", points.risk_axis())
    yield RawFile("calculator.html", calculator_page(points, settings, classes, threshold).encode())
    yield Link("Nomogram calculator", "calculator.html")
    caption = (
        f"The locked ({points.model.variant}) model, fitted to its training cohort; these are not "
        "the paper's numbers. Read each predictor's points off the top line, add them, and read "
        "the risk under the total. The calculator does the same, and also scores a "
        f"nodule that lacks a predictor. {groups_against_calls(settings, threshold, classes)}"
    ).rstrip()
    draw = partial(draw_nomogram, points, settings, class_name(classes.positive))
    yield Chart("nomogram", "Nomogram", caption, draw, formats=("pdf", "svg"), needs_a_cohort=False)
    yield from grey_zone_outputs(scoring.risks, scoring.metrics, result.detail, settings, classes)
    yield explanations(result.data.names, values, scoring)
    caption = "No row is dropped for a missing value."
    yield Quality(Listing("Predictors", caption, as_headings(qc), needs_a_cohort=True))
    yield _method(points.model, settings)
    if ESTIMATES in scoring.analyses:
        yield from _training_outputs(settings, result.training, scoring)


def _method(model: ClinicalModel, settings: ClinicalSettings) -> Method:
    how = "the best corrected AIC" if settings.penalty == "auto" else "choice"
    which = "had the lower log loss in inner validation" if settings.model == "auto" else "was used"
    terms = (_in_words(model.coding, place) for place in range(len(model.is_kept)))
    text = (
        f"Ridge logistic regression was fitted to {listing(terms, most=100)}. The penalty, by "
        f"{how}, was {model.penalty:g}. The full model was compared with one from backward "
        f"selection by AIC; the {model.variant} model, with "
        f"{counted(int(model.is_kept.sum()), 'predictor')}, {which}."
    )
    if model.moments:
        if settings.pools:
            text += f" Levels of fewer than {LEAST_PATIENTS} patients were pooled where possible."
        text += (
            " A missing training value was replaced by its regression on the other predictors. A "
            "nodule that lacked a predictor was scored by the model without it, derived from the "
            "training cross-products. Values were clamped to the training range, with no call "
            f"where that moved the log-odds by over {MOST_DOUBT:g}."
        )
    else:
        text += " Missing values were set to the training median or most common level."
    if settings.bootstraps:
        text += (
            f" Optimism was estimated from {settings.bootstraps:,} bootstrap resamples of patients."
        )
    return Method(text)


def _in_words(coding: Coding, place: int) -> str:
    curve = coding.curve(place)
    term, knots = curve.term(str(coding.predictors[place]), 0), len(curve.knots)
    return f"{term} (a restricted cubic spline with {knots} knots)" if knots else term


def _training_outputs(
    settings: ClinicalSettings, training: Dataset[Rows], scoring: Scoring[ClinicalModel]
) -> Iterator[Output]:
    values, outcomes = Values.of(training.extracts), training.outcomes
    classes, metrics, bootstrap = (
        scoring.classes,
        scoring.metrics,
        scoring.metrics.get("bootstrap", {}),
    )
    estimates = from_arrays(Estimates, scoring.analyses[ESTIMATES][ESTIMATES])
    variants = estimates.restored(values, outcomes)
    univariate = univariate_table(learn_coding(values), values, outcomes)
    coefficients = tables.coefficients(variants, values)
    selection = tables.selection(variants, bootstrap.get("share_kept", {}))
    yield CsvFile("univariate.csv", univariate)
    yield CsvFile("coefficients.csv", coefficients)
    yield CsvFile("selection.csv", selection)
    if variants.traced:
        yield CsvFile("penalties.csv", tables.penalties(variants))

    chosen = _WHY_LOCKED[settings.model]
    if len(variants.selected.design.owners) == 1:
        chosen = "is the only one with a predictor"
    events = min(outcomes.sum(), (1 - outcomes).sum()) / len(variants.coding.columns)
    yield from cautions(settings, variants, scoring.locked, training)
    panels: list[Output] = [
        Listing(
            "The full and the selected model",
            f"The {scoring.locked.variant} model is locked, since it {chosen}. The penalty is "
            f"{variants.full.penalty:g}. The smaller class has {events:.1f} samples for each "
            "candidate coefficient. The bootstrap resamples patients and repeats the selection; "
            "cross-validation also repeats the coding and the choice of penalty.",
            tables.side_by_side(variants, metrics),
        ),
        Chart(
            "odds_ratios",
            "Odds ratios",
            "Each is adjusted for the others, and shrunk by the penalty. For a number, the upper "
            "quartile is set against the lower. A level is set against the first, or against the "
            "commonest if the first is rare. The 95% CIs are Wald's, from the penalised fit to "
            "the training nodules. They take a patient's nodules as independent, and the selected "
            "model's ignore selection.",
            partial(figures.odds_ratios, coefficients),
        ),
        Listing(
            "Backward selection",
            "Predictors are deleted in this order while the AIC of all deletions stays at or below "
            "zero. The share says how often the bootstrap kept a predictor.",
            as_headings(selection.round(2)).rename(
                columns={"Aic": "AIC", "Chi square": "Chi-squared"}
            ),
        ),
    ]
    yield from panels
    if bootstrap:
        caption = "Lowess curves of the training samples, before and after correction for optimism."
        draw = partial(figures.bootstrap_calibration, bootstrap, class_name(classes.positive))
        yield Chart("bootstrap_calibration", "Bootstrap calibration", caption, draw)
    shown = univariate.assign(p_value=univariate["p_value"].map(p_value))
    sides = {"Negative": f"{classes.negative} ", "Positive": f"{classes.positive} ", "P value": "p"}
    caption = (
        "Training nodules only. Each level is tested against all the others. The p-values are not "
        "corrected, and select nothing."
    )
    yield Listing("Each predictor alone", caption, as_headings(shown).rename(columns=sides))
