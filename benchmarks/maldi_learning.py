"""PLS elimination and SVM tuning, beside caret and e1071 on the same folds and grid."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.race import has_r, race, self_timed, timed
from gpu_thyro.learn.elimination import eliminate
from gpu_thyro.learn.folds import Folds, folds_of
from gpu_thyro.learn.paper_protocol import tune_on_selected
from gpu_thyro.maldi import MaldiSettings
from gpu_thyro.maldi.classifier import candidates_of

SAMPLES, PEAKS = 24, 217


def ours(x: np.ndarray, outcomes: np.ndarray, plan: np.ndarray) -> float:
    settings, folds = MaldiSettings(), folds_of(plan)
    options = {"sizes": settings.subset_sizes, "keep": 20, "components": settings.pls_components}
    elimination = eliminate(x, outcomes, np.ones(SAMPLES), folds, **options)
    tuned = tune_on_selected(x, outcomes, folds, elimination, candidates_of(settings, 0))
    return float(np.mean(tuned.accuracy_by_candidate))


def main() -> None:
    outcomes = np.arange(SAMPLES) % 2
    x = np.random.default_rng(0).normal(np.outer(outcomes, np.arange(PEAKS) < 10))
    plan = Folds(10, repeats=2).plan(outcomes, np.arange(SAMPLES))
    print(f"{SAMPLES} x {PEAKS} simulated; 2 x 10 folds; 16 SVMs. Found: the grid's mean accuracy.")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        table = pd.DataFrame(x).add_prefix("peak").join(pd.DataFrame(plan.T).add_prefix("fold"))
        table.assign(label=outcomes).to_csv(path := Path(folder, "table.csv"), index=False)
        caret = self_timed(1, "Rscript", Path(__file__).with_name("caret_tuning.R"), path)
        contenders = {"caret and e1071, 1 core": caret} if has_r("caret") else {}
        race(
            contenders | {"gpu_thyro, 1 core": timed(1, ours, x, outcomes, plan)}, "searches", 1e-9
        )


if __name__ == "__main__":
    main()
