"""From the words of a report to terms of the vocabulary. What is in doubt stays unmapped."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Self

from gpu_thyro.study.levels import is_unknown, yes_or_no
from gpu_thyro.ultrasound.phrases import (
    COMMA,
    NOT,
    NOT_AFTER,
    NOTHING,
    OR,
    POINTS,
    SEEN,
    SKIP,
    STOP,
    UNDETERMINED,
    UNREPORTED,
    WITH,
    Token,
    key_of,
    other_points,
    respelled,
    tokens_of,
)
from gpu_thyro.ultrasound.vocabulary import (
    CATEGORIES,
    SINGLE_ANSWER,
    TERMS,
    with_cases,
    with_wider,
)

LONGEST_CELL = 1000
_BREAKS = COMMA, WITH, STOP
_SINGLE_ANSWERS = [
    {name for name, term in TERMS.items() if term.question == question}
    for question in SINGLE_ANSWER
]
_HEDGE = re.compile(
    r"\?|\b(possibl|probabl|(un)?likely|suspect|question|maybe|doubt|vs|versu|equivocal|not?\b|cannot|rule)"
)


@dataclass(frozen=True)
class Statement:
    """The findings of one nodule. A term that is not present, denied or passed over is unknown."""

    present: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)
    passed_over: set[str] = field(default_factory=set)
    """The terms that are implied to be absent, because an alternative to them was named."""
    undetermined: set[str] = field(default_factory=set)
    """The categories that the reader looked at, and could not judge."""
    unmapped: list[str] = field(default_factory=list)
    points: dict[str, int] = field(default_factory=dict)
    """The TI-RADS points of the terms whose wording does not score as the term usually does."""

    @classmethod
    def union(cls, statements: Iterable[Self]) -> Self:
        whole = cls()
        for said in statements:
            whole.present.update(said.present)
            whole.denied.update(said.denied)
            whole.passed_over.update(said.passed_over)
            whole.undetermined.update(said.undetermined)
            whole.unmapped.extend(said.unmapped)
            whole.points.update(said.points)
        return whole

    @cached_property
    def contradicted(self) -> set[str]:
        clashing = with_wider(self.present) & with_cases(self.denied) if self.denied else set()
        for answers in _SINGLE_ANSWERS:
            if len(given := answers & self.present) > 1:
                clashing |= given
        return clashing

    @cached_property
    def observed(self) -> dict[str, bool]:
        present = with_wider(self.present)
        settled = present | with_cases(self.denied | (self.passed_over - present))
        if doubtful := {TERMS[term].question for term in self.contradicted}:
            settled = {name for name in settled if TERMS[name].question not in doubtful}
        return {name: name in present for name in TERMS if name in settled}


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

    tokens = tokens_of(cell, category)
    if [meaning for meaning, _ in tokens] == [UNREPORTED]:
        return Statement()
    groups = groupby(tokens, lambda token: token[0] == STOP)
    clauses = (list(clause) for is_stop, clause in groups if not is_stop)
    said = Statement.union(_read_clause(clause, category) for clause in clauses)
    if said.unmapped:
        is_all = not (said.present or said.denied)
        return replace(said, unmapped=[cell] if is_all else said.unmapped)
    if not (said.present or said.denied or said.undetermined):
        return Statement(unmapped=[cell])
    said = _most_exact(said)
    return replace(said, passed_over=said.passed_over | _alternatives(said.present, category))


def _most_exact(said: Statement) -> Statement:
    if not (yielding := {term for term in said.present if TERMS[term].yields_to in said.present}):
        return said
    return replace(said, present=said.present - yielding, passed_over=said.passed_over | yielding)


def without_padding(cells: Sequence[str], category: str) -> list[str]:
    """Blank each "none" that only fills a spare column, beside one that names a finding."""
    is_none = [
        yes_or_no(cell) is False
        or key_of(cell) == ("nil",)
        or read_cell(cell, category) == _nothing(category)
        for cell in cells
    ]
    others = ["" if is_blanked else cell for cell, is_blanked in zip(cells, is_none, strict=True)]
    return others if any(read_cell(cell, category).present for cell in others) else list(cells)


def joined(statements: Sequence[tuple[str | None, Statement]]) -> Statement:
    """Join what a nodule's cells say. Each comes with its category, or None if it is coded."""
    # A cell that is not understood may name a finding that its neighbour implies to be absent.
    doubtful = {category for category, said in statements if category and said.unmapped}
    cautious = (
        replace(said, passed_over=set()) if category in doubtful else said
        for category, said in statements
    )
    return _most_exact(Statement.union(cautious))


def _read_clause(tokens: list[Token], category: str) -> Statement:
    groups = groupby(tokens, lambda token: token[0] in _BREAKS)
    kept = (
        [token for token in group if token[0] != SKIP] for is_break, group in groups if not is_break
    )
    parts = [part for part in kept if part]
    readings = []
    for place, part in enumerate(parts):
        reading = _read_part(part, category)
        # In "no A, B or C" and in "A and B absent", the denial may be meant for them all.
        is_in_reach = any(other[0][0] == NOT for other in parts[:place]) or any(
            other[-1][0] == NOT_AFTER and len(other) > 1 for other in parts[place + 1 :]
        )
        if reading is None or (reading.present and is_in_reach and part[-1][0] != SEEN):
            reading = Statement(unmapped=[_spelled(part)])
        readings.append(reading)
    said = Statement.union(readings)
    # What is not understood may qualify the rest: "cystic with a mural nodule", "rim, possibly".
    may_qualify = (
        category in SINGLE_ANSWER
        or any(meaning == WITH for meaning, _ in tokens)
        or any(map(_HEDGE.search, said.unmapped))
    )
    if said.unmapped and said.present and may_qualify:
        return Statement(denied=said.denied, unmapped=[_spelled(tokens)])
    return said


def _spelled(tokens: list[Token]) -> str:
    return " ".join(word for _, words in tokens for word in words)


def _read_part(part: list[Token], category: str) -> Statement | None:
    terms = {meaning for meaning, _ in part if meaning in TERMS and meaning}
    points = {
        term: score
        for meaning, words in part
        if meaning in terms and meaning
        for term, score in other_points(meaning, words).items()
    }
    # A number that is the term's points adds nothing. Any other may be a count, or a code for no.
    scores = {str(points.get(term, TERMS[term].tirads)) for term in terms}
    meanings = [
        meaning
        for meaning, words in part
        if meaning != SEEN and not (meaning == POINTS and scores <= set(words))
    ]
    if set(meanings) == {UNDETERMINED}:
        return Statement(undetermined={category})
    if meanings in ([NOTHING], [NOT], [NOT_AFTER]):
        return _nothing(category) if CATEGORIES[category].none else None
    rest = [meaning for meaning in meanings if meaning not in TERMS]
    # "Spiculated or jagged" leaves no doubt, since both are one term.
    is_one_term = len(terms) == 1 and set(rest) == {OR} and OR not in (meanings[0], meanings[-1])
    if terms and (not rest or is_one_term):
        # In "peripheral microcalcifications" the first word is a place, and no second finding.
        cases = [term for term in terms if TERMS[term].within == "any_calcification"]
        return Statement(present=terms, points=points) if len(cases) < 2 else None
    denials = [meaning for meaning in rest if meaning != OR]
    is_denial = denials in ([NOT], [NOT_AFTER], [NOTHING]) and denials[0] in (
        meanings[0],
        meanings[-1],
    )
    # "No coarse calcification" is one phrase, but "no thick halo" does not deny a halo.
    kinds = {key_of(kind) for term in terms for kind in TERMS[term].kinds}
    is_qualified = len(meanings) - len(rest) > rest.count(OR) + 1 or any(
        respelled(words) in kinds for _, words in part
    )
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
    """Read one nodule's ultrasound findings from the wording of its report.

    Parameters
    ----------
    report : mapping of str to str
        The text under each heading, such as `{"margin": "smooth"}`. The headings are
        "architecture" (or "composition"), "echogenicity", "shape", "margin", "calcification",
        "invasion", "vascularity", "halo" and "ring_down", or their variants in `vocabulary.toml`.

    Returns
    -------
    Statement
        Its `observed` maps each term that the report settles to whether it is present, and its
        `unmapped` lists the wording that was not understood.

    Raises
    ------
    KeyError
        If a heading is not in the vocabulary.
    """
    category_of = {heading: name for name, kind in CATEGORIES.items() for heading in kind.headings}
    cells_of: dict[str, list[str]] = {}
    for heading, cell in report.items():
        cells_of.setdefault(category_of[heading], []).append(cell.strip())
    return joined(
        [
            (category, read_cell(cell, category))
            for category, cells in cells_of.items()
            for cell in without_padding(cells, category)
        ]
    )
