"""Whether the diagnosis follows a batch, plate, site or date more than chance allows.

If it does, a model can score well by recognising the batch, and cross-validation will not show it.
Only nodules of the same batch may then be compared.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

_LEVEL = 0.05
_SHUFFLES, _ENOUGH_AS_EXTREME = 1999, 40
_CALENDAR = {"month": "M", "day": "D"}


@dataclass(frozen=True)
class Grouping:
    name: str
    """A noun that can stand in a sentence, such as "plate"."""
    levels: pd.Series
    """By sample: text, or dates. A level that is unknown is absent, empty or NaT."""
    expected: pd.Series | None = None
    """Each sample's risk from whatever may rightly decide its level."""


@dataclass(frozen=True)
class Association:
    name: str
    levels: pd.Series
    """Each sample's level as a number, or -1 where it is unknown."""
    p_value: float
    follows_label: bool


@dataclass(frozen=True)
class Confounding:
    associations: list[Association]
    batches: pd.Series
    """A number for each sample. Only samples with the same number may be compared."""
    names: list[str]
    """The groupings that the samples of one batch share."""
    divisions: frozenset[str]
    """How those groupings were divided, such as "date by month", to be passed on as `known`."""


class _Division(NamedTuple):
    """One way in which a grouping divides the samples. A date has several."""

    name: str
    key: str
    values: np.ndarray
    """What is tested: the outcomes, less what was expected of them."""
    levels: np.ndarray
    p_value: float


def find_confounding(
    samples: pd.DataFrame, groupings: Sequence[Grouping], known: Collection[str] = ()
) -> Confounding:
    """Test each grouping of these `samples`, which have a `patient` and an `outcome`.

    A false alarm has a chance of 5% over all the tests. The divisions in `known` count as
    confounded whatever the tests say, because the model has learned from samples where they were.
    """
    samples = samples.sort_index()
    patients, outcomes = samples["patient"].factorize()[0], samples["outcome"].to_numpy(float)
    tested = [found for grouping in groupings for found in _divisions(samples, grouping, known)]
    tested.sort(key=lambda division: division.levels.max())
    bar = _LEVEL / max(len(tested), 1)
    followed = [found for found in tested if found.p_value <= bar or found.key in known]

    # The coarsest division comes first. A finer one leaves fewer pairs of nodules to compare, so if
    # it would take away most of them, it is used only where it explains something more.
    batches, used = np.zeros(len(samples), int), list[_Division]()
    for division in followed:
        finer = pd.factorize(batches * (len(samples) + 1) + division.levels + 1)[0]
        if (
            not used
            or division.key in known
            or 2 * _pairs(outcomes, finer) >= _pairs(outcomes, batches)
            or _p_value(division.values, patients, division.levels, batches) < _LEVEL
        ):
            batches = finer
            used.append(division)

    # A grouping is shown by the finest of its divisions in use, or else by its most telling.
    by_p_value = sorted(tested, key=lambda division: -division.p_value)
    shown = {division.name: division for division in (*tested, *by_p_value, *used)}
    suspects = {division.name for division in followed}
    return Confounding(
        associations=[
            Association(
                name, pd.Series(found.levels, samples.index), found.p_value, name in suspects
            )
            for name, found in shown.items()
        ],
        batches=pd.Series(batches, samples.index),
        names=list(dict.fromkeys(division.name for division in used)),
        divisions=frozenset(division.key for division in used),
    )


def _pairs(outcomes: np.ndarray, batches: np.ndarray) -> float:
    return float(np.bincount(batches, outcomes) @ np.bincount(batches, 1 - outcomes))


def _divisions(
    samples: pd.DataFrame, grouping: Grouping, known: Collection[str]
) -> Iterator[_Division]:
    given, values = grouping.levels.reindex(samples.index), samples["outcome"].to_numpy(float)
    if grouping.expected is not None:
        values = values - grouping.expected.reindex(samples.index).to_numpy()
    patients, everyone = samples["patient"].factorize()[0], np.zeros(len(samples), int)
    name = grouping.name
    ways = {name: given.mask(given.isin([""]))}
    if pd.api.types.is_datetime64_any_dtype(given) and given.nunique() > 1:
        yield _Division(name, name, values, *_periods(samples.assign(date=given)))
        # A month or a day is a batch too, where several nodules share one.
        ways, coarser = {}, 0
        for unit, code in _CALENDAR.items():
            key, way = f"{name} by {unit}", given.dt.to_period(code)
            if 2 * way.nunique() <= way.count() and (way.nunique() > coarser or key in known):
                ways[key] = way
            coarser = way.nunique()
    for key, way in ways.items():
        if way.nunique() > 1:
            levels = way.factorize(sort=True)[0]
            yield _Division(name, key, values, levels, _p_value(values, patients, levels, everyone))


def _p_value(
    values: np.ndarray, patients: np.ndarray, levels: np.ndarray, within: np.ndarray
) -> float:
    """A permutation test of the spread between levels. A patient counts once in each level."""
    rows = pd.DataFrame({"within": within, "level": levels, "patient": patients, "value": values})
    units = rows[levels >= 0].groupby(["within", "level", "patient"], as_index=False).mean()
    centred = (units["value"] - units.groupby("within")["value"].transform("mean")).to_numpy()
    cells, strata = (
        units.groupby(["within", "level"]).ngroup().to_numpy(),
        units["within"].to_numpy(),
    )
    sizes = np.bincount(cells)
    return _shuffled(lambda some: (np.bincount(cells, some) ** 2 / sizes).sum(), centred, strata)


def _periods(samples: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Cut time wherever the share of cancers changes. The p-value is that of the first cut."""
    units = samples.groupby(["patient", "outcome"], as_index=False)["date"].min().dropna()
    units = units.sort_values(["date", "outcome"])
    dates, outcomes = units["date"].to_numpy(), units["outcome"].to_numpy(float)
    cuts, p_values, stretches = list[np.datetime64](), [], [(0, len(units))]
    while stretches:
        start, end = stretches.pop()
        place, p_value = _best_cut(dates[start:end], outcomes[start:end])
        if place and (p_value < _LEVEL or not cuts):
            cuts.append(dates[start + place])
            stretches += [(start, start + place), (start + place, end)] if p_value < _LEVEL else []
        p_values.append(p_value)
    periods = np.searchsorted(np.sort(np.array(cuts, dates.dtype)), samples["date"], "right")
    return np.where(samples["date"].isna(), -1, periods), p_values[0]


def _best_cut(dates: np.ndarray, outcomes: np.ndarray) -> tuple[int, float]:
    """Where these sorted dates differ most in their share of cancers, and how surely they do."""
    places = 1 + np.flatnonzero(dates[1:] != dates[:-1])
    if not len(places):
        return 0, 1.0

    def contrasts(centred: np.ndarray) -> np.ndarray:
        return centred.cumsum()[places - 1] ** 2 / (places * (len(dates) - places))

    centred = outcomes - outcomes.mean()
    p_value = _shuffled(lambda some: contrasts(some).max(), centred, np.zeros(len(dates)))
    return int(places[contrasts(centred).argmax()]), p_value


def _shuffled(
    statistic: Callable[[np.ndarray], float], values: np.ndarray, strata: np.ndarray
) -> float:
    """Shuffle within the sorted `strata`, and stop once chance is plain (Besag and Clifford)."""
    observed, rng, as_extreme = statistic(values), np.random.default_rng(0), 0
    for done in range(1, _SHUFFLES + 1):
        shuffled = values[np.argsort(strata + rng.random(len(values)))]
        as_extreme += statistic(shuffled) >= observed - 1e-12
        if as_extreme == _ENOUGH_AS_EXTREME:
            return _ENOUGH_AS_EXTREME / done
    return float(1 + as_extreme) / (1 + _SHUFFLES)
