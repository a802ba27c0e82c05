"""Answering a `run` from the last one, when nothing that it depends on has changed.

A run leaves a receipt: what it returned, what its searches for files found, and the stamps of all
the files that it read and wrote. Checking those needs no study and none of the methods' libraries.
At any difference the run goes the usual way, and reuses what it can from the cache.
"""

import os
import platform
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, Self

import gpu_thyro
from gpu_thyro.engine.cache import Cache, Cached
from gpu_thyro.engine.hashes import TICK_SECONDS, last_change_in, stamp_of
from gpu_thyro.engine.output import OutputFolder, open_output
from gpu_thyro.engine.progress import Listener
from gpu_thyro.engine.provenance import software_key
from gpu_thyro.engine.ray.job_context import refuse_vanishing
from gpu_thyro.engine.stored_tables import stored_tables, tables_from
from gpu_thyro.files import PRIVATE_FOLDER, digest_of
from gpu_thyro.study.folders import FoundFiles, files_matching, find_path
from gpu_thyro.workflow.outcome import Outcome

_SEARCHES = {search.__name__: search for search in (files_matching, find_path)}
# These say which folder `~` stands for, and which GPUs `auto` may choose from.
_ENVIRONMENT = ("HOME", "USERPROFILE", "CUDA_VISIBLE_DEVICES")
_TABLES = ("predictions", "features")

_State = list[int] | str | None
"""A file's stamp; or "folder"; or None where there is nothing to read."""


class InputsSeen:
    """The searches that a run made, and the state of each file before the run read it.

    A file that is saved after it was read then differs from its state here, even on a file server
    whose clock is behind this machine's.
    """

    def __init__(self, started: datetime) -> None:
        self._started_ns = started.timestamp() * 1e9
        self.states: dict[str, _State] = {}
        self.searches: dict[tuple[str, ...], str] = {}
        """A digest of what each search found, by the name of its function and its arguments."""
        self.are_settled = True
        """False if a file changed so lately that another change might leave the same stamp."""

    def add_files(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if str(path) not in self.states:
                state = self.states[str(path)] = _state_of(path)
                if isinstance(state, list) and last_change_in(state) >= self._started_ns:
                    self.are_settled = False

    def add_search(self, name: str, arguments: tuple[Any, ...], found: object) -> None:
        if (search := (name, *map(str, arguments))) not in self.searches:
            self.searches[search] = digest_of(repr(found))
            if isinstance(found, FoundFiles):
                self.add_files(found.files)
            elif isinstance(found, Path):
                self.add_files([found])


@dataclass(frozen=True)
class Request:
    """A call of `run`."""

    out: Path
    study: Path | None
    """None for a study that is no file, which leaves no receipt."""
    key: str
    """It stands for the paths, the flags, the machine and the software."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def of(cls, study: object, out: str | PathLike[str], *flags: object) -> Self:
        path = Path(study) if isinstance(study, str | PathLike) else None
        call = repr((path, path and path.absolute(), Path(out).absolute(), flags))
        machine = platform.node(), [os.environ.get(name) for name in _ENVIRONMENT]
        return cls(Path(out), path, digest_of(call, machine, gpu_thyro.__version__, software_key()))

    @property
    def _receipts(self) -> Cache:
        return Cache(self.out / PRIVATE_FOLDER / "receipt")

    def last_outcome(self, listener: Listener) -> Outcome | None:
        """What the last run returned, if this one would do the same. `run.json` then says so."""
        # A folder that cannot be entered is refused later, with the reason.
        if not self.study or not os.path.isfile(self._receipts.path(self.key)):  # noqa: PTH113
            return None
        refuse_vanishing(self.out)
        with open_output(self.out.absolute(), "run") as output:
            receipt, record = self._receipts.load(self.key), output.unedited_record()
            if receipt is None or record is None or not _still_holds(receipt.notes, output):
                return None
            outcome = _outcome_of(receipt, output.path)
            output.renew_record(self._all_reused(record) | {"warnings": outcome.warnings})
        for warning in outcome.warnings:
            listener.warning(warning)
        listener.note("Nothing has changed since the last run, so its results stand.")
        return outcome

    def leave_receipt(self, inputs: InputsSeen, output: OutputFolder, outcome: Outcome) -> None:
        """A run in which a file failed leaves none, since the next run must try that file again."""
        self._receipts.keep_only(())
        if not self.study or not inputs.are_settled or outcome.failed:
            return
        tables = {
            f"{kind}/{name}": table
            for kind in _TABLES
            for name, table in getattr(outcome, kind).items()
        }
        if not (arrays := stored_tables(tables)) or not (outputs := output.stamp()):
            return
        # The results are whole, so a disk with no room for the receipt does not fail the run.
        with suppress(OSError):
            self._receipts.save(
                self.key,
                arrays,
                states=inputs.states,
                searches=list(inputs.searches.items()),
                outputs=outputs,
                report=outcome.report and outcome.report.name,
                metrics=outcome.metrics,
                warnings=[text for text in outcome.warnings if text not in output.told],
                summary=outcome.summary,
            )
        # A result that is edited as soon as the run returns must get another stamp.
        time.sleep(TICK_SECONDS)

    def _all_reused(self, record: Mapping[str, Any]) -> dict[str, Any]:
        return {
            **record,
            "started": self.started.isoformat(timespec="seconds"),
            "seconds": round(time.time() - self.started.timestamp(), 3),
            "stages": [
                stage | {"reused": stage["items"], "seconds": 0.0} for stage in record["stages"]
            ],
        }


def _still_holds(receipt: Mapping[str, Any], output: OutputFolder) -> bool:
    return (
        all(_state_of(Path(path)) == state for path, state in receipt["states"].items())
        and output.stamp() == receipt["outputs"]
        and all(
            digest_of(repr(_SEARCHES[name](Path(path), *rest))) == found
            for (name, path, *rest), found in receipt["searches"]
        )
    )


def _state_of(path: Path) -> _State:
    """A folder's own stamp would differ after any file was saved in it, even one that is unused."""
    try:
        return "folder" if path.is_dir() else stamp_of(path)
    except OSError:
        return None


def _outcome_of(receipt: Cached, out: Path) -> Outcome:
    notes, tables = receipt.notes, {kind: dict[str, Any]() for kind in _TABLES}
    for path, table in tables_from(receipt).items():
        kind, _, name = path.partition("/")
        tables[kind][name] = table
    report = notes["report"] and out / notes["report"]
    return Outcome(
        out, report, notes["metrics"], [], notes["warnings"], summary=notes["summary"], **tables
    )
