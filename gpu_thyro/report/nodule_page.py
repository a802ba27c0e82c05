"""One nodule's own page. It needs no script and no Matplotlib, so thousands are quick to make."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from markupsafe import Markup

from gpu_thyro import __version__
from gpu_thyro.modality.pages import templates_of
from gpu_thyro.modality.panels import class_name, risk_of
from gpu_thyro.report import nodule_words as words
from gpu_thyro.report.nodule_evidence import block_of
from gpu_thyro.report.nodule_layout import Sheet, layout_of
from gpu_thyro.report.nodule_results import LockedTest, Nodule
from gpu_thyro.study.labels import Classes

_LONGEST_CLASS = 20
# As a percentage of the scale of risks, in the widest of the usual fonts.
_LETTER_WIDTH = 1.9


class _Bar(NamedTuple):
    """The middle half of one training class's risks. Every place is a percentage of the scale."""

    low: float
    median: float
    high: float
    name: str
    name_at: float
    name_anchor: str


class NodulePages:
    """Makes the pages of one model's nodules. What they have in common is made only once."""

    def __init__(self, classes: Classes, model_id: str) -> None:
        self._classes = classes
        self._class_names = [
            words.shortened(class_name(classes.label(outcome)), _LONGEST_CLASS)
            for outcome in (0, 1)
        ]
        self._risk_title = words.shortened(risk_of(class_name(classes.positive)))
        templates = templates_of(__name__)
        self._template = templates.get_template("nodule_page.html.jinja")
        self._macros: Any = templates.get_template("nodule_parts.html.jinja").module
        self._common = {
            "style": self._macros.style(),
            "class_headings": self._macros.class_headings(self._class_names),
            "footer": self._macros.footer(model_id, __version__),
        }
        self._scale = cache(self._draw_scale)
        self._validation = cache(self._tabulate_validation)

    def page(self, nodule: Nodule) -> str:
        lead, blocks = nodule.lead, [block_of(test, self._classes) for test in nodule.tests]
        accuracy, note, validation = self._validation(lead.test, nodule.is_fused)
        particulars = nodule.particulars.items()
        sheet = Sheet(
            name=words.shortened(nodule.name, 2 * words.LONGEST_NAME),
            particulars=" · ".join(f"{key}: {words.shortened(text)}" for key, text in particulars),
            risk_title=self._risk_title,
            call=words.call(lead, self._classes),
            basis=words.basis(nodule),
            alarm=words.alarm(nodule),
            doubts=words.doubts(nodule),
            advice=words.advice(nodule),
            blocks=sorted(blocks, key=lambda block: not block.exhibits),
            validation=accuracy,
            validation_note=note,
        )
        return self._template.render(
            self._common,
            sheet=sheet,
            layout=layout_of(sheet),
            risk=lead.risk_percent,
            scale=self._scale(lead.test, _percentage(lead.probability)) if lead.is_called else "",
            is_validated=bool(accuracy),
            validation=validation,
        )

    def _tabulate_validation(
        self, test: LockedTest, is_fused: bool
    ) -> tuple[tuple[tuple[str, ...], ...], str, Markup]:
        """Return the rows of the table of accuracy, the note under it, and the HTML of both."""
        rows = words.validation(test.card)
        note = words.validation_note(test.card, is_fused=is_fused)
        return rows, note, self._macros.validation(rows, note, self._class_names)

    def _draw_scale(self, test: LockedTest, at: float) -> Markup:
        cut, risks = _percentage(test.threshold), test.card and test.card.risks
        bars = [
            _bar(name, list(map(_percentage, quartiles)), (at, cut))
            for name, quartiles in zip(
                self._class_names, (risks and risks.quartiles) or (), strict=False
            )
        ]
        return self._macros.scale(at, cut, test.threshold_percent, bars)


def _percentage(risk: float) -> float:
    return round(100 * risk, 1)


def _bar(name: str, quartiles: Sequence[float], lines: Sequence[float]) -> _Bar:
    """Put a class's name beside its bar or on it, where the fewest upright `lines` cross it."""
    (low, median, high), width = quartiles, _LETTER_WIDTH * len(name)
    beside = [(low - 1, "end"), (high + 1, "start")]
    on_it = [(low + 1, "start"), (high - 1, "end")] if high - low > width + 2 else []

    def flaws(place: tuple[float, str]) -> tuple[bool, int]:
        start = place[0] - width if place[1] == "end" else place[0]
        crossings = sum(start - 1 < line < start + width + 1 for line in lines)
        crossings += start < median < start + width
        return not 0 <= start <= 100 - width, crossings

    # Among equals the first is taken, so the roomier side leads.
    at, anchor = min([*(beside if low > 100 - high else reversed(beside)), *on_it], key=flaws)
    return _Bar(low, median, high, name, round(at, 1), anchor)
