"""The files in `clinical/`, and the nomogram's part of the report."""

from pathlib import Path

import numpy as np
import pandas as pd

from gpu_thyro.clinical import figures, tables
from gpu_thyro.clinical.analysis import Analysis, analyse
from gpu_thyro.clinical.calculator import write_calculator
from gpu_thyro.clinical.coding import Values
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.clinical.nomogram import draw_nomogram
from gpu_thyro.clinical.points import Points
from gpu_thyro.clinical.regression import PENALTIES
from gpu_thyro.clinical.settings import ClinicalSettings
from gpu_thyro.clinical.univariate import separations, univariate_table
from gpu_thyro.errors import counted, listing
from gpu_thyro.files import write_csv
from gpu_thyro.modality.grey_zone import grey_zone_panels
from gpu_thyro.modality.panels import (
    Caution,
    Chart,
    Evidence,
    Listing,
    Method,
    Panel,
    Quality,
    as_headings,
    class_name,
)
from gpu_thyro.modality.protocol import Results, SourceResult
from gpu_thyro.study.labels import Classes

_PREDICTORS_NAMED = 5


def describe(results: Results, settings: ClinicalSettings, folder: Path) -> list[Panel]:
    samples = [own.source.sample for own in results.sources]
    values = Values.of([[own.extract] for own in results.sources])
    write_csv(folder / "features.csv", tables.features(samples, values))
    unknown = {"predictor": values.predictors, "missing": values.is_unknown.sum(axis=0)}
    qc = pd.DataFrame(unknown).assign(read_as=values.kinds)
    write_csv(folder / "qc.csv", qc)
    if (classes := results.classes) is None:
        return []

    points = Points.of(results.locked)
    write_csv(folder / "points.csv", points.table())
    write_csv(folder / "risk_axis.csv", points.risk_axis())
    write_calculator(folder / "calculator.html", points, settings, class_name(classes.positive))
    imputed = int(values.is_unknown[:, points.model.is_kept].sum())
    caption = (
        f"The locked ({points.model.variant}) model, fitted to its training cohort; these are not "
        "the paper's numbers. Read each predictor's points off the top line, add them, and read "
        "the risk under the total. clinical/calculator.html does the same. "
        f"In this cohort, {counted(imputed, 'value')} had to be imputed."
    )
    nomogram = draw_nomogram(points, settings, class_name(classes.positive))
    panels: list[Panel] = [
        Chart("nomogram", "Nomogram", caption, nomogram, formats=("pdf", "svg")),
        *grey_zone_panels(results.risks, results.detail, settings, classes, folder),
        _evidence(results.sources),
        Quality(
            Listing("Predictors", "Missing values are imputed inside each fold.", as_headings(qc))
        ),
        _method(points.model, settings),
    ]
    if training := [own for own in results.sources if own.is_training]:
        training.sort(key=lambda own: own.source.sample)
        panels += _training_panels(results, training, classes, settings, folder)
    return panels


def _method(model: ClinicalModel, settings: ClinicalSettings) -> Method:
    how = "the best corrected AIC" if settings.penalty == "auto" else "choice"
    which = "had the lower log loss in inner validation" if settings.model == "auto" else "was used"
    return Method(
        f"Penalised logistic regression was fitted to {listing(model.coding.predictors, most=100)}"
        ", with missing values set to the training median or most common level. The penalty, by "
        f"{how}, was {model.penalty:g}. The full model was compared with one from backward "
        f"selection by AIC; the {model.variant} model, with "
        f"{counted(int(model.is_kept.sum()), 'predictor')}, {which}."
        + f" Optimism was estimated from {settings.bootstraps:,} bootstrap resamples of patients."
        * bool(settings.bootstraps)
    )


def _evidence(sources: list[SourceResult]) -> Evidence:
    """From the first of the models that scored each sample."""
    points_of: dict[int, Points] = {}
    by_sample = {}
    for own in sources:
        if own.models and not np.isnan(own.risk):
            model: ClinicalModel = own.models[0]
            if id(model) not in points_of:
                points_of[id(model)] = Points.of(model)
            (points,) = points_of[id(model)].of_samples(Values.of([[own.extract]]))
            most = [place for place in np.argsort(-points, kind="stable") if points[place] >= 0.5]
            named = (f"{model.coding.predictors[place]} {points[place]:.0f}" for place in most)
            parts = f": {listing(named, _PREDICTORS_NAMED)}" * bool(most)
            by_sample[own.source.sample] = f"{points.sum():.0f} points{parts}"
    return Evidence(by_sample)


def _training_panels(
    results: Results,
    training: list[SourceResult],
    classes: Classes,
    settings: ClinicalSettings,
    folder: Path,
) -> list[Panel]:
    values = Values.of([[own.extract] for own in training])
    outcomes, metrics = np.array([own.outcome for own in training]), results.metrics
    analysis, bootstrap = analyse(values, outcomes, settings.penalty), metrics.get("bootstrap", {})
    univariate = univariate_table(analysis.coding, values, outcomes)
    coefficients = tables.coefficients(analysis, values)
    selection = tables.selection(analysis, bootstrap.get("share_kept", {}))
    write_csv(folder / "univariate.csv", univariate)
    write_csv(folder / "coefficients.csv", coefficients)
    write_csv(folder / "selection.csv", selection)
    if analysis.traced:
        write_csv(folder / "penalties.csv", tables.penalties(analysis))

    chosen = "won in inner validation" if settings.model == "auto" else "was asked for"
    if len(analysis.selected.design.owners) == 1:
        chosen = "is the only one with a predictor"
    events = min(outcomes.sum(), (1 - outcomes).sum()) / len(analysis.coding.columns)
    panels: list[Panel] = [
        *_cautions(analysis, values, outcomes),
        Listing(
            "The full and the selected model",
            f"The {results.locked.variant} model is locked, since it {chosen}. The penalty is "
            f"{analysis.full.penalty:g}. The smaller class has {events:.1f} samples for each "
            "candidate coefficient. The bootstrap resamples patients and repeats the selection; "
            "cross-validation also repeats the imputation and the choice of penalty.",
            tables.side_by_side(analysis, metrics),
        ),
        Chart(
            "odds_ratios",
            "Odds ratios",
            "Each is adjusted for the others, and shrunk by the penalty. For a number, the upper "
            "quartile is set against the lower. The selected model's intervals ignore selection.",
            figures.odds_ratios(coefficients),
        ),
        Listing(
            "Backward selection",
            "Predictors are deleted in this order while the AIC of all deletions stays at or below "
            "zero. The share says how often the bootstrap kept a predictor.",
            as_headings(selection.round(2)).rename(columns={"Aic": "AIC"}),
        ),
    ]
    if bootstrap:
        caption = "Lowess curves of the training samples, before and after correction for optimism."
        curves = figures.bootstrap_calibration(bootstrap, class_name(classes.positive))
        panels.append(Chart("bootstrap_calibration", "Bootstrap calibration", caption, curves))
    shown = univariate.assign(p_value=univariate["p_value"].map("{:.2g}".format, "ignore"))
    sides = {"Negative": f"{classes.negative} ", "Positive": f"{classes.positive} "}
    caption = "Training samples only. The p-values are not corrected, and select nothing."
    return [
        *panels,
        Listing("Each predictor alone", caption, as_headings(shown).rename(columns=sides)),
    ]


def _cautions(analysis: Analysis, values: Values, outcomes: np.ndarray) -> list[Caution]:
    cautions, penalty = [], analysis.full.penalty
    if separated := separations(analysis.coding, values, outcomes):
        cautions.append(
            f"Separation: only one class has {listing(separated, most=12)}. The rows are kept, and "
            "the penalty keeps those coefficients finite."
        )
    if analysis.traced and penalty == PENALTIES[-1]:
        cautions.append(f"The best penalty, {penalty:g}, is the largest tried: the signal is weak.")
    elif analysis.traced and 0 < penalty == analysis.traced[0].penalty:
        cautions.append(f"The best penalty, {penalty:g}, is the smallest that could be tried.")
    return list(map(Caution, cautions))
