"""The files in `mirna/`, and the miRNA part of the report."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from gpu_thyro.errors import counted, listing
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.plain_arrays import from_arrays
from gpu_thyro.mirna import figures, rules, tables
from gpu_thyro.mirna.analyses import RANKING, CohortRanking
from gpu_thyro.mirna.assays import Naming
from gpu_thyro.mirna.expression_outputs import calibration_outputs, expression_outputs
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.mirna.reading import Detail
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.modality.panels import Chart, Evidence, Listing, Method, Output, Quality, as_headings
from gpu_thyro.modality.results import CsvFile, Result, Scoring

# The heat map has no more pixels than this, and clustering takes the square of the samples.
_HEAT_MAP_SAMPLES = 1000
_DELTA_CT = (
    "A value is the normalisers' mean Ct less the miRNA's own, so one more is twice the "
    "expression if amplification is 100% efficient."
)


def outputs(settings: MirnaSettings, result: Result[Rows, MirnaModel]) -> Iterator[Output]:
    detail: Detail = result.detail
    qc, plates, assays = (
        tables.quality_by_sample(detail),
        tables.plates(detail),
        tables.assays(detail),
    )
    for name, table in {
        "features": tables.features(result.data),
        "cts": tables.cts(detail),
        "qc": qc,
        "plates": plates,
        "assays": assays,
        "wells": tables.wells(detail),
    }.items():
        if len(table):
            yield CsvFile(f"{name}.csv", table)
    if settings.calibrator:
        yield from calibration_outputs(detail)
    yield from expression_outputs(result, _normalisers(settings, result))
    if (scoring := result.scoring) is None:
        return

    yield from _model_outputs(result.data, scoring)
    yield _evidence(result.data, scoring)
    if RANKING in scoring.analyses:
        yield from _training_outputs(result.training, scoring)
    spreads = detail.groups.loc[detail.groups["detected"] > 1, "spread"]
    limit = settings.replicate_spread_cycles
    quality: list[Chart | Listing] = [
        Chart(
            "run_quality",
            "Run quality",
            f"Replicates are collapsed to their median, and flagged where they span over {limit:g} "
            f"cycles: {(spreads > limit).sum():,} of {counted(len(spreads), 'group')}. "
            f"The cycle limit is {scoring.locked.cycle_limit:g}. No well is dropped as an outlier.",
            partial(figures.run_quality, qc, spreads, limit),
        ),
        Listing("Plates", "Controls are the no-template ones.", as_headings(plates)),
    ]
    matched = assays[(assays["read_as"] != "") & (assays["read_as"] != assays["spelling"])]
    if len(matched):
        caption = "These spellings were taken for one assay."
        quality.append(Listing("Assay names", caption, as_headings(matched)))
    yield from map(Quality, quality)
    yield _method(settings)


def _normalisers(settings: MirnaSettings, result: Result[Rows, MirnaModel]) -> np.ndarray:
    """Which assays the tables of expression are normalised to.

    In a run they are all that were named or found steadiest, because the model's were picked among
    those by the labels. `predict` reads only the model's.
    """
    assays, scoring = result.data.extracts.common["assays"], result.scoring
    if scoring and RANKING in scoring.analyses:
        ranking = from_arrays(CohortRanking, scoring.analyses[RANKING][RANKING])
        names = assays[ranking.candidates.normalisers].tolist()
    elif scoring:
        names = scoring.locked.assays[scoring.locked.is_normaliser].tolist()
    else:
        named = () if isinstance(settings.normalisers, int) else settings.normalisers
        names = [Naming(settings.aliases).assay(name).name for name in named]
    return np.isin(assays, names) & np.isin(names, assays).all()


def _method(settings: MirnaSettings) -> Method:
    normalisers = (
        f"up to {settings.normalisers} of the most stable"
        if isinstance(settings.normalisers, int)
        else listing(settings.normalisers, most=20)
    )
    classifier = (
        f"a decision tree of depth at most {settings.tree_depth}"
        if settings.classifier == "tree"
        else f"a random forest of {settings.trees} trees"
    )
    correction = ""
    if settings.calibrator:
        calibrators = counted(len(settings.calibrator), "inter-run calibrator")
        correction = f"Each target was corrected between plates by {calibrators}, as in qBase. "
    return Method(
        f"Replicate Cts were collapsed to their median. {correction}Targets detected in "
        f"{settings.min_amplified:.0%} of training samples were kept, with {normalisers} as "
        "normalisers. Every other target was set against the mean of every set of up to "
        f"{settings.normalisers_per_feature} normalisers, and ranked by mutual information. The "
        f"best variants of the {settings.features} best targets trained {classifier}, calibrated "
        "by a sigmoid."
    )


def _model_outputs(data: Dataset[Rows], scoring: Scoring[MirnaModel]) -> Iterator[Output]:
    model = scoring.locked
    measured = model.measure(data.extracts)
    usable = np.where(measured.is_usable[:, None], measured.values, np.nan)
    values = pd.DataFrame(usable, pd.Index(data.names, name="sample"), model.feature_names)
    yield CsvFile("delta_cts.csv", values.reset_index())
    features = {
        "Feature": model.feature_names,
        "Information (bits)": model.gains.round(3),
        "Importance": model.trees.importance.round(2),
    }
    caption = f"It needs {counted(len(model.targets), 'target')}. {_DELTA_CT}"
    yield Listing("The locked model's features", caption, pd.DataFrame(features))
    if len(model.trees.roots) > 1:
        return

    is_counted = data.samples["outcome"].notna() & measured.is_usable
    if scoring.fold_models:
        is_counted &= data.samples["set"] == "cv"
    outcomes = data.samples.loc[is_counted, "outcome"].to_numpy(int)
    table = rules.rule_table(model, values[is_counted].to_numpy(float), outcomes)
    yield CsvFile("rules.csv", table)
    caption = (
        "A leaf's risk is calibrated on held-out samples, so it is more cautious than a "
        "leaf that the tree was grown to fit."
    )
    if is_counted.any():
        whose = "the training samples" if scoring.fold_models else "this cohort's labelled samples"
        caption += f" Each leaf counts {whose} that reach it."
    draw = partial(rules.draw_tree, model, table, scoring.classes)
    yield Chart("tree", "The locked tree", caption, draw, needs_a_cohort=False)


def _evidence(data: Dataset[Rows], scoring: Scoring[MirnaModel]) -> Evidence:
    """Explain each sample's result, under the first model that called it."""
    names, by_sample, rows_of = data.names, dict[str, str](), defaultdict[int, list[int]](list)
    for row, name in enumerate(names):
        for model in scoring.models_of[name]:
            rows_of[id(model)].append(row)
    for model in (scoring.locked, *scoring.fold_models):
        rows = np.array([row for row in rows_of[id(model)] if names[row] not in by_sample], int)
        measured = model.measure(data.extracts.take(rows))
        texts = rules.explain(model, measured.values[measured.is_usable])
        by_sample.update(zip((names[row] for row in rows[measured.is_usable]), texts, strict=True))
    return Evidence(by_sample)


def _training_outputs(training: Dataset[Rows], scoring: Scoring[MirnaModel]) -> Iterator[Output]:
    ranking = from_arrays(CohortRanking, scoring.analyses[RANKING][RANKING])
    candidates, classes = ranking.candidates, scoring.classes
    outcomes, targets = training.outcomes, training.extracts.common["targets"]
    normalisers = tables.normalisers(candidates, targets, outcomes, scoring.locked)
    markers = tables.markers(scoring.locked, scoring.fold_models)
    yield CsvFile("normalisers.csv", normalisers)
    yield CsvFile("markers.csv", markers)
    yield Chart(
        "markers",
        "How often each marker was selected",
        f"Each of {counted(len(scoring.fold_models), 'fold')} chose for itself. A marker that "
        "few folds use may be chance.",
        partial(figures.marker_frequency, markers),
    )
    features = len(candidates.discriminators) * len(candidates.sets)
    yield Chart(
        "normalisers",
        "Normaliser stability",
        f"Of {counted(len(targets), 'target')}, {len(candidates.discriminators)} passed the "
        f"filter as discriminators. With these normalisers they give {features:,} features. "
        "Lower is steadier, and a good normaliser does not shift with the diagnosis.",
        partial(figures.stability, normalisers, classes),
    )
    names = targets[candidates.discriminators[ranking.best.discriminators]]
    values = pd.DataFrame(candidates.values(ranking.best), columns=names)
    caption = (
        "The best discriminators, each against its own normalisers, by Ward's method. "
        "They were chosen with the labels, so the classes would part here even in noise."
    )
    if len(values) > _HEAT_MAP_SAMPLES:
        drawn = np.random.default_rng(0).choice(len(values), _HEAT_MAP_SAMPLES, replace=False)
        caption += f" It shows a random {_HEAT_MAP_SAMPLES:,} of the {len(values):,} samples."
        values, outcomes = values.iloc[drawn], outcomes[drawn]
    draw = partial(figures.heat_map, values, outcomes, classes)
    yield Chart("heat_map", "Clustered expression", caption, draw)
