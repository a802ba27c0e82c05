"""The stages of `run`, in their order."""

from contextlib import ExitStack
from functools import partial

from gpu_thyro.engine.placement import Flags
from gpu_thyro.engine.progress import Listener
from gpu_thyro.files.searches import watching_searches
from gpu_thyro.study.study_file import StudySource
from gpu_thyro.workflow.outcome import Outcome
from gpu_thyro.workflow.rerun import InputsSeen, Request
from gpu_thyro.workflow.stages.analyse import analyse_all
from gpu_thyro.workflow.stages.draw import ready_to_draw
from gpu_thyro.workflow.stages.extract import extract_all
from gpu_thyro.workflow.stages.fuse import fuse, stacks_of
from gpu_thyro.workflow.stages.judge import Judge
from gpu_thyro.workflow.stages.lock import lock
from gpu_thyro.workflow.stages.permute import with_permutations
from gpu_thyro.workflow.stages.plan import make_plan
from gpu_thyro.workflow.stages.score import score
from gpu_thyro.workflow.stages.validate import deal_folds, validate_all
from gpu_thyro.workflow.stages.write import write
from gpu_thyro.workflow.start import start
from gpu_thyro.workflow.table_hashes import plan_with_hashes


def run_stages(study: StudySource, request: Request, flags: Flags, listener: Listener) -> Outcome:
    with ExitStack() as stack:
        standby = stack.enter_context(ready_to_draw(flags))
        inputs = InputsSeen(request.started)
        inputs.add_files([request.study] if request.study else [])
        with watching_searches(inputs.add_search):
            plan, table_hashes = plan_with_hashes(lambda: make_plan(study, "run"))
        inputs.add_files([*table_hashes, *plan.source_files])
        runner, output = stack.enter_context(
            start("run", plan, request.out, flags, listener, standby)
        )
        folds = deal_folds(runner, plan)
        with runner.expecting(len(folds.folds), validate_all):
            extracts = extract_all(runner, plan, table_hashes)
        validated = validate_all(runner, plan, folds, extracts)
        judge = Judge.of(plan, folds, extracts)
        validated = analyse_all(runner, judge, validated)
        scored = [score(runner, judge, modality) for modality in validated]
        if stacks := stacks_of(plan, folds, validated):
            scored.insert(0, fuse(judge, validated, scored, stacks, plan.study.fusion))
        scored = with_permutations(runner, plan, folds, validated, scored)
        models = partial(lock, plan, folds, validated, stacks, scored)
        outcome = write(
            runner, output, plan, extracts, scored, table_hashes, folds=folds, models=models
        )
        request.leave_receipt(inputs, output, outcome)
        return outcome
