"""`predict`: score a new cohort with locked models."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path

import pandas as pd

from gpu_thyro.engine.placement import Flags
from gpu_thyro.engine.progress import Listener
from gpu_thyro.fusion import FUSION
from gpu_thyro.learn.fold_plan import LOCKED, FoldPlan
from gpu_thyro.learn.model_folder import load_models
from gpu_thyro.study.study_file import StudySource
from gpu_thyro.workflow.fold_scores import Fitted
from gpu_thyro.workflow.modalities import MODALITIES
from gpu_thyro.workflow.outcome import Outcome
from gpu_thyro.workflow.stages.draw import ready_to_draw
from gpu_thyro.workflow.stages.extract import extract_all
from gpu_thyro.workflow.stages.fuse import fuse
from gpu_thyro.workflow.stages.judge import Judge
from gpu_thyro.workflow.stages.known_patients import with_known_patients
from gpu_thyro.workflow.stages.lock import unlock, verdict, warn_of_chance, with_drift
from gpu_thyro.workflow.stages.pages import nodule_pages
from gpu_thyro.workflow.stages.plan import make_plan
from gpu_thyro.workflow.stages.score import score
from gpu_thyro.workflow.stages.validate import apply_locked
from gpu_thyro.workflow.stages.write import write
from gpu_thyro.workflow.start import start
from gpu_thyro.workflow.table_hashes import plan_with_hashes


def predict(
    model: str | PathLike[str],
    study: StudySource | pd.DataFrame,
    out: str | PathLike[str],
    *,
    device: str = "auto",
    ray: str = "auto",
    workers: int | None = None,
    listener: Listener | None = None,
) -> Outcome:
    """Score each nodule on its own, and write its page. Where there are labels, report accuracy.

    Parameters
    ----------
    model
        The `model` folder of a run. Its training patients are recognised only while the run's
        `training_record.json` lies beside it.
    study
        A sheet or a DataFrame, with its columns named as in training. Or a study, as a file or a
        dict, to say where the data are. Every other setting comes from the model.
    out
        The output folder. A second call with the same folder recomputes only what changed.
    device
        `"auto"`, `"cpu"` or `"cuda"`.
    ray
        `"auto"`, `"off"`, `"local"`, or a cluster's `"HOST:PORT"`.
    workers
        How many cores or Ray actors to use. By default it is all of them.
    listener
        What to tell of progress and warnings. By default nothing is printed.

    Raises
    ------
    InputError
        If the study is refused. It lists every problem.
    """
    flags, folder = Flags(device, ray, workers), Path(model)
    with ExitStack() as stack:
        standby = stack.enter_context(ready_to_draw(flags))
        locked = load_models(folder, [*MODALITIES, FUSION])
        models, bands = unlock(folder, locked)
        plan, table_hashes = plan_with_hashes(lambda: make_plan(study, "predict", locked, models))
        runner, output = stack.enter_context(
            start("predict", plan, Path(out), flags, listener, standby)
        )
        extracts = extract_all(runner, plan, table_hashes)
        folds, validated = FoldPlan.all_new(plan.samples), []
        for extracted in extracts:
            name = extracted.part.modality.name
            fitted = Fitted(models[name], locked.models[name].threshold)
            validated.append(with_drift(runner, locked, apply_locked(extracted, folds, fitted)))
        plan = with_known_patients(runner, plan, locked, validated)
        judge = Judge.of(plan, folds, extracts)
        scored = [score(runner, judge, modality) for modality in validated]
        if fusion := models.get(FUSION) if plan.study.fusion.enabled else None:
            stacks = {LOCKED: Fitted(fusion, locked.models[FUSION].threshold)}
            scored.insert(0, fuse(judge, validated, scored, stacks, bands, verdict(locked, FUSION)))
        warn_of_chance(runner, scored)
        pages = nodule_pages(plan, locked, scored, fusion)
        return write(
            runner,
            output,
            plan,
            extracts,
            scored,
            table_hashes,
            pages=pages,
            trained_in=folder.absolute().parent,
        )
