"""The commands and their flags."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import gpu_thyro
from gpu_thyro.cli.terminal import FAILED, REFUSED, Terminal, say, terminal
from gpu_thyro.engine.ray.job_context import is_ray_job

if TYPE_CHECKING:
    from gpu_thyro.workflow.outcome import Outcome

# A traceback with local variables would print patients' data.
app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Study = Annotated[Path, typer.Argument(help="The study file (TOML).", show_default=False)]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The output folder. A second run resumes.")]
Device = Annotated[
    Literal["auto", "cpu", "cuda"],
    typer.Option(help="auto takes a GPU for the steps that gain from one."),
]
Ray = Annotated[
    str,
    typer.Option(
        metavar="auto|off|local|HOST:PORT",
        help="auto joins the cluster inside a Ray job, starts a private Ray for several GPUs, "
        "and otherwise uses this machine's cores without Ray.",
    ),
]
Trainer = Annotated[
    Literal["auto", "cuml", "sklearn"], typer.Option(help="The library for SVMs and forests.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Cores or actors.", show_default="all")]


def _show_version(asked: bool) -> None:
    if asked:
        say(gpu_thyro.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """From a thyroid cohort's raw files to validated, locked models. For research, not diagnosis.

    Exit status: 0 done; 2 the study or its inputs were refused; 3 some files failed; 1 otherwise.
    """


@app.command()
def demo(
    out: Out = Path("demo"),
    device: Device = "auto",
    ray: Ray = "auto",
    trainer: Trainer = "auto",
    workers: Workers = None,
) -> None:
    """Simulate a cohort, run it, and print the report's path."""
    with terminal(out) as listener:
        outcome = gpu_thyro.demo(
            out, device=device, ray=ray, trainer=trainer, workers=workers, listener=listener
        )
        _conclude(listener, outcome)


@app.command()
def init(
    sheet: Annotated[Path, typer.Argument(help="CSV, TSV or Excel.", show_default=False)],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", show_default="study.toml beside the sheet")
    ] = None,
) -> None:
    """Write a commented study file that fits a sheet."""
    with terminal():
        study = gpu_thyro.init(sheet, out)
    say(f"Wrote {study}. Read it through, then: gpu-thyro check {shlex.quote(str(study))}")


@app.command()
def check(study: Study) -> None:
    """List every problem in the study, the sheet and the files' headers."""
    if is_ray_job():
        say("`check` names samples, which must stay out of Ray's logs. A job's `run` checks too.")
        raise typer.Exit(REFUSED)
    with terminal() as listener:
        checked = gpu_thyro.check(study)
        for line in checked.summary:
            say(line)
        for warning in checked.warnings:
            say(f"Warning: {warning}", sys.stderr, "yellow")
        listener.exit_for(checked.failed, "cannot be used; a run would go on without them")
        say("No problems found.")


@app.command()
def extract(
    study: Study, out: Out, device: Device = "auto", ray: Ray = "auto", workers: Workers = None
) -> None:
    """Write feature tables and quality control only. Needs no labels."""
    with terminal(out) as listener:
        outcome = gpu_thyro.extract(
            study, out, device=device, ray=ray, workers=workers, listener=listener
        )
        _conclude(listener, outcome)


@app.command()
def run(
    study: Study,
    out: Out,
    device: Device = "auto",
    ray: Ray = "auto",
    trainer: Trainer = "auto",
    workers: Workers = None,
) -> None:
    """Extract, validate, lock the models, and write a report."""
    with terminal(out) as listener:
        outcome = gpu_thyro.run(
            study, out, device=device, ray=ray, trainer=trainer, workers=workers, listener=listener
        )
        _conclude(listener, outcome)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A run's model/ folder.", show_default=False)],
    sheet: Annotated[
        Path, typer.Argument(help="The new nodules' sheet, or a study file.", show_default=False)
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The output folder.", show_default="<sheet>-results"),
    ] = None,
    device: Device = "auto",
    ray: Ray = "auto",
    workers: Workers = None,
) -> None:
    """Score new nodules with locked models, and write a page for each."""
    out = out or sheet.parent / f"{sheet.stem}-results"
    with terminal(out) as listener:
        outcome = gpu_thyro.predict(
            model, sheet, out, device=device, ray=ray, workers=workers, listener=listener
        )
        _conclude(listener, outcome)


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(help="A results folder of `run` or `predict`.")],
    b: Annotated[Path, typer.Argument(help="The results folder to set against it.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save the tables in this folder.")
    ] = None,
) -> None:
    """Set two results folders side by side, on the patients that they share."""
    if is_ray_job():
        say("`compare` names samples, which must stay out of Ray's logs. Run it outside a job.")
        raise typer.Exit(REFUSED)
    with terminal():
        comparison = gpu_thyro.compare(a, b, out)
    say(str(comparison))
    if out:
        say(f"\nSaved in {out}.")


@app.command()
def submit(
    study: Study,
    out: Out,
    address: Annotated[str, typer.Option(metavar="URL", help="The cluster's Jobs API.")],
    detach: Annotated[bool, typer.Option("--detach", help="Do not wait for the job.")] = False,
    upload: Annotated[bool, typer.Option(help="Send this gpu_thyro's code along.")] = True,
    device: Device = "auto",
    trainer: Trainer = "auto",
    workers: Workers = None,
) -> None:
    """Run a study as a job on a Ray cluster, which must see the same paths."""
    with terminal() as listener:
        submitted = gpu_thyro.submit(
            study,
            out,
            address=address,
            device=device,
            trainer=trainer,
            workers=workers,
            detach=detach,
            upload=upload,
            listener=listener,
        )
    say(submitted.name)
    raise typer.Exit(submitted.status or 0)


@app.command()
def doctor() -> None:
    """Show which devices and libraries work here, and run the self-tests."""
    with terminal():
        facts = gpu_thyro.doctor()
    width = max(len(fact.subject) for fact in facts)
    verdicts = {None: "", True: "passed: ", False: "FAILED: "}
    for fact in facts:
        say(f"{fact.subject:<{width}}  {verdicts[fact.passed]}{fact.detail}")
    if any(fact.passed is False for fact in facts):
        raise typer.Exit(FAILED)


def _conclude(listener: Terminal, outcome: "Outcome") -> None:
    listener.bars.stop()
    for paragraph in outcome.summary:
        listener.result(paragraph)
    listener.result(f"Report: {outcome.report}" if outcome.report else f"Results: {outcome.out}")
    if paths := list(outcome.pages.values()):
        # A page's name is its sample's, which must stay out of Ray's logs.
        is_named = len(paths) == 1 and not is_ray_job()
        listener.result(f"Page: {paths[0]}" if is_named else f"Pages: {paths[0].parent}")
    listener.exit_for(outcome.failed, "failed (see excluded.csv)")
