"""The locked tree in miRNA names: as a drawing, as rules, and as one sample's path."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gpu_thyro.learn.scorers import LEAF
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.modality.panels import (
    NEGATIVE_COLOUR,
    NEUTRAL_COLOUR,
    POSITIVE_COLOUR,
    literal,
    new_figure,
)
from gpu_thyro.study.labels import Classes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Step = tuple[int, bool]
"""A step down the tree: a node, and whether the value is above the node's threshold."""


def paths(model: MirnaModel, node: int = 0) -> dict[int, list[Step]]:
    """Return the steps that lead to each leaf of a single tree, from left to right."""
    if model.trees.left[node] == LEAF:
        return {node: []}
    return {
        leaf: [(node, is_above), *steps]
        for is_above, child in ((False, model.trees.left[node]), (True, model.trees.right[node]))
        for leaf, steps in paths(model, child).items()
    }


def _comparison(model: MirnaModel, step: Step) -> str:
    return f"{'>' if step[1] else '≤'} {model.trees.threshold[step[0]]:.2f}"


def _rule(model: MirnaModel, steps: list[Step]) -> str:
    names = [model.feature_names[model.trees.feature[node]] for node, _ in steps]
    tests = (
        f"({name}) {_comparison(model, step)}" for name, step in zip(names, steps, strict=True)
    )
    return " and ".join(tests) or "always"


def follows(model: MirnaModel, x: np.ndarray, steps: list[Step]) -> np.ndarray:
    """Say which rows of delta-Cts take these steps."""
    trees, do_so = model.trees, np.ones(len(x), bool)
    for node, is_above in steps:
        values = x[:, trees.feature[node]].astype(np.float32)
        do_so &= (values > trees.threshold[node]) == is_above
    return do_so


def explain(model: MirnaModel, x: np.ndarray) -> list[str]:
    """Describe each sample's result: the tree's rule that it met, or a forest's delta-Cts."""
    if len(model.trees.roots) > 1:
        return [
            "; ".join(map("{}: {:.2f}".format, model.feature_names, values))
            for values in x.tolist()
        ]
    rules = np.empty(len(x), object)
    for steps in paths(model).values():
        rules[follows(model, x, steps)] = _rule(model, steps)
    return rules.tolist()


def rule_table(model: MirnaModel, x: np.ndarray, outcomes: np.ndarray) -> pd.DataFrame:
    """Tabulate each leaf's rule and risk, and how many samples of each class reach it."""
    rows = [
        (
            _rule(model, steps),
            float(model.calibration.probability(model.trees.leaf_score[leaf] + model.trees.offset)),
            *np.bincount(outcomes[follows(model, x, steps)], minlength=2),
        )
        for leaf, steps in paths(model).items()
    ]
    return pd.DataFrame(rows, columns=["rule", "probability", "negatives", "positives"])


def draw_tree(model: MirnaModel, rules: pd.DataFrame, classes: Classes) -> "Figure":
    """Draw the tree from left to right, one leaf to a line, so that long names never collide."""
    from matplotlib.collections import LineCollection
    from matplotlib.colors import to_rgb

    leaves, trees = list(paths(model).items()), model.trees
    depth = max(len(steps) for _, steps in leaves)
    figure = new_figure(max(6.5, 1.85 * depth + 2.2), 0.3 + 0.66 * len(leaves))
    axes = figure.subplots()
    axes.set(xlim=(-0.5, depth + 0.75), ylim=(-0.6, len(leaves) - 0.4))
    axes.set_axis_off()
    line_of = {leaf: line for line, (leaf, _) in enumerate(leaves)}
    has_labels = rules[["negatives", "positives"]].any(axis=None)
    box = {"boxstyle": "round,pad=0.35", "linewidth": 0.7, "edgecolor": NEUTRAL_COLOUR}

    branches: list[list[tuple[float, float]]] = []

    def draw(node: int, level: int) -> tuple[float, float]:
        if trees.left[node] == LEAF:
            rule = rules.iloc[line_of[node]]
            colour = to_rgb(POSITIVE_COLOUR if rule["probability"] >= 0.5 else NEGATIVE_COLOUR)
            fill = 1 - (1 - np.array(colour)) * (0.08 + 0.8 * abs(rule["probability"] - 0.5))
            text = f"Risk {rule['probability']:.0%}"
            if has_labels:
                text += f"\n{rule['positives']} {classes.positive}, "
                text += f"{rule['negatives']} {classes.negative}"
            place, side = (depth - 0.1, float(line_of[node])), "left"
        else:
            ends = [draw(child, level + 1) for child in (trees.left[node], trees.right[node])]
            place, side, fill = (level, (ends[0][1] + ends[1][1]) / 2), "center", np.ones(3)
            for is_above, (x, y) in zip((False, True), ends, strict=True):
                branches.append([place, (level, y), (x, y)])
                label = _comparison(model, (node, is_above))
                offset = (3, 2) if is_above else (3, -9)
                axes.annotate(label, (level, y), offset, textcoords="offset points", fontsize=8)
            name, normalisers = model.feature_names[trees.feature[node]].split(" vs ", 1)
            text = f"{name}\nvs {normalisers.replace('hsa-', '').replace(' + ', ', ', 1)}"
            text = text.replace(" + ", ",\n")
        style = box | {"facecolor": tuple(fill)}
        axes.text(*place, literal(text), ha=side, va="center", fontsize=7.5, bbox=style)
        return place

    draw(0, 0)
    axes.add_collection(
        LineCollection(branches, color=NEUTRAL_COLOUR, linewidth=0.8), autolim=False
    )
    return figure
