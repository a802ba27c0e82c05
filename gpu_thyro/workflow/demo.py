"""`demo`: simulate a cohort with every modality, and run it."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from gpu_thyro.compute.device import usable_cores
from gpu_thyro.engine.local.forks import can_fork
from gpu_thyro.engine.local.workers import LocalWorkers
from gpu_thyro.engine.output import open_output
from gpu_thyro.engine.progress import Listener
from gpu_thyro.engine.ray.job_context import refuse_vanishing
from gpu_thyro.engine.workers import Failure, Work
from gpu_thyro.errors import RunError
from gpu_thyro.files import make_closed_folder, preparing_output, write_csv
from gpu_thyro.modality.contract import Simulated
from gpu_thyro.study.custom_names import CUSTOM
from gpu_thyro.study.reference import as_toml
from gpu_thyro.workflow.extract import extract
from gpu_thyro.workflow.modalities import MODALITIES
from gpu_thyro.workflow.outcome import Outcome
from gpu_thyro.workflow.run import run

_TRAINING, _VALIDATION, _NOT_DONE = 120, 40, 0.12
_MIMIC_EVERY = 16
_SLOW_TO_COMPILE = ("cytology", "maldi")
_STUDY = "simulated.toml"
MUTATION = "BRAF"
"""The name of the demo's own test."""


def demo(
    out: str | PathLike[str] = "demo",
    *,
    device: str = "auto",
    ray: str = "auto",
    trainer: str = "auto",
    workers: int | None = None,
    listener: Listener | None = None,
) -> Outcome:
    """Write a simulated cohort to `out/simulated`, unless it is there, and run it into `out`.

    Parameters
    ----------
    out
        The output folder.
    device, ray, trainer, workers, listener
        They mean what they do for `run`.
    """
    listener = listener or Listener()
    refuse_vanishing(Path(out))
    folder = Path(out).absolute() / "simulated"
    with preparing_output(folder.parent):
        make_closed_folder(folder)
    with open_output(folder, "demo") as output:
        if not output.is_whole():
            listener.stage("Simulating a cohort", 1)
            cores, on_tick = max(workers or usable_cores(), 1), partial(listener.progress, 0)
            simulate_study(output.draft, _TRAINING, _VALIDATION, _NOT_DONE, 0, cores, on_tick)
            output.publish(listener.note)
            listener.progress(1)
    return run(
        folder / _STUDY,
        out,
        device=device,
        ray=ray,
        trainer=trainer,
        workers=workers,
        listener=listener,
    )


def simulate_study(
    folder: Path,
    training: int,
    validation: int,
    not_done: float = 0,
    seed: int = 0,
    cores: int = 1,
    on_tick: Callable[[], None] = lambda: None,
) -> Path:
    """Two nodules in five are malignant, and a share lacks each test. Returns the study.

    The tests are simulated side by side, and `on_tick` is called now and then meanwhile.
    """
    count = training + validation
    samples = [f"simulated-{number + 1:03}" for number in range(count)]
    outcomes = np.arange(count) % 5 % 2
    sheet = {
        "sample": samples,
        "patient": samples,
        "label": [("benign", "malignant")[outcome] for outcome in outcomes],
        "split": ["train"] * training + ["validation"] * validation,
    }
    # Some cancers look benign to every test, and the reverse, so no test can come near perfect.
    is_mimic = np.arange(count) % _MIMIC_EVERY == _MIMIC_EVERY - 1
    looks = outcomes ^ is_mimic
    lines = [
        "# A simulated cohort: no patient's data is in it.",
        "[cohort]",
        'sheet = "cohort.csv"',
        'title = "Every test on a simulated cohort"',
        "",
        "[validation]",
        "folds = 5",
    ]
    names = [*MODALITIES, MUTATION]
    # Separate seeds keep the modalities' noise independent.
    rngs = (np.random.default_rng((seed, number)) for number in range(len(names)))
    rows_done = [np.flatnonzero(rng.random(count) >= not_done) for rng in rngs]

    def simulate(number: int, *_: object) -> Simulated:
        done, modality = rows_done[number], MODALITIES[names[number]]
        tested = [samples[row] for row in done]
        return modality.simulate(folder, tested, looks[done], seed * 100 + number)

    works = [Work(partial(simulate, number), is_portable=False) for number in range(len(names))]
    if cores > 1 and can_fork():
        works += [Work(partial(_compile_loops, name, folder)) for name in _SLOW_TO_COMPILE]
        works.append(Work(_compile_trees))
    with closing(LocalWorkers(cores)) as local:
        simulated = dict(local.map(works, lambda number, share: on_tick()))
    for number, (name, done) in enumerate(zip(names, rows_done, strict=True)):
        if isinstance(simulated[number], Failure):
            raise RunError(f"The cohort could not be simulated. {simulated[number].reason}")
        columns, table = simulated[number]
        sheet |= {column: pd.Series(cells, done) for column, cells in columns.items()}
        lines += [
            "",
            f"[{name}]" if name in MODALITIES else f"[{CUSTOM}.{name}]",
            *(f"{key} = {as_toml(value)}" for key, value in table.items()),
        ]
    write_csv(folder / "cohort.csv", pd.DataFrame(sheet, range(count)))
    (folder / _STUDY).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / _STUDY


def _compile_loops(name: str, parent: Path, *_: object) -> None:
    """Extract one sample on a spare core. In a new installation, that compiles a test's loops.

    Otherwise every worker of the run would begin by compiling them all.
    """
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=parent) as scratch:
        sheet = Path(scratch, "cohort.csv")
        columns, table = MODALITIES[name].simulate(sheet.parent, ["one"], np.zeros(1, int), 0)
        write_csv(sheet, pd.DataFrame({"sample": ["one"], **columns}))
        study = {"cohort": {"sheet": str(sheet)}, name: table}
        extract(study, sheet.with_name("out"), device="cpu", ray="off", workers=1)


def _compile_trees(*_: object) -> None:
    """Otherwise the run's first tree would keep every other core waiting."""
    from gpu_thyro.learn.trees import entropy_tree

    entropy_tree(np.eye(2), np.arange(2), np.ones(2), depth=1, least_leaf_rows=1)
