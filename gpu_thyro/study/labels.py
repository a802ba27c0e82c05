"""The two classes of a cohort, and which of them counts as disease."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu_thyro.errors import InputError, listing
from gpu_thyro.study.diagnoses import verdict_of

NO_CALL = "no-call"
_MOST_NAMED = 30
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_POSITIVE_OF = {frozenset({"benign", "malignant"}): "malignant", frozenset({"0", "1"}): "1"}


def plain_label(label: str) -> str:
    """Return a label without letter case, or the `.0` that a data frame adds to whole numbers."""
    text = " ".join(label.casefold().split())
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def class_key(label: str) -> str:
    """Return what all spellings of a diagnosis share. A closing stop or comma is no part of it."""
    text = label.strip()
    return plain_label(re.sub(r"(?<=\w) ?[.,;]$", "", text) if text[-1:] in ".,;" else text)


def spellings_of(labels: Iterable[str]) -> dict[str, str]:
    """Return the most common spelling for each `class_key`, with the commonest first."""
    counts, spellings = Counter(labels), dict[str, str]()
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spellings.setdefault(class_key(label), label)
    return spellings


@dataclass(frozen=True)
class Classes:
    """The two classes, by the short names that results use."""

    negative: str
    positive: str
    negative_labels: tuple[str, ...] = ()
    positive_labels: tuple[str, ...] = ()
    """The diagnoses that each class gathers. Both are empty if the names are the only labels."""

    @cached_property
    def _outcomes(self) -> dict[str, int]:
        sides = [self.negative], [self.positive], self.negative_labels, self.positive_labels
        return {class_key(label): place % 2 for place, side in enumerate(sides) for label in side}

    def outcome(self, label: str) -> int | None:
        """Return 1 for the positive class, 0 for the negative, and None for any other label."""
        return self._outcomes.get(class_key(label))

    def label(self, outcome: int | None) -> str:
        return "" if outcome is None else (self.negative, self.positive)[outcome]

    def calls(self, risks: np.ndarray, threshold: np.ndarray | float) -> np.ndarray:
        labels = np.array([self.negative, self.positive, NO_CALL], dtype=object)
        return labels[np.where(np.isnan(risks), 2, risks >= threshold)]


def find_classes(
    labels: Iterable[str], positive: Sequence[str], negative: Sequence[str], where: str
) -> Classes:
    """Sort `labels` into two classes, by the study's lists. One list may be left to be implied."""
    spellings = spellings_of(labels)
    found = listing(map(repr, spellings.values()), most=_MOST_NAMED)
    if not spellings:
        raise InputError(f"{where}: no sample has a label, so there is nothing to learn from.")
    if len(spellings) == 1:
        raise InputError(f"{where}: there is only one class, {found}. Training needs two.")
    if NO_CALL in spellings:
        raise InputError(f"{where}: the label {NO_CALL!r} is kept for results. Choose another.")
    if not positive and not negative and len(spellings) == 2:
        if frozenset(spellings) not in _POSITIVE_OF:
            raise InputError(
                f"{where}: which of {found} counts as disease? Name it as `positive` in [cohort]."
            )
        positive = [_POSITIVE_OF[frozenset(spellings)]]

    sides = {
        side: {class_key(label): label for label in given}
        for side, given in (("negative", negative), ("positive", positive))
    }
    if both := [label for key, label in sides["positive"].items() if key in sides["negative"]]:
        raise InputError(f"{where}: {listing(map(repr, both))} is both `positive` and `negative`.")
    listed = sides["negative"] | sides["positive"]
    others = {key: label for key, label in spellings.items() if key not in listed}
    is_implied = not (positive and negative)
    for side, given in sides.items():
        # With both lists, a misspelt label shows by leaving the true one in neither.
        absent = [label for key, label in given.items() if key not in spellings]
        if absent and (is_implied or len(absent) == len(given)):
            raise InputError(f"{where}: {side} = {absent[0]!r} is not one of the labels, {found}.")
    if is_implied and len(others) == 1:
        sides["negative" if positive else "positive"] = others
    elif others:
        raise InputError(f"{where}: {_unsorted(list(others.values()), len(spellings), is_implied)}")
    elif is_implied:
        raise InputError(f"{where}: {found} are all of one class. Training needs two.")
    negatives, positives = (
        tuple(spellings.get(key, label) for key, label in given.items()) for given in sides.values()
    )
    return _named_classes(negatives, positives)


def _unsorted(labels: list[str], classes: int, is_implied: bool) -> str:
    start = f"there are {classes} classes, and training needs two. " if is_implied else ""
    return (
        f"{start}Neither `positive` nor `negative` in [cohort] lists "
        f"{listing(map(repr, labels), most=_MOST_NAMED)}. Add each to one of the lists, or drop "
        "its rows with `exclude`. Leave the label blank where the diagnosis is unknown."
    )


def _named_classes(negatives: tuple[str, ...], positives: tuple[str, ...]) -> Classes:
    """Name a class of one label by it, and one of several by what they have in common."""
    if len(negatives) == len(positives) == 1:
        return Classes(negatives[0], positives[0])

    def name(labels: tuple[str, ...], others: tuple[str, ...], fallback: str) -> str:
        verdicts = set(map(verdict_of, labels)) & {"benign", "malignant"}
        if len(labels) == 1:
            return labels[0]
        is_telling = len(verdicts) == 1 and verdicts.isdisjoint(map(verdict_of, others))
        return str(verdicts.pop()) if is_telling else fallback

    names = name(negatives, positives, "negative"), name(positives, negatives, "positive")
    return Classes(*names, negatives, positives)
