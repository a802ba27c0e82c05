"""Fitting a nodule's page on one sheet of A4 or Letter, with no script.

The page's height is reckoned from its text, as if set in a wide font, and the roomiest layout that
fits is taken. The lengths here follow those of `nodule_page.css.jinja`.
"""

import math
import string
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gpu_thyro.modality.evidence import Exhibit

# A4's width and Letter's height, less margins of 10 mm.
_WIDTH_MM, _HEIGHT_MM = 190, 259
_MM_PER_POINT, _LINE_HEIGHT = 25.4 / 72, 1.3
# Widths are in em. A letter of DejaVu Sans, the widest of the usual fonts, averages 0.52, and
# wrapping wastes some room.
_LETTER_WIDTH = 0.56
_CAPITALS = string.ascii_uppercase.encode()
_GUTTER, _COMPARISON_WIDTH, _LEAST_WIDTH = 1.6, 15.5, 6


class Line(NamedTuple):
    """One finding. Its parts are HTML, in which users' text is escaped already."""

    length: float
    """The `length_of` its text."""
    text: str
    classes: str
    """Cells with each training class's median, or its share with this level."""
    strip: str
    """For a number, a small drawing of it beside the classes' quartiles."""


class Block(NamedTuple):
    """One test's part of the page."""

    title: str
    result: str
    summary: str
    exhibits: Sequence[Exhibit]
    lines: Sequence[Line]
    findings: int
    """How many there are in all."""


class Sheet(NamedTuple):
    """All of the page's text that varies in length."""

    name: str
    particulars: str
    risk_title: str
    call: str
    basis: str
    alarm: str
    doubts: Sequence[str]
    advice: str
    blocks: Sequence[Block]
    validation: tuple[tuple[str, ...], ...]
    validation_note: str


class Layout(NamedTuple):
    font_points: float
    findings: int
    picture_mm: int
    columns: int

    def printed(self, block: Block) -> Sequence[Exhibit]:
        """More pictures side by side would be too small to judge. A screen still has them all."""
        return block.exhibits[: 2 if self.columns == 1 else 1]

    def lines_of(self, block: Block) -> Sequence[Line]:
        return block.lines[: -(-self.findings // 2) if block.exhibits else self.findings]


_LAYOUTS = [
    Layout(9.5, 14, 110, columns=1),
    Layout(9, 8, 95, columns=1),
    Layout(8, 10, 80, columns=2),
    Layout(7.5, 8, 70, columns=2),
    Layout(7.5, 6, 66, columns=2),
    Layout(7, 6, 66, columns=2),
    Layout(7, 6, 60, columns=2),
    Layout(7, 4, 55, columns=2),
    Layout(6.5, 4, 52, columns=2),
    Layout(6, 3, 50, columns=2),
    Layout(5.5, 2, 45, columns=2),
    Layout(5, 2, 40, columns=3),
    Layout(4, 1, 35, columns=3),
]


def layout_of(sheet: Sheet) -> Layout:
    """A page that fits no layout runs on to a second sheet, and loses nothing."""
    return next((each for each in _LAYOUTS if _height_mm(sheet, each) <= _HEIGHT_MM), _LAYOUTS[-1])


def _height_mm(sheet: Sheet, layout: Layout) -> float:
    em = layout.font_points * _MM_PER_POINT
    width = _WIDTH_MM / em
    height = (
        _text(f"Nodule {sheet.name}", width - 16, size=1.6, is_bold=True)
        + _text(sheet.particulars, width)
        + _text(sheet.risk_title, 0.38 * width)
        + _text(f"100%, called {sheet.call}", 0.38 * width, size=1.8, is_bold=True)
        + _text(sheet.basis, width - 2)
        + (_text(sheet.alarm, width - 2, is_bold=True) + 1.2 if sheet.alarm else 0)
        + sum(_text(doubt, width - 1.5) for doubt in sheet.doubts)
        + (_text(sheet.advice, width) + 2.4 if sheet.advice else 0)
        + _validation(sheet.validation, width)
        + _text(sheet.validation_note, width)
        # The headings, the scale, the key, the footer and the gaps between them.
        + 16
    )
    block_width = (width - _GUTTER * (layout.columns - 1)) / layout.columns
    blocks = [_block(block, layout, block_width, em) for block in sheet.blocks]
    rows = (
        blocks[start : start + layout.columns] for start in range(0, len(blocks), layout.columns)
    )
    return em * (height + sum(map(max, rows)))


@lru_cache
def _validation(rows: tuple[tuple[str, ...], ...], width: float) -> float:
    return sum(
        max(_text(cell, 0.21 * width) for cell in cells) + _text(remark, width, is_bold=True)
        for *cells, remark in rows
    )


def _block(block: Block, layout: Layout, width: float, em: float) -> float:
    lines = layout.lines_of(block)
    height = 1 + _text(f"{block.title} {block.result}", width, is_bold=True)
    height += _text(block.summary, width)
    if exhibits := layout.printed(block):
        share = width / len(exhibits)
        captions = (each.caption + "".join(f" ## {key}" for key in each.key) for each in exhibits)
        height += layout.picture_mm / em + 0.5 + max(_text(text, share) for text in captions)
    if lines:
        room = max(width - _COMPARISON_WIDTH, _LEAST_WIDTH)
        height += _LINE_HEIGHT * (1 + sum([math.ceil(line.length / room) for line in lines]))
    return height


@lru_cache(1 << 13)
def _text(text: str, width: float, size: float = 1, *, is_bold: bool = False) -> float:
    """Return the height of wrapped text, in em."""
    length = length_of(text) * size * (1.15 if is_bold else 1)
    return math.ceil(length / max(width, _LEAST_WIDTH)) * _LINE_HEIGHT * size


def length_of(text: str) -> float:
    """Return a text's length in em. Capitals are wider, as are most letters beyond ASCII."""
    encoded = text.encode()
    capitals = len(encoded) - len(encoded.translate(None, _CAPITALS))
    return (len(encoded) + 0.4 * capitals) * _LETTER_WIDTH
