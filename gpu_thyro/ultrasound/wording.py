"""From the words of a report to terms of the vocabulary. What is in doubt stays unmapped."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import groupby
from typing import Self

from gpu_thyro.study.levels import is_unknown, yes_or_no
from gpu_thyro.ultrasound.vocabulary import (
    CATEGORIES,
    SINGLE_ANSWER,
    TERMS,
    terms_read_in,
    with_cases,
    with_wider,
)

LONGEST_CELL = 1000
_NOT, _NOT_AFTER, _OR, _NOTHING, _UNDETERMINED, _SKIP = "not", "absent", "or", "none", "?", ""
_AND, _STOP = ",", ";"
_GRAMMAR = {
    _NOT: (
        "no",
        "not",
        "non",
        "without",
        "neither",
        "negative for",
        "no evidence of",
        "absence of",
    ),
    _NOT_AFTER: ("absent", "not seen", "not present", "not identified", "negative"),
    _OR: ("or", "nor"),
    _AND: (",", "/", "+", "&", "and", "with"),
    _STOP: (";", "|", "but"),
    _NOTHING: ("none", "nil"),
    _UNDETERMINED: (
        *("cannot be determined", "can not be determined", "cannot determine", "undetermined"),
        *("indeterminate", "not assessable", "obscured", "obscured by calcification"),
        "hidden by calcification",
    ),
    _SKIP: ("a", "the", "is", "are", "nodule", "lesion", "present", "seen", "noted", "identified"),
}
_ALSO_NOTHING = (
    "none or large comet tail",
    "none or large comet tail artifact",
    "no echogenic foci",
)

Words = tuple[str, ...]


@dataclass
class Statement:
    """What is said of one nodule. A term in none of the three sets is unobserved."""

    present: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)
    passed_over: set[str] = field(default_factory=set)
    """Alternatives to what was named."""
    undetermined: set[str] = field(default_factory=set)
    """The categories that the reader looked at, and could not judge."""
    unmapped: list[str] = field(default_factory=list)

    def __or__(self, other: Self) -> Self:
        return type(self)(
            self.present | other.present,
            self.denied | other.denied,
            self.passed_over | other.passed_over,
            self.undetermined | other.undetermined,
            self.unmapped + other.unmapped,
        )

    @property
    def contradicted(self) -> set[str]:
        clashing = with_wider(self.present) & with_cases(self.denied)
        for question in SINGLE_ANSWER:
            answers = {term for term in self.present if TERMS[term].question == question}
            clashing |= answers if len(answers) > 1 else set()
        return clashing

    @property
    def observed(self) -> dict[str, bool]:
        present = with_wider(self.present)
        absent = with_cases(self.denied | (self.passed_over - present))
        doubtful = {TERMS[term].question for term in self.contradicted}
        return {
            name: name in present
            for name, term in TERMS.items()
            if name in present | absent and term.question not in doubtful
        }


def words_of(text: str) -> Words:
    """Without what is said in brackets about points, as in `solid (2 points)`."""
    text = re.sub(r"\(\s*\d\s*(points?|pts?)?\s*\)", " ", text.casefold())
    text = re.sub(r"[\n\r]|\.(?=\s|$)", ";", text)
    words = re.findall(r"[^\W_]+|[^\w\s():\u2010-\u2015-]", text)
    return tuple(word.removesuffix("s") if len(word) > 3 else word for word in words)


@cache
def _phrases(category: str) -> dict[Words, str]:
    phrases = {words_of(own): meaning for meaning, some in _GRAMMAR.items() for own in some}
    phrases |= {words_of(word): _SKIP for word in CATEGORIES[category].filler}
    if category == "calcification":
        phrases |= {words_of(own): _NOTHING for own in _ALSO_NOTHING}
    return phrases | {
        words_of(own): term
        for term in terms_read_in(category)
        for own in (term, *TERMS[term].synonyms)
    }


def term_named(text: str, category: str | None = None) -> str | None:
    """By its name; or by a synonym, within `category` or else where only one term has it."""
    words = words_of(text)
    found = {own: _phrases(own).get(words) for own in CATEGORIES}
    terms = {term for term in found.values() if term in TERMS}
    if category and found[category] in TERMS:
        return found[category]
    return terms.pop() if len(terms) == 1 else None


def _tokens(words: Words, category: str) -> list[tuple[str | None, Words]]:
    """The longest known phrase at each place, with its meaning; None for an unknown word."""
    phrases, start, tokens = _phrases(category), 0, []
    longest = max(map(len, phrases))
    while start < len(words):
        sizes = (size for size in range(longest, 0, -1) if words[start : start + size] in phrases)
        phrase = words[start : start + next(sizes, 1)]
        tokens.append((phrases.get(phrase), phrase))
        start += len(phrase)
    return tokens


@lru_cache(maxsize=4096)
def read_cell(cell: str, category: str) -> Statement:
    if is_unknown(cell):
        return Statement()
    if len(cell) > LONGEST_CELL:
        return Statement(unmapped=[cell[:50]])
    kind, answer = CATEGORIES[category], yes_or_no(cell)
    if answer is not None:
        if answer and kind.yes:
            return Statement(present={kind.yes})
        return _nothing(category) if kind.none and not answer else Statement(unmapped=[cell])

    said, is_after_denial = Statement(), False
    tokens = _tokens(words_of(cell), category)
    for is_break, group in groupby(tokens, lambda token: token[0] in (_AND, _STOP)):
        part = list(group)
        meanings = [meaning for meaning, _ in part if meaning != _SKIP]
        if is_break:
            is_after_denial &= _STOP not in meanings
        elif meanings:
            own = _read_part(meanings, category)
            # In "no A, B or C", B may be denied as well.
            if own is None or (is_after_denial and own.present):
                own = Statement(unmapped=[" ".join(word for _, words in part for word in words)])
            is_after_denial |= meanings[0] == _NOT
            said |= own
    if said.unmapped:
        # A word that is not understood may qualify the rest: "microcalcifications, possibly".
        is_one_part = all(meaning not in (_AND, _STOP) for meaning, _ in tokens)
        return Statement(
            said.present, said.denied, unmapped=[cell] if is_one_part else said.unmapped
        )
    if not (said.present or said.denied or said.undetermined):
        return Statement(unmapped=[cell])
    return said | Statement(passed_over=_alternatives(said.present, category))


def _read_part(meanings: list[str | None], category: str) -> Statement | None:
    if meanings == [_UNDETERMINED]:
        return Statement(undetermined={category})
    if meanings in ([_NOTHING], [_NOT], [_NOT_AFTER]):
        return _nothing(category) if CATEGORIES[category].none else None
    terms = {meaning for meaning in meanings if meaning in TERMS and meaning}
    rest = [meaning for meaning in meanings if meaning not in TERMS]
    if terms and not rest:
        return Statement(present=terms)
    is_denial = (meanings[0] == _NOT and set(rest[1:]) <= {_OR}) or (
        meanings[-1] == _NOT_AFTER and set(rest[:-1]) <= {_OR}
    )
    # "No coarse calcification" is one phrase, but "no thick halo" does not deny a halo.
    is_qualified = len(meanings) - len(rest) > rest.count(_OR) + 1
    return Statement(denied=terms) if terms and is_denial and not is_qualified else None


def _nothing(category: str) -> Statement:
    meaning = CATEGORIES[category].none
    present = set(meaning.get("present", ()))
    return Statement(present, set(meaning.get("absent", ())), _alternatives(present, category))


def _alternatives(named: Iterable[str], category: str) -> set[str]:
    named = set(named)
    asked = {TERMS[term].question for term in named if TERMS[term].category == category}
    # TI-RADS lists every echogenic focus in one place, so a comet tail alone means no calcium.
    asked |= {category} if category == "calcification" and named else set()
    unspecified = {term for term in named if TERMS[term].is_vague} - {
        TERMS[term].within for term in named
    }
    return {
        name
        for name, term in TERMS.items()
        if term.question in asked and name not in named and term.within not in unspecified
    }


def read_findings(report: Mapping[str, str]) -> Statement:
    """What a report says, given its text for each category, such as `{"margin": "smooth"}`."""
    category_of = {own: name for name, kind in CATEGORIES.items() for own in kind.headings}
    said = Statement()
    for heading, cell in report.items():
        said |= read_cell(cell.strip(), category_of[heading])
    return said
