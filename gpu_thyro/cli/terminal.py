"""Messages, progress bars and exit statuses."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from gpu_thyro.errors import InputError, RunError, counted
from gpu_thyro.workflow.listener import Listener

if TYPE_CHECKING:
    from gpu_thyro.study.cohort import Exclusion

FAILED, REFUSED, SOME_FILES_FAILED = 1, 2, 3
_WARNINGS_SHOWN = 10
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str, *, error: bool = False, colour: str | None = None) -> None:
    """Users' text is printed as it is: no markup, no wrapping, no escape sequences."""
    console = Console(stderr=error, markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(_CONTROL_CHARACTERS.sub("?", text), style=colour)


class Terminal(Listener):
    """Bars on a terminal, and a line per stage in a log."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._warnings = 0
        self.bars = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=console,
            disable=not console.is_terminal,
        )

    def note(self, text: str) -> None:
        say(text, error=True)

    def warning(self, text: str) -> None:
        self._warnings += 1
        if self._warnings <= _WARNINGS_SHOWN:
            say(f"Warning: {text}", error=True, colour="yellow")
        elif self._warnings == _WARNINGS_SHOWN + 1:
            say("There are more warnings; run.json lists them all.", error=True, colour="yellow")

    def stage(self, title: str, total: int) -> None:
        self.bars.add_task(title, total=total)
        if self.bars.disable:
            say(f"{title} ({total})" if total > 1 else title, error=True)

    def progress(self, done: float) -> None:
        self.bars.update(self.bars.task_ids[-1], completed=done)


@contextmanager
def terminal() -> Iterator[Terminal]:
    """Shows progress, and turns the failures that a user can act on into messages."""
    listener = Terminal()
    try:
        with listener.bars:
            yield listener
    except InputError as error:
        say(f"Refused, for {counted(len(error.problems), 'problem')}:", error=True, colour="red")
        for problem in error.problems:
            say(f"- {problem}", error=True)
        raise typer.Exit(REFUSED) from None
    except (RunError, OSError) as error:
        say(f"Stopped: {error}", error=True, colour="red")
        raise typer.Exit(FAILED) from None


def exit_for(failed: Sequence["Exclusion"], heading: str) -> None:
    if failed:
        say(f"{counted(len(failed), 'file')} {heading}:", error=True, colour="red")
        for exclusion in failed:
            say(f"- {exclusion.sample}: {exclusion.reason}", error=True)
        raise typer.Exit(SOME_FILES_FAILED)
