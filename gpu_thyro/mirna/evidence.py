"""The miRNA classifier on a nodule's own page: its markers, and the tree's cuts that they met."""

from collections.abc import Iterator

import numpy as np

from gpu_thyro.errors import listing
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.scorers import Trees
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.mirna.rules import Step, follows, paths
from gpu_thyro.modality.evidence import Finding, NoduleEvidence


def evidence(model: MirnaModel, data: Dataset[Rows]) -> Iterator[NoduleEvidence]:
    markers, trees = model.targets[model.discriminators].tolist(), model.trees
    normalisers = listing(model.targets[model.is_normaliser], most=3)
    summary = f"Expression in cycles, against {normalisers}. One more is twice as much."
    by_importance = np.argsort(-trees.importance, kind="stable").tolist()
    measured, names = model.measure(data.extracts), model.feature_names
    cuts_by_sample = np.full(len(data), {}, object)
    for steps in paths(model).values() if len(trees.roots) == 1 else ():
        cuts_by_sample[follows(model, measured.values, steps)] = _nearest_cuts(trees, steps)
    for values, is_usable, cuts in zip(
        measured.values.tolist(), measured.is_usable.tolist(), cuts_by_sample, strict=True
    ):
        if not is_usable:
            yield NoduleEvidence()
            continue
        findings = [
            Finding(
                names[place],
                values[place],
                cuts.get(place, ""),
                f"{markers[place]} at {values[place]:.2f}",
            )
            for place in dict.fromkeys([*cuts, *by_importance])
        ]
        yield NoduleEvidence(findings, summary, is_ranked=True)


def _nearest_cuts(trees: Trees, steps: list[Step]) -> dict[int, str]:
    """For each feature on a way down the tree, name the nearest cut on either side."""
    sides = dict[int, dict[str, float]]()
    for node, is_above in steps:
        side = "above" if is_above else "not above"
        sides.setdefault(int(trees.feature[node]), {})[side] = trees.threshold[node]
    return {
        feature: ", ".join(f"{side} {cut:.2f}" for side, cut in sorted(met.items()))
        for feature, met in sides.items()
    }
