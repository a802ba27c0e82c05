"""The miRNA classifier on a nodule's own page: its markers, and the tree's cuts that they met."""

from collections.abc import Iterator

import numpy as np

from gpu_thyro.errors import listing
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.scorers import LEAF, Trees
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.modality.evidence import Finding, NoduleEvidence


def evidence(model: MirnaModel, data: Dataset[Rows]) -> Iterator[NoduleEvidence]:
    markers, trees = model.targets[model.discriminators].tolist(), model.trees
    normalisers = listing(model.targets[model.is_normaliser], most=3)
    summary = f"Expression in cycles, against {normalisers}. One more is twice as much."
    by_importance = np.argsort(-trees.importance, kind="stable").tolist()
    for by_name in model.features(data.extracts):
        if not (features := list(by_name.items())):
            yield NoduleEvidence()
            continue
        cuts = _cuts_met(trees, [value for _, value in features]) if len(trees.roots) == 1 else {}
        findings = [
            Finding(
                *features[place],
                cuts.get(place, ""),
                f"{markers[place]} at {features[place][1]:.2f}",
            )
            for place in dict.fromkeys([*cuts, *by_importance])
        ]
        yield NoduleEvidence(findings, summary, is_ranked=True)


def _cuts_met(trees: Trees, values: list[float]) -> dict[int, str]:
    """For each feature on a sample's way down the tree, the nearest cut on either side of it."""
    sides, node = dict[int, dict[str, float]](), 0
    while trees.left[node] != LEAF:
        feature, cut = int(trees.feature[node]), trees.threshold[node]
        is_above = np.float32(values[feature]) > cut
        sides.setdefault(feature, {})["above" if is_above else "not above"] = cut
        node = trees.right[node] if is_above else trees.left[node]
    return {
        feature: ", ".join(f"{side} {cut:.2f}" for side, cut in sorted(met.items()))
        for feature, met in sides.items()
    }
