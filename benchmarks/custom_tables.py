"""A custom test's `run` on simulated tables: CPU time as they grow, and what it finds in them."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gpu_thyro
from benchmarks.table_cohorts import SHIFT, write_wide_study
from gpu_thyro.custom.modality import Custom
from gpu_thyro.custom.settings import CustomSettings
from gpu_thyro.learn.cross_fit import cross_fit
from gpu_thyro.learn.dataset import Dataset
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.stats.roc import Ranking, auc_interval
from gpu_thyro.workflow.stages.plan import make_plan


def measure(patients: int, columns: int, shift: float = SHIFT) -> tuple[float, float]:
    """The CPU seconds of a whole run with default settings, and its cross-validated AUC."""
    with tempfile.TemporaryDirectory() as folder:
        study, started = (
            write_wide_study(Path(folder), patients, columns, shift),
            time.process_time(),
        )
        outcome = gpu_thyro.run(study, Path(folder, "out"), device="cpu", ray="off", workers=1)
        return time.process_time() - started, outcome.metrics["wide"]["cv"]["auc"]["estimate"]


def aucs_of_noise(tables: int) -> pd.DataFrame:
    """The AUC and its interval from 5 folds, for tables of 100 patients by 1,000 columns."""
    aucs, test, settings = [], Custom("wide"), CustomSettings(trees=10)
    for seed in range(tables):
        with tempfile.TemporaryDirectory() as folder:
            plan = make_plan(write_wide_study(Path(folder), 100, 1000, 0.0, seed), "extract")
        data = Dataset(
            plan.samples.assign(outcome=np.arange(100) % 5 % 2), plan.parts[0].inputs.rows
        )

        def score(fold, data=data):
            model = test.fit(settings, data.take(fold.training), Folds(), Backend()).model
            return test.predict(model, data.take(fold.held_out).blinded())[["probability"]]

        scores = cross_fit(Folds().deal(data.outcomes, data.patients), score).dropna()
        rows = scores.join(data.samples[["outcome", "patient"]].reset_index(), on="row")
        aucs.append(auc_interval(*Ranking.of(rows)))
    return pd.DataFrame(aucs)


def main() -> None:
    noise = aucs_of_noise(20)
    print(
        f"Noise, {len(noise)} tables: mean AUC {noise['estimate'].mean():.2f}, SD "
        f"{noise['estimate'].std():.2f}; {(noise['lower'] > 0.5).sum()} intervals lie above 0.5."
    )
    print(f"{'Patients':>9}{'Columns':>9}{'Shift':>7}{'CPU s':>8}{'Ratio':>7}{'AUC':>6}")
    # The first run also pays for imports, so the second is the one to compare with.
    cases = [(100, 1000, 0.0), (100, 1000, SHIFT), (100, 10_000, SHIFT), (1000, 1000, SHIFT)]
    seconds = []
    for patients, columns, shift in cases:
        taken, auc = measure(patients, columns, shift)
        seconds.append(taken)
        ratio = f"{taken / seconds[1]:.1f}" if seconds[1:] else ""
        print(
            f"{patients:>9,}{columns:>9,}{shift:>7}{taken:>8.1f}{ratio:>7}{auc:>6.2f}", flush=True
        )


if __name__ == "__main__":
    main()
