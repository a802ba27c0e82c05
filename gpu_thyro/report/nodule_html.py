"""A nodule's page as HTML. Every text that is put into it here must pass through `escape`.

A template would take ten times as long over each of thousands of pages. So the template makes only
the parts that pages share, and those are remembered.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from html import escape
from typing import Any, NamedTuple

from gpu_thyro import __version__
from gpu_thyro.modality.pages import templates_of
from gpu_thyro.report.nodule_layout import Block, Layout, Sheet
from gpu_thyro.report.nodule_results import LockedTest, Tested

# As a percentage of the scale of risks, in the widest of the usual fonts.
_LETTER_WIDTH = 1.9
_KEY = (
    '<p class="quiet">Beside a value is each training class\'s median, or its share with that '
    "finding. Bars span a class's middle half; the dot is this nodule.</p>\n"
)


class _Bar(NamedTuple):
    """The middle half of one training class's risks. Every place is a percentage of the scale."""

    low: float
    median: float
    high: float
    name: str
    name_at: float
    name_anchor: str


def page_html(
    sheet: Sheet, layout: Layout, lead: Tested, classes: tuple[str, str], model_id: str
) -> str:
    """`classes` are the names of the negative and the positive class."""
    name, risk, scale = escape(sheet.name), "No call", ""
    if lead.is_called:
        risk = escape(f"{lead.risk_percent}, called {sheet.call}")
        scale = _scale(lead.test, _percentage(lead.probability), classes)
    doubts = "".join([f"<li>{escape(doubt)}</li>" for doubt in sheet.doubts])
    alarm = advice = evidence = ""
    if sheet.alarm:
        alarm = f'<p id="alarm">{escape(sheet.alarm)}</p>\n'
    if sheet.advice:
        advice = f'<h2>The next test</h2>\n<p id="next">{escape(sheet.advice)}</p>\n'
    if sheet.blocks:
        sections = "".join([_section(block, layout, classes) for block in sheet.blocks])
        key = _KEY if sheet.validation else ""
        evidence = f'<h2>Evidence</h2>\n{key}<div id="tests">\n{sections}</div>\n'
    return f"""{_head(layout)}<title>Nodule {name}</title>
</head>
<body>
<header><h1>Nodule {name}</h1><p class="quiet">For research, not diagnosis</p></header>
<p class="quiet">{escape(sheet.particulars)}</p>
<div id="result">
<div>{escape(sheet.risk_title)}<br><strong>{risk}</strong></div>
{scale}
<p>{escape(sheet.basis)}</p>
</div>
{alarm}<h2>Missing or doubtful</h2>
<ul id="doubts">{doubts}</ul>
{advice}{evidence}{_validation(sheet.validation, sheet.validation_note, classes)}
<footer>Model {escape(model_id)} · gpu_thyro {__version__}</footer>
</body>
</html>"""


def _section(block: Block, layout: Layout, classes: tuple[str, str]) -> str:
    pictures = ""
    if block.exhibits:
        pictures = _macros().pictures(block.exhibits, len(layout.printed(block)))
    return f"""<section>
<h3>{escape(block.title)} <span>{escape(block.result)}</span></h3>
<p class="quiet">{escape(block.summary)}</p>
{pictures}{_findings(block, layout, classes) if block.lines else ""}</section>
"""


def _findings(block: Block, layout: Layout, classes: tuple[str, str]) -> str:
    lines, (_, _, comparisons, strips) = layout.lines_of(block), zip(*block.lines, strict=True)
    headings = "<th></th>"
    if len(lines) < block.findings:
        headings = f"<th>The first {len(lines)} of {block.findings:,} values</th>"
    if any(strips):
        headings += "<th></th>"
        rows = [f"<tr><td>{text}</td><td>{svg}</td>{cells}</tr>\n" for _, text, cells, svg in lines]
    else:
        rows = [f"<tr><td>{text}</td>{cells}</tr>\n" for _, text, cells, _ in lines]
    if any(comparisons):
        headings += _class_headings(classes)
    return f"<table>\n<thead><tr>{headings}</tr></thead>\n{''.join(rows)}</table>\n"


@cache
def _macros() -> Any:
    return templates_of(__name__).get_template("nodule_page.html.jinja").module


@cache
def _head(layout: Layout) -> str:
    return str(_macros().head(layout))


@lru_cache
def _class_headings(classes: tuple[str, str]) -> str:
    return str(_macros().class_headings(classes))


@lru_cache
def _validation(rows: tuple[tuple[str, ...], ...], note: str, classes: tuple[str, str]) -> str:
    return str(_macros().validation(rows, note, classes))


@lru_cache(1024)
def _scale(test: LockedTest, at: float, classes: tuple[str, str]) -> str:
    cut, risks = _percentage(test.threshold), test.card.risks if test.card else None
    bars = [
        _bar(name, list(map(_percentage, quartiles)), (at, cut))
        for name, quartiles in zip(classes, (risks and risks.quartiles) or (), strict=False)
    ]
    return str(_macros().scale(at, cut, test.threshold_percent, bars))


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
