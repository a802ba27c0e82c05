"""What a model scores that sees only each case's colours.

If that is as good as the real model, the diagnoses differ in their stain batch or their camera,
and the real model may have learned only that.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.cytology.comparisons import held_out_auc
from gpu_thyro.cytology.linear import Standardiser, fit_ridge
from gpu_thyro.cytology.staining import COLOUR_FEATURES, mean_colour
from gpu_thyro.learn.dataset import Arrays, Dataset, Records
from gpu_thyro.learn.folds import CannotFitError, patient_shares
from gpu_thyro.modality.analyses import Analysis, Metrics, Training
from gpu_thyro.modality.panels import Caution, Listing, Output, interval

NAME = "colour_alone"
# Colour is worth a warning where it beats chance, and comes this near the model's AUC.
_NEAR = 0.05


def colour_alone(training: Training[Records, Any]) -> Analysis:
    def summarise(results: Mapping[str, Arrays]) -> Metrics:
        # Cases are compared across batches here, since colour is suspected of telling them apart.
        pooled = replace(training, batches=None)
        return {NAME: {"auc": held_out_auc(pooled, training.scores_of(results), "score")}}

    return Analysis(NAME, "Colour alone", training.in_each_fold(_score_colours), summarise)


def _score_colours(training: Dataset[Records], held_out: Dataset[Records]) -> Arrays:
    x, new = _colours(training), _colours(held_out)
    known = np.flatnonzero(~np.isnan(x[:, 0]))
    x, outcomes, patients = x[known], training.outcomes[known], training.patients[known]
    if len(set(outcomes)) < 2:
        raise CannotFitError("a class has only blank glass")
    weights = patient_shares(patients)
    standardiser = Standardiser.of(x, np.ones(COLOUR_FEATURES, bool), patients, weights)
    scores = fit_ridge(standardiser.apply(x), outcomes, weights).score(standardiser.apply(new))
    return {"score": np.where(np.isnan(new[:, 0]), np.nan, scores)}


def _colours(data: Dataset[Records]) -> np.ndarray:
    means = [mean_colour([extract["colour"] for extract in record]) for record in data.extracts]
    return np.array(means).reshape(-1, COLOUR_FEATURES)


def colour_panels(metrics: Mapping[str, Any]) -> Iterator[Output]:
    if NAME not in metrics or "cv" not in metrics:
        return
    # Colour is there to show what a batch gives away, so both are judged across batches.
    model, colour = metrics["cv"]["auc_across_batches"], metrics[NAME]["auc"]
    across = " across batches" if metrics["cv"]["pairs_within"] else ""
    yield Listing(
        "Beside colour alone",
        "On the same folds, a model was given only the colours of each case's stain, background "
        "and glass. Where it does as well, the result may come from a stain batch or a camera.",
        pd.DataFrame(
            {
                "Learned from": ["The nuclei", "Colour alone"],
                f"Cross-validated AUC{across} (95% CI)": [interval(model), interval(colour)],
            }
        ),
    )
    if colour["lower"] > 0.5 and colour["estimate"] > model["estimate"] - _NEAR:
        yield Caution(
            f"Colour alone gives an AUC of {colour['estimate']:.2f}, and the model "
            f"{model['estimate']:.2f}{across}. Check whether the diagnoses were stained or "
            "photographed apart."
        )
