"""What can be said of a sound study before any fitting: leaking columns, and too few patients."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.errors import counted, listing
from gpu_thyro.learn.dataset import Dataset
from gpu_thyro.modality.contract import Modality
from gpu_thyro.modality.inputs import TableInputs
from gpu_thyro.stats.curves import positives_needed
from gpu_thyro.stats.sample_size import (
    DEFAULT_NAGELKERKE,
    SampleSize,
    cox_snell_for_auc,
    minimum_sample_size,
)
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.giveaways import reason_in_data, reason_in_name
from gpu_thyro.study.settings import Settings
from gpu_thyro.study.table import is_missing, plain_name
from gpu_thyro.workflow.modalities import MODALITIES

GOOD_AUC = 0.8
_MOST_APART = 20


@dataclass(frozen=True)
class SizeReview:
    """A modality's training set, beside the sizes that Riley's criteria ask for."""

    patients: int
    needed: SampleSize
    """With the cautious fit that is advised when nothing is known of the model."""
    needed_if_good: SampleSize
    """If the model's true AUC is `GOOD_AUC`."""

    @property
    def is_enough(self) -> bool:
        return self.patients >= self.needed.minimum

    def in_words(self) -> str:
        needed = self.needed
        return (
            f"Riley's minimum sample size for {counted(needed.parameters, 'candidate parameter')} "
            f"at a prevalence of {needed.prevalence:.0%} is {needed.minimum:,} patients, assuming "
            f"a Nagelkerke R² of {DEFAULT_NAGELKERKE}, or {self.needed_if_good.minimum:,} assuming "
            f"an AUC of {GOOD_AUC}. The training set has {self.patients:,}."
        )


def review_size(
    modality: Modality[Any, Any, Any],
    settings: Settings,
    inputs: TableInputs,
    samples: pd.DataFrame,
) -> SizeReview | None:
    """Return None for a modality that counts no parameters, or has only one class to train on."""
    data = Dataset(samples.loc[list(inputs.samples)], inputs.rows)
    training = data.take(np.flatnonzero(data.samples["set"] == "cv"))
    if training.samples["outcome"].nunique() < 2:
        return None
    if not (parameters := modality.candidate_parameters(settings, training)):
        return None
    prevalence = float(training.outcomes.mean())
    return SizeReview(
        patients=len(set(training.patients)),
        needed=minimum_sample_size(parameters, prevalence),
        needed_if_good=minimum_sample_size(
            parameters, prevalence, cox_snell_for_auc(GOOD_AUC, prevalence)
        ),
    )


def too_few_for_target(target: float, cancers: int) -> list[str]:
    """The rest of a sentence about a test, if it has too few cancers for a target sensitivity."""
    if cancers >= (needed := positives_needed(target)):
        return []
    return [
        f"needs at least {needed} training cancers to set a threshold for a sensitivity of "
        f"{100 * target:g}%, and has {cancers}. Expect about {cancers / (cancers + 1):.0%}."
    ]


def giveaway_warnings(
    modality: Modality[Any, Any, Any],
    settings: Settings,
    inputs: TableInputs,
    cohort: Cohort,
    samples: pd.DataFrame,
) -> list[str]:
    """Name each column that a modality reads and that seems to give the diagnosis away."""
    outcomes = samples["outcome"].dropna().astype(int).to_dict()
    if inputs.suspects:
        columns = inputs.suspects(outcomes)
    else:
        columns = _sheet_cells(modality.sheet_columns(settings), cohort, outcomes)
    with_reason = defaultdict(list)
    for column, cells in columns.items():
        reason = reason_in_data(column, cells, list(outcomes.values())) or reason_in_name(column)
        if reason:
            with_reason[reason].append(repr(column))
    return [
        f"[{modality.name}] {named} may give the diagnosis away: {reason}. Unless it "
        "was known before the diagnosis, remove it, or the accuracy will be too high."
        for reason, alike in with_reason.items()
        for named in (alike if len(alike) <= _MOST_APART else [f"Each of {listing(alike)}"])
    ]


def _sheet_cells(
    names: Iterable[str], cohort: Cohort, samples: Collection[str]
) -> Mapping[str, Sequence[str]]:
    read = set(map(plain_name, names))
    wanted = [sample.rows for sample in cohort.samples if sample.name in samples]

    def first_known(column: str) -> list[str]:
        known = {
            cell for cell in {row.cells[column] for row in cohort.rows} if not is_missing(cell)
        }
        cells = []
        for rows in wanted:
            for row in rows:
                if (cell := row.cells[column]) in known:
                    break
            cells.append(cell if cell in known else "")
        return cells

    columns = (column for column in cohort.table.columns if plain_name(column) in read)
    return {column: first_known(column) for column in columns}


def shared_columns(tests: Mapping[Modality[Any, Any, Any], Settings]) -> list[str]:
    """Name the columns that a lab's own test reads, and another test too."""
    columns = {
        modality.name: {plain_name(column): column for column in modality.sheet_columns(settings)}
        for modality, settings in tests.items()
    }
    return [
        f"[{first}] and [{second}] both read {listing(shared)}. Leave a column to one test, or "
        "the fused risk may count it twice, and neither test will seem to add value."
        for first, second in combinations(columns, 2)
        if second not in MODALITIES
        and (
            shared := [
                repr(columns[second][key]) for key in columns[second] if key in columns[first]
            ]
        )
    ]
