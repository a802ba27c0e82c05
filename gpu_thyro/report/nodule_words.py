"""The sentences of a nodule's page: what its risk rests on, and how far to trust it."""

import math
from functools import lru_cache

from gpu_thyro.errors import listing
from gpu_thyro.fusion.next_test import SURE_BELOW
from gpu_thyro.learn.model_card import Accuracy, Interval, ModelCard
from gpu_thyro.modality.panels import SET_TITLES, class_name
from gpu_thyro.report.nodule_results import LockedTest, Nodule, Tested
from gpu_thyro.study.labels import Classes

_SET_TITLES = SET_TITLES | {"across_sites": "Each site left out"}
LONGEST_NAME, _LONGEST_REASON = 80, 420


def shortened(text: str, most: int = LONGEST_NAME, ending: str = "…") -> str:
    return text if len(text) <= most else text[: most - 1] + ending


def call(result: Tested, classes: Classes) -> str:
    return _class_in_words(classes.label(result.is_positive)) if result.is_called else ""


@lru_cache
def _class_in_words(label: str) -> str:
    return shortened(class_name(label))


@lru_cache
def track_record(test: LockedTest) -> str:
    """Say in one sentence how well a test did in validation, if that is recorded."""
    if not test.card or not (name := test.card.deciding_set):
        return ""
    area = _interval(test.card.accuracy[name].auc, ".2f")
    verdict = ", which cannot be told from chance" if test.is_at_chance else ""
    return f"{_SET_TITLES[name]}: AUC {area}{verdict}."


def basis(nodule: Nodule) -> str:
    lead, called = nodule.lead, sum(result.is_called for result in nodule.tests)
    if not lead.is_called:
        return "No test gave a call." if nodule.tests else "No test was done."
    side = "at or above" if lead.is_positive else "below"
    count = len(nodule.tests) + len(nodule.not_done)
    if nodule.is_fused and called > 1:
        source = f"It combines {called} of the model's {count} tests."
    elif nodule.is_fused:
        source = f"It rests on one of the model's {count} tests, as weighed by fusion."
    elif count > 1:
        source = (
            f"It is from one test alone ({lead.test.title}), since this model does not fuse them."
        )
    else:
        source = ""
    return f"The risk is {side} the threshold of {lead.test.threshold_percent}. {source}".rstrip()


def alarm(nodule: Nodule) -> str:
    card = nodule.lead.test.card
    called = [result.test for result in nodule.tests if result.is_called]
    if card is None:
        return ""
    if not card.accuracy:
        return "This model was never validated, so nothing is known of how far to trust its risk."
    if nodule.lead.test.is_at_chance:
        return "In validation this model could not be told from chance. Do not act on its risk."
    if called and all(test.is_at_chance for test in called):
        return (
            "In validation, the tests that this nodule had could not be told from chance. Do not "
            "act on its risk."
        )
    return ""


def doubts(nodule: Nodule) -> list[str]:
    lines = []
    if nodule.not_done:
        lines.append(f"Not done, or not in the sheet: {listing(nodule.not_done, most=12)}.")
    for result in nodule.tests:
        if result.reason:
            reason = shortened(result.reason, _LONGEST_REASON, "… (predictions.csv has the rest)")
            start = result.test.title if result.is_called else f"{result.test.title} gave no call"
            lines.append(f"{start}: {reason.removesuffix('.')}.")
    return [*lines, *nodule.doubts] or ["Nothing."]


def advice(nodule: Nodule) -> str:
    if not nodule.next_tests or not nodule.lead.is_called or nodule.lead.test.is_at_chance:
        return ""
    if nodule.lead.test.card is None:
        return "This model does not record what a further test would be likely to change."
    known = [test for test in nodule.next_tests if not math.isnan(test.chance)]
    unknown = [test.title for test in nodule.next_tests if math.isnan(test.chance)]
    sentences = []
    if known:
        best, *others = sorted(known, key=lambda test: -test.chance)
        if best.chance < SURE_BELOW:
            titles = listing((test.title for test in known), most=12)
            sentences.append(
                f"The call is unlikely to change: the chance is under {SURE_BELOW:.0%} for "
                f"{'each of ' if others else ''}{titles}."
            )
        else:
            sentences.append(
                f"{best.title} is the likeliest to change the call, with a chance of "
                f"{_chance(best.chance)}."
            )
        if others and best.chance >= SURE_BELOW:
            rest = listing(f"{test.title} ({_chance(test.chance)})" for test in others)
            sentences.append(f"Then: {rest}.")
    if unknown:
        sentences.append(f"Too few training patients had {listing(unknown)} to tell for that.")
    return " ".join(sentences)


def _chance(chance: float) -> str:
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"


def _interval(interval: Interval | None, form: str) -> str:
    return "{:{f}} ({:{f}} to {:{f}})".format(*interval, f=form) if interval else "undefined"


@lru_cache
def validation(test: LockedTest) -> tuple[tuple[str, ...], ...]:
    """Return the rows of the table of accuracy. Each ends with a remark, which may be empty."""
    rows = []
    for name, accuracy in test.card.accuracy.items() if test.card else ():
        rows.append(_accuracy_row(_SET_TITLES[name], accuracy))
        if accuracy.indeterminate:
            rows.append(_accuracy_row("Indeterminate cytology only", accuracy.indeterminate))
    return tuple(rows)


def _accuracy_row(title: str, accuracy: Accuracy) -> tuple[str, ...]:
    remarks = {
        "Here it cannot be told from chance.": not accuracy.beats_chance and not accuracy.is_small,
        "The row above has too few nodules to judge it by.": accuracy.is_small,
        f"The diagnosis followed the {listing(accuracy.within)}, which flatters its calls.": bool(
            accuracy.within
        ),
    }
    return (
        title,
        " / ".join(
            f"{count:,}" if count else "<5" for count in (accuracy.negatives, accuracy.positives)
        ),
        _interval(accuracy.auc, ".2f"),
        _interval(accuracy.sensitivity, ".0%"),
        _interval(accuracy.specificity, ".0%"),
        " ".join(remark for remark, holds in remarks.items() if holds),
    )


def validation_note(card: ModelCard | None, *, is_fused: bool) -> str:
    if card is None:
        return (
            "Validation is not recorded in this model's folder. See the report of the run that "
            "made it, or run the study again."
        )
    if not card.accuracy:
        return "It was never set against diagnoses."
    note = "Held-out nodules, counted to the nearest five, with 95% CIs."
    if is_fused:
        note += " Each was scored from whichever tests it had, which may be more than this one's."
    return note
