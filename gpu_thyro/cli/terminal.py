"""Messages, progress bars and exit statuses."""

import re
import signal
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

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

from gpu_thyro.engine.progress import Listener
from gpu_thyro.engine.ray.job_context import is_ray_job, refuse_vanishing
from gpu_thyro.errors import InputError, RunError, counted
from gpu_thyro.files import preparing_output

if TYPE_CHECKING:
    from gpu_thyro.study.cohort import Exclusion

FAILED, REFUSED, SOME_FILES_FAILED = 1, 2, 3
JOB_LOG = "gpu-thyro-job.log"
_WARNINGS_SHOWN = 10
_REDRAW_SECONDS = 0.1
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str, file: TextIO | None = None, colour: str | None = None) -> None:
    """Users' text is printed as it is: no markup, no wrapping, no escape sequences."""
    console = Console(file=file, markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(_CONTROL_CHARACTERS.sub("?", text), style=colour)


class Terminal(Listener):
    """Bars on a terminal, and a line per stage in a log."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._warnings, self._next_drawing = 0, 0.0
        self.bars = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=console,
            disable=not console.is_terminal,
            # A thread that redrew the bars would keep this process from forking its workers.
            auto_refresh=False,
        )

    def result(self, text: str) -> None:
        say(text)

    def status(self, text: str, colour: str | None = None) -> None:
        """Show text that names no patient and no file."""
        say(text, sys.stderr, colour)

    def note(self, text: str) -> None:
        say(text, sys.stderr)

    def warning(self, text: str) -> None:
        self._warnings += 1
        if self._warnings <= _WARNINGS_SHOWN:
            say(f"Warning: {text}", sys.stderr, "yellow")
        elif self._warnings == _WARNINGS_SHOWN + 1:
            say("There are more warnings; run.json lists them all.", sys.stderr, "yellow")

    def stage(self, title: str, total: int) -> None:
        self.bars.add_task(title, total=total)
        if self.bars.disable:
            self.status(f"{title} ({total})" if total > 1 else title)

    def progress(self, done: float) -> None:
        self.bars.update(self.bars.task_ids[-1], completed=done)
        if time.monotonic() >= self._next_drawing:
            self._next_drawing = time.monotonic() + _REDRAW_SECONDS
            self.bars.refresh()

    def stopped(self, error: RunError | OSError) -> None:
        say(f"Stopped: {error}", sys.stderr, "red")

    def exit_for(self, failed: Sequence["Exclusion"], heading: str) -> None:
        if failed:
            self.status(f"{counted(len(failed), 'file')} {heading}:", "red")
            for exclusion in failed:
                self.note(f"- {exclusion.sample}: {exclusion.reason}")
            raise typer.Exit(SOME_FILES_FAILED)


class JobTerminal(Terminal):
    """Ray keeps all that a job prints, so standard error goes to the output folder instead."""

    def result(self, text: str) -> None:
        self.status(text)

    def status(self, text: str, colour: str | None = None) -> None:
        say(text)
        say(text, sys.stderr)

    def stopped(self, error: RunError | OSError) -> None:
        """An operating system's message may end in a patient's file name."""
        say(f"Stopped: {error.strerror if isinstance(error, OSError) else error}")
        # The log is in the output folder, whose full disk may be what stopped the job.
        with suppress(OSError):
            super().stopped(error)


@contextmanager
def terminal(out: Path | None = None) -> Iterator[Terminal]:
    """Shows progress, and turns the failures that a user can act on into messages."""
    listener = Terminal()
    # A scheduler's request to end should clean up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        try:
            if out and is_ray_job():
                stack.enter_context(_job_log(out))
                listener = JobTerminal()
            with listener.bars:
                yield listener
            return
        except InputError as error:
            listener.status(f"Refused, for {counted(len(error.problems), 'problem')}:", "red")
            for problem in error.problems:
                listener.note(f"- {problem}")
            raise typer.Exit(REFUSED) from None
        except (typer.Exit, typer.Abort):
            raise
        except KeyboardInterrupt:
            listener.status(
                "Interrupted. The same command resumes." if out else "Interrupted.", "red"
            )
        except (RunError, OSError) as error:
            listener.stopped(error)
        except Exception as error:
            listener.status(f"Stopped by a fault in gpu_thyro ({type(error).__name__}).", "red")
            traceback.print_exc()
        raise typer.Exit(FAILED)


@contextmanager
def _job_log(out: Path) -> Iterator[None]:
    refuse_vanishing(out)
    with preparing_output(out):
        log = (out / JOB_LOG).open("a", buffering=1, encoding="utf-8", errors="replace")
    say(f"Messages that could name a patient go to {out / JOB_LOG}, and not to Ray's log.")
    try:
        with redirect_stderr(log):
            with preparing_output(out):
                say(f"=== {datetime.now(UTC).isoformat(timespec='seconds')}", log)
            yield
    finally:
        with suppress(OSError):
            log.close()
