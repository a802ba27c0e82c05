"""The files in `mirna/`, and the miRNA part of the report."""

from pathlib import Path

import numpy as np
import pandas as pd

from gpu_thyro.errors import counted, listing
from gpu_thyro.files import write_csv
from gpu_thyro.mirna import figures, rules, tables
from gpu_thyro.mirna.candidates import Candidates
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.mirna.reading import Detail
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.modality.panels import Chart, Evidence, Listing, Method, Panel, Quality, as_headings
from gpu_thyro.modality.protocol import Results, SourceResult
from gpu_thyro.study.labels import Classes

_HEAT_MAP_TARGETS = 20
_DELTA_CT = (
    "A value is the normalisers' mean Ct less the miRNA's own, so one more is twice the "
    "expression if amplification is 100% efficient."
)


def describe(results: Results, settings: MirnaSettings, folder: Path) -> list[Panel]:
    detail: Detail = results.detail
    qc, plates, assays = (
        tables.quality_by_sample(detail),
        tables.plates(detail),
        tables.assays(detail),
    )
    wells = detail.wells.loc[detail.wells["well"] != ""]
    for name, table in {
        "features": tables.features(results.sources),
        "cts": tables.cts(detail),
        "qc": qc,
        "plates": plates,
        "assays": assays,
        "wells": wells[["plate", "well", "sample", "target", "written", "state", "role"]],
    }.items():
        if len(table):
            write_csv(folder / f"{name}.csv", table)
    if results.classes is None:
        return []

    panels = [*_model_panels(results, results.classes, folder), _evidence(results.sources)]
    if training := [own for own in results.sources if own.is_training]:
        panels += _training_panels(results, training, results.classes, settings, folder)
    spreads = detail.groups.loc[detail.groups["detected"] > 1, "spread"]
    limit = settings.replicate_spread_cycles
    quality: list[Chart | Listing] = [
        Chart(
            "run_quality",
            "Run quality",
            f"Replicates are collapsed to their median, and flagged where they span over {limit:g} "
            f"cycles: {(spreads > limit).sum():,} of {counted(len(spreads), 'group')}. "
            f"The cycle limit is {results.locked.cycle_limit:g}. No well is dropped as an outlier.",
            figures.run_quality(qc, spreads, limit),
        ),
        Listing("Plates", "Controls are the no-template ones.", as_headings(plates)),
    ]
    matched = assays[(assays["read_as"] != "") & (assays["read_as"] != assays["spelling"])]
    if len(matched):
        caption = "These spellings were taken for one assay."
        quality.append(Listing("Assay names", caption, as_headings(matched)))
    return [*panels, *map(Quality, quality), _method(settings)]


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
    return Method(
        "Replicate Cts were collapsed to their median. Targets detected in "
        f"{settings.min_amplified:.0%} of training samples were kept, with {normalisers} as "
        "normalisers. Every other target was set against the mean of every set of up to "
        f"{settings.normalisers_per_feature} normalisers, and ranked by mutual information. The "
        f"best variants of the {settings.features} best targets trained {classifier}, calibrated "
        "by a sigmoid."
    )


def _model_panels(results: Results, classes: Classes, folder: Path) -> list[Panel]:
    model: MirnaModel = results.locked
    rows = {own.source.sample: model.features([own.extract]) for own in results.sources}
    values = pd.DataFrame(rows.values(), pd.Index(rows, name="sample"), model.feature_names)
    write_csv(folder / "delta_cts.csv", values.reset_index())
    features = {
        "Feature": model.feature_names,
        "Information (bits)": model.gains.round(3),
        "Importance": model.trees.importance.round(2),
    }
    caption = f"It needs {counted(len(model.targets), 'target')}. {_DELTA_CT}"
    panels: list[Panel] = [Listing("The locked model's features", caption, pd.DataFrame(features))]
    if len(model.trees.roots) == 1:
        counting = [
            own
            for own in results.sources
            if own.outcome is not None
            and rows[own.source.sample]
            and (own.is_training or not results.fold_models)
        ]
        x = values.loc[[own.source.sample for own in counting]].to_numpy(float)
        table = rules.rule_table(model, x, np.array([own.outcome for own in counting], int))
        write_csv(folder / "rules.csv", table)
        whose = "the training samples" if results.fold_models else "this cohort's labelled samples"
        caption = (
            "A leaf's risk is calibrated on held-out samples, so it is more cautious than a "
            "leaf that the tree was grown to fit."
        )
        if counting:
            caption += f" Each leaf counts {whose} that reach it."
        panels.append(
            Chart("tree", "The locked tree", caption, rules.draw_tree(model, table, classes))
        )
    return panels


def _evidence(sources: list[SourceResult]) -> Evidence:
    """From the first of the models that called each sample."""
    by_sample = {}
    for own in sources:
        for model in own.models:
            values, faults, _ = model.measure(own.extract)
            if not faults:
                by_sample[own.source.sample] = rules.explain(model, values)
                break
    return Evidence(by_sample)


def _training_panels(
    results: Results,
    training: list[SourceResult],
    classes: Classes,
    settings: MirnaSettings,
    folder: Path,
) -> list[Panel]:
    training = sorted(training, key=lambda own: own.source.sample)
    candidates = Candidates.of([[own.extract] for own in training], settings)
    outcomes, targets = np.array([own.outcome for own in training]), training[0].extract["targets"]
    normalisers = tables.normalisers(candidates, targets, outcomes, results.locked)
    markers = tables.markers(results.locked, results.fold_models)
    write_csv(folder / "normalisers.csv", normalisers)
    write_csv(folder / "markers.csv", markers)

    (best,) = candidates.select(outcomes[None], _HEAT_MAP_TARGETS, "cpu")
    names = targets[candidates.discriminators[best.discriminators]]
    values = pd.DataFrame(candidates.values(best), columns=names)
    features = len(candidates.discriminators) * len(candidates.sets)
    return [
        Chart(
            "markers",
            "How often each marker was selected",
            f"Each of {counted(len(results.fold_models), 'fold')} chose for itself. A marker that "
            "few folds use may be chance.",
            figures.marker_frequency(markers),
        ),
        Chart(
            "normalisers",
            "Normaliser stability",
            f"Of {counted(len(targets), 'target')}, {len(candidates.discriminators)} passed the "
            f"filter as discriminators. With these normalisers they give {features:,} features. "
            "Lower is steadier, and a good normaliser does not shift with the diagnosis.",
            figures.stability(normalisers, classes),
        ),
        Chart(
            "heat_map",
            "Clustered expression",
            "The best discriminators, each against its own normalisers, by Ward's method. "
            "They were chosen with the labels, so the classes would part here even in noise.",
            figures.heat_map(values, outcomes, classes),
        ),
    ]
