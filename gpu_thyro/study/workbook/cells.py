"""A workbook's cell as text that means what the user sees in it.

A number keeps all its digits, however few are displayed, and a date is written year first. No
well-kept Python library applies number formats, so the few parts that change a meaning are here.
"""

import datetime
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from gpu_thyro.study.text import as_seen

UNCALCULATED = "#FORMULA (no stored value: open the workbook in Excel or LibreOffice, and save it)"
"""The text of a formula that was never calculated. Any message that quotes it gives the fix."""
# #N/A is absent: it is how a spreadsheet says that a value is unknown.
_ERROR = re.compile(
    r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!|FIELD!|BLOCKED!|CONNECT!|BUSY!|UNKNOWN!"
    r"|PYTHON!|GETTING_DATA|ERROR!|DATA!)|Err:\d{3}|#{4,}"
)
_BUILT_IN_FORMATS = {9: "0%", 10: "0.00%"}
"""The formats that a workbook need not spell out, and that change what a number means."""

# Some programs store the General format under its name in their own language.
_GENERAL = re.compile(r"general|geral|g/\w+|@", re.IGNORECASE)
_TOKEN = re.compile(
    r'"[^"]*"|\[[^\]]*\]|[\\_*].|' + _GENERAL.pattern + "|.", re.IGNORECASE | re.DOTALL
)
_CONDITION = re.compile(r"\[(<>|[<>]=?|=)\s*(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_DIGITS = ("0", "#", "?")


class _Section(NamedTuple):
    """The part of a number format that applies to some values, such as the negative ones."""

    condition: tuple[Callable[[float, float], bool], float] | None
    pieces: list[str]
    """The literal texts before, between and after the places for digits."""
    places: str
    is_percentage: bool
    is_whole: bool


def is_broken(cell: str) -> bool:
    """Say whether a cell shows a spreadsheet's error, or is a formula with no stored value."""
    return cell == UNCALCULATED or bool(_ERROR.fullmatch(cell))


def may_hold_broken(text: str) -> bool:
    """Say quickly whether cells that are run together could include one that `is_broken`."""
    return "#" in text or "Err:" in text


def cell_text(value: object, number_format: str = "") -> str:
    if isinstance(value, str):
        return as_seen(value)
    if type(value) is float and not number_format:
        return _plain(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return _formatted(value, number_format).strip() if number_format else _plain(value)


def telling_formats(codes: dict[int, str], styles: list[int]) -> dict[int, str]:
    """Return the formats that do more than round a number, by the index of their style.

    `codes` are a workbook's formats by their number, and `styles` holds each style's number.
    """
    telling = {
        number: code
        for number, code in (_BUILT_IN_FORMATS | codes).items()
        if any(section.condition for section in _sections(code))
        or any(_formatted(value, code) != _plain(value) for value in (-1, 0, 1))
    }
    return {style: telling[number] for style, number in enumerate(styles) if number in telling}


def percentage(fraction: float) -> str:
    return f"{fraction * 100:.15g}%"


def _plain(value: float) -> str:
    # A workbook holds the ID 7 as 7.0, and shows 15 digits, so that 2.9999999999999996 is 3.
    text = repr(value)
    if float(value).is_integer() or (len(text) > 15 and float(f"{value:.15g}").is_integer()):
        return f"{value:.0f}" if value else "0"
    return text


def _formatted(value: float, number_format: str) -> str:
    plain, section = _plain(value), _section_for(value, _sections(number_format))
    if section.is_percentage:
        return percentage(value)
    has_words = any(
        character.isalnum() or character == "%" for character in "".join(section.pieces)
    )
    if not section.places:
        return section.pieces[0] if has_words else plain
    if section.is_whole and plain.isdigit():
        # Currency signs and brackets around a number say nothing that a study needs.
        ends = [section.pieces[0], section.pieces[-1]] if has_words else ["", ""]
        return ends[0] + _in_places(plain, section) + ends[1]
    # The number brings its own sign.
    before = section.pieces[0].removesuffix("-") if value < 0 else section.pieces[0]
    return before + plain + section.pieces[-1] if has_words else plain


def _in_places(digits: str, section: _Section) -> str:
    """Spread digits over a format such as `00-000`. Any surplus goes to the first place."""
    surplus = max(len(digits) - len(section.places), 0)
    shown = [
        "0" if digit == " " and place == "0" else digit.strip()
        for digit, place in zip(
            digits[surplus:].rjust(len(section.places)), section.places, strict=True
        )
    ]
    between = [*section.pieces[1:-1], ""]
    return digits[:surplus] + "".join(map(operator.add, shown, between))


def _section_for(value: float, sections: list[_Section]) -> _Section:
    if any(section.condition for section in sections):
        for section in sections:
            if not section.condition or section.condition[0](value, section.condition[1]):
                return section
        return _section(["General"])
    place = 1 if value < 0 else 2 if value == 0 else 0
    return sections[place if place < len(sections) else 0]


@lru_cache(maxsize=1024)
def _sections(number_format: str) -> list[_Section]:
    groups: list[list[str]] = [[]]
    # Excel allows a format 255 characters.
    for token in _TOKEN.findall(number_format[:255]):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    return [_section(tokens) for tokens in groups[:3]]


def _section(tokens: list[str]) -> _Section:
    condition, pieces, places = None, [""], ""
    for token in tokens:
        if compared := _CONDITION.fullmatch(token):
            condition = _COMPARISONS[compared[1]], float(compared[2])
        elif token in _DIGITS or _GENERAL.fullmatch(token):
            places += token if token in _DIGITS else "#"
            pieces.append("")
        elif token[0] == '"':
            pieces[-1] += token[1:-1]
        elif token[0] == "\\":
            pieces[-1] += token[1:]
        elif token[0] not in "[_*,":
            pieces[-1] += token
    # Decimals, exponents and fractions are no pattern of digits.
    is_whole = not {".", "E", "e", "/"} & set(tokens) and not "".join(pieces[1:-1]).isspace()
    if not is_whole and places:
        pieces = [pieces[0].removesuffix("."), pieces[-1].removeprefix(".")]
    return _Section(condition, pieces, places, is_percentage="%" in tokens, is_whole=is_whole)
