"""What the checks and the timings hand to the file of results."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gpu_thyro.hashing import FileHashes

ROOT = Path(__file__).parents[2]
PASSES = ("extract", "maps")
"""How the names end of the stages that a GPU can take over."""
_DATED_FILES = ("run.json", "report.html")


class Check(NamedTuple):
    check: str
    outcome: Literal["passed", "FAILED", "not run", "met", "missed"]
    """A speed target is met or missed. Only a wrong result or a crash fails."""
    detail: str


class Section(NamedTuple):
    title: str
    method: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    checks: Sequence[Check] = ()


def target(name: str, is_met: bool, detail: str) -> Check:
    return Check(name, "met" if is_met else "missed", detail)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    top = [heading[:1].upper() + heading[1:] for heading in headings]
    lines = [f"| {' | '.join(row)} |" for row in (top, *rows)]
    return "\n".join([lines[0], "|---" * len(top) + "|", *lines[1:]])


def stages_of(out: Path) -> dict[str, dict[str, Any]]:
    return {stage["stage"]: stage for stage in json.loads((out / "run.json").read_text())["stages"]}


def same_results(name: str, expected: Path, found: Path, passes: Sequence[str] = PASSES) -> Check:
    """Whether two output folders hold the same bytes, and the second's files went through a GPU."""
    first, second = _files_of(expected), _files_of(found)
    if differing := sorted(file for file in first | second if first.get(file) != second.get(file)):
        return Check(name, "FAILED", f"{len(differing)} files differ, such as {differing[0]}")
    stages = (stage for key, stage in stages_of(found).items() if key.endswith(tuple(passes)))
    if (devices := {stage["device"] for stage in stages}) != {"cuda"}:
        return Check(name, "FAILED", f"its files were read on {', '.join(sorted(devices))}")
    return Check(name, "passed", f"all {len(first):,} files equal the CPU's, byte for byte")


def _files_of(out: Path) -> dict[str, str]:
    paths = (path for path in out.rglob("*") if path.is_file() and ".gpu_thyro" not in path.parts)
    files = {path.relative_to(out).as_posix(): FileHashes(path).get() for path in paths}
    return {name: digest for name, digest in files.items() if name not in _DATED_FILES}
