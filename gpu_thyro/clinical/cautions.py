"""What a reader should know of how the nomogram was fitted, for the run's warnings."""

from collections.abc import Iterator

import numpy as np

from gpu_thyro.clinical.coding import Coding, Values
from gpu_thyro.clinical.model import ClinicalModel
from gpu_thyro.clinical.regression import PENALTIES
from gpu_thyro.clinical.settings import ClinicalSettings, is_among
from gpu_thyro.clinical.sharing import rare_levels
from gpu_thyro.clinical.terms import learn_coding
from gpu_thyro.clinical.univariate import separations
from gpu_thyro.clinical.variants import Variants
from gpu_thyro.errors import listing
from gpu_thyro.learn.dataset import Dataset, Rows
from gpu_thyro.modality.panels import Caution
from gpu_thyro.stats.disclosure import LEAST_PATIENTS


def cautions(
    settings: ClinicalSettings, variants: Variants, locked: ClinicalModel, training: Dataset[Rows]
) -> Iterator[Caution]:
    values = Values.of(training.extracts)
    yield from _of_the_fit(variants, values, training.outcomes)
    yield from _pooled(variants.coding, values)
    yield from _straightened(variants.coding, settings)
    yield from _named_rarities(locked.coding, values, training.patients)


def _pooled(coding: Coding, values: Values) -> Iterator[Caution]:
    exact, found = learn_coding(values), coding.levels(values)
    exact_levels, changes = exact.levels(values), []
    for level, (place, name) in enumerate(zip(exact.level_owners, exact.level_names, strict=True)):
        pooled = found[(exact_levels[:, place] == level).argmax(), place]
        if pooled < 0 or coding.level_names[pooled] != name:
            fate = "no coefficient" if pooled < 0 else f"in '{coding.level_names[pooled]}'"
            changes.append(f"{coding.predictors[place]} = {name} ({fate})")
    if changes:
        yield Caution(
            f"Levels that fewer than {LEAST_PATIENTS} patients have were pooled or left out: "
            f"{listing(changes, most=12)}. To group them otherwise, do so in the sheet."
        )


def _straightened(coding: Coding, settings: ClinicalSettings) -> Iterator[Caution]:
    names = [
        name
        for place, name in enumerate(coding.predictors.tolist())
        if is_among(name, settings.splines) and not len(coding.curve(place).knots)
    ]
    if names:
        yield Caution(f"Too few different values for a spline, so none is used: {listing(names)}.")


def _named_rarities(coding: Coding, values: Values, patients: np.ndarray) -> Iterator[Caution]:
    """A level that could not be pooled has to be named, however few patients have it."""
    rare = np.flatnonzero(rare_levels(coding, values, patients))
    names = [
        f"{coding.predictors[coding.level_owners[level]]} = {coding.level_names[level]}"
        for level in rare
    ]
    if names:
        yield Caution(
            f"The model and its calculator name levels that fewer than {LEAST_PATIENTS} patients "
            f"have: {listing(names, most=12)}. Group or remove those before sharing either."
        )


def _of_the_fit(variants: Variants, values: Values, outcomes: np.ndarray) -> Iterator[Caution]:
    penalty = variants.full.penalty
    if separated := separations(variants.coding, values, outcomes):
        yield Caution(
            f"Separation: only one class has {listing(separated, most=12)}. The rows are kept, and "
            "the penalty keeps those coefficients finite."
        )
    if variants.traced and penalty == PENALTIES[-1]:
        yield Caution(f"The best penalty, {penalty:g}, is the largest tried: the signal is weak.")
    elif variants.traced and 0 < penalty == variants.traced[0].penalty:
        yield Caution(f"The best penalty, {penalty:g}, is the smallest that could be tried.")
