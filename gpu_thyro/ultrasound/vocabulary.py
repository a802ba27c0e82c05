"""The terms and categories of `vocabulary.toml`."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Category:
    headings: list[str]
    filler: list[str]
    guesses: list[str] = field(default_factory=list)
    none: dict[str, list[str]] = field(default_factory=dict)
    yes: str = ""


@dataclass(frozen=True)
class Term:
    category: str
    question: str
    definition: str
    synonyms: list[str]
    kinds: list[str] = field(default_factory=list)
    mixes: bool = False
    excludes: str = ""
    within: str = ""
    yields_to: str = ""
    also_in: list[str] = field(default_factory=list)
    is_vague: bool = False
    tirads: int | None = None
    tirads_of: dict[str, int] = field(default_factory=dict)
    is_benign: bool = False


_FILE = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))

CATEGORIES = {name: Category(**entry) for name, entry in _FILE["category"].items()}
TERMS = {
    name: Term(**{"question": entry["category"]} | entry) for name, entry in _FILE["term"].items()
}
"""The vocabulary's terms by name. A wider term comes before its special cases."""
SINGLE_ANSWER: list[str] = _FILE["single_answer"]
SPELLINGS: dict[str, list[str]] = _FILE["spellings"]
_WIDER_OF = {name: term.within for name, term in TERMS.items() if term.within}


def in_words(term: str) -> str:
    return term.replace("ill_", "ill-").replace("_", " ")


@cache
def terms_read_in(category: str) -> tuple[str, ...]:
    return tuple(name for name, term in TERMS.items() if category in (term.category, *term.also_in))


def with_wider(terms: Iterable[str]) -> set[str]:
    terms = set(terms)
    return terms | {wider for case, wider in _WIDER_OF.items() if case in terms}


def with_cases(terms: Iterable[str]) -> set[str]:
    terms = set(terms)
    return terms | {case for case, wider in _WIDER_OF.items() if wider in terms}
