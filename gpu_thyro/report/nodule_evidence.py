"""One test's part of a nodule's page: its findings, each beside the training classes' values.

Thousands of pages have most of their lines in common, so a line is made once and then remembered.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from html import escape

from gpu_thyro.modality.evidence import Finding
from gpu_thyro.report import nodule_words as words
from gpu_thyro.report.nodule_layout import Block, Line, length_of
from gpu_thyro.report.nodule_results import LockedTest, Tested
from gpu_thyro.stats.contrasts import Quartiles
from gpu_thyro.study.labels import Classes

_MOST_FINDINGS, _MOST_EXHIBITS = 14, 3
_REMEMBERED = 1 << 13


def block_of(result: Tested, classes: Classes) -> Block:
    test, evidence, verdict = result.test, result.evidence, "no call"
    findings = evidence.findings
    if not evidence.is_ranked:
        places = _places_of_features(test)
        findings = sorted(findings, key=lambda finding: places.get(finding.feature, len(places)))
    if result.is_called:
        call = words.call(result, classes)
        verdict = f"{result.risk_percent}, {call} (threshold {test.threshold_percent})"
    return Block(
        title=words.shortened(test.title),
        result=verdict,
        summary=f"{evidence.summary} {words.track_record(test)}".strip(),
        exhibits=evidence.exhibits[:_MOST_EXHIBITS],
        lines=[_line(finding, test) for finding in findings[:_MOST_FINDINGS]],
        findings=len(findings),
    )


@lru_cache
def _places_of_features(test: LockedTest) -> dict[str, int]:
    """The card has first the features in which the training classes differed most."""
    return {name: place for place, name in enumerate(test.card.features if test.card else ())}


@lru_cache(_REMEMBERED)
def _line(finding: Finding, test: LockedTest) -> Line:
    feature, value, effect, text = finding
    if not text:
        shown = value if isinstance(value, str) else f"= {_number(value)}"
        text = f"{words.shortened(feature)} {shown}"
    text = words.shortened(text, 2 * words.LONGEST_NAME) + (f": {effect}" if effect else "")
    contrast, classes, strip = test.card and test.card.features.get(feature), "", ""
    if contrast and contrast.shares and value:
        classes = _cells([_share(of_class.get(str(value))) for of_class in contrast.shares])
    elif contrast and contrast.quartiles:
        classes = _medians(contrast.quartiles)
        if not isinstance(value, str) and math.isfinite(value):
            strip = _strip(value, contrast.quartiles)
    return Line(length_of(text), escape(text, quote=False), classes, strip)


def _cells(texts: Sequence[str]) -> str:
    return "".join(f"<td>{escape(text)}</td>" for text in texts)


@lru_cache(_REMEMBERED)
def _medians(quartiles: tuple[Quartiles, Quartiles]) -> str:
    return _cells([_number(median) for _, median, _ in quartiles])


def _strip(value: float, quartiles: tuple[Quartiles, Quartiles]) -> str:
    """Draw a number beside the middle half of each class, on a scale that holds all three."""
    (low, _, high), (other_low, _, other_high) = quartiles
    ends = low, high, other_low, other_high, value
    lowest = min(ends)
    width = max(ends) - lowest
    return _strip_at(*[round(6 + 88 * (end - lowest) / width) if width else 50 for end in ends])


@lru_cache(_REMEMBERED)
def _strip_at(*percentages: int) -> str:
    bars = (
        f'<rect class="c{outcome}" x="{low - 1}%" width="{high - low + 2}%" '
        f'y="{20 + 30 * outcome}%" height="30%"/>'
        for outcome, (low, high) in enumerate((percentages[:2], percentages[2:4]))
    )
    return f'<svg>{"".join(bars)}<circle cx="{percentages[4]}%" cy="50%" r="0.22em"/></svg>'


def _share(share: float | None) -> str:
    if share is None:
        return "few"
    return "<5%" if share < 0.05 else ">95%" if share > 0.95 else f"{share:.0%}"


def _number(value: float) -> str:
    if 100 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:.2g}" if 0 < abs(value) < 0.1 else f"{value + 0:.3g}"
