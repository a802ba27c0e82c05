"""The miRNA method as a scikit-learn classifier."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.mirna.fitting import fit_model
from gpu_thyro.mirna.frames import read_frame
from gpu_thyro.mirna.modality import Mirna
from gpu_thyro.mirna.model import MirnaModel
from gpu_thyro.mirna.rules import rule_table
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.modality.contract import Fit
from gpu_thyro.modality.estimator import RiskClassifier
from gpu_thyro.modality.estimator_docs import with_common_docs
from gpu_thyro.modality.inputs import Problems, TableInputs


@with_common_docs
class MirnaClassifier(RiskClassifier[MirnaSettings, MirnaModel]):
    """A calibrated tree on normalised miRNA levels, as `[mirna]` fits it in each fold.

    Every column is an assay, and every cell a raw Ct or a word such as "Undetermined". Spike-ins
    are passed over. `fit` filters the assays, chooses normalisers and ranks the delta-Cts, so
    nothing may be normalised, scaled or imputed first.

    Parameters
    ----------
    normalisers : int or collection of str, default 10
        How many of the most stable assays to normalise to, or their names.
    normalisers_per_feature : int, default 3
        The most normalisers that one delta-Ct averages, up to 4.
    features : int, default 5
        How many markers to keep, each against its best set of normalisers.
    min_amplified : float, default 0.95
        The share of training samples in which an assay must be detected.
    classifier : {"tree", "forest"}, default "tree"
        The paper's single tree, or a random forest.
    tree_depth : int, default 4
        The single tree's greatest depth, up to 6.
    min_leaf_samples : int, default 2
        The fewest training samples in one of its leaves.
    trees : int, default 100
        The forest's size.
    cycle_limit : float, optional
        In cycles: a Ct at or above this is not detected. By default the training Cts decide.
    non_detects : collection of float, optional
        Numbers that stand for not detected, such as 40. By default `fit` recognises their piles.
    blank : {"auto", "not detected", "not run"}, default "auto"
        What NaN means. "auto" takes it for not detected only if the training cells have many, and
        no other way to say so.
    normaliser_margin_cycles : float, default 5
        A normaliser, or a marker's delta-Ct, this far outside its training range is a no-call.
    aliases : dict, optional
        Spellings to read as another assay, as in `{"U6": "RNU6-1"}`.
    """

    _modality = Mirna()

    def __init__(
        self,
        *,
        normalisers: int | Collection[str] = 10,
        normalisers_per_feature: int = 3,
        features: int = 5,
        min_amplified: float = 0.95,
        classifier: Literal["tree", "forest"] = "tree",
        tree_depth: int = 4,
        min_leaf_samples: int = 2,
        trees: int = 100,
        cycle_limit: float | None = None,
        non_detects: Collection[float] | None = None,
        blank: Literal["auto", "not detected", "not run"] = "auto",
        normaliser_margin_cycles: float = 5.0,
        aliases: Mapping[str, str] | None = None,
        threshold: float | None = None,
        positive: Any = None,
        inner_folds: int = 5,
        random_state: int = 0,
    ) -> None:
        self.normalisers = normalisers
        self.normalisers_per_feature = normalisers_per_feature
        self.features = features
        self.min_amplified = min_amplified
        self.classifier = classifier
        self.tree_depth = tree_depth
        self.min_leaf_samples = min_leaf_samples
        self.trees = trees
        self.cycle_limit = cycle_limit
        self.non_detects = non_detects
        self.blank = blank
        self.normaliser_margin_cycles = normaliser_margin_cycles
        self.aliases = aliases
        self.threshold = threshold
        self.positive = positive
        self.inner_folds = inner_folds
        self.random_state = random_state

    def delta_cts(self, X: Any) -> pd.DataFrame:
        """The model's features for each sample: the normalisers' mean Ct less a marker's own.

        A sample that lacks a usable Ct for any of them has NaN throughout.
        """
        frame, places, rows = self._new_rows(X)
        features = self.model_.features(rows) if rows else []
        found = pd.DataFrame(features, places, self.model_.feature_names)
        return found.reindex(range(len(frame))).set_axis(frame.index).astype(float)

    def rules(self) -> pd.DataFrame:
        """Each leaf's `rule` and its `probability`, for a single tree."""
        check_is_fitted(self)
        if len(self.model_.trees.roots) > 1:
            raise ValueError('A forest has no rules to list. Set classifier="tree".')
        nobody = np.empty((0, len(self.model_.feature_names))), np.empty(0, int)
        return rule_table(self.model_, *nobody)[["rule", "probability"]]

    def _settings(self) -> MirnaSettings:
        return self._checked(MirnaSettings, files="X")

    def _read(
        self,
        frame: pd.DataFrame,
        settings: MirnaSettings,
        model: MirnaModel | None,
        problems: Problems,
    ) -> TableInputs:
        return read_frame(frame, settings, problems.warnings)

    def _learn(
        self, settings: MirnaSettings, training: Dataset[Rows], inner: Folds, backend: Backend
    ) -> Fit[MirnaModel]:
        return fit_model(settings, training, inner, backend)
