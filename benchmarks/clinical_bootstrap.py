"""1,000 bootstraps with backward selection, beside the pace of rms's `validate` on 300."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import gpu_thyro
from benchmarks.race import Lap, has_r, race, self_timed
from gpu_thyro.compute.device import usable_cores

ROWS, RESAMPLES, PENALTY = 1232, 1000, 3
PEERS_RESAMPLES = 300
LEVELS = (2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 5)


def write_cohort(path: Path) -> Path:
    """The shape of a published cohort: seven numbers and eleven factors, few of them telling."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(ROWS, 7))
    codes = rng.integers(LEVELS, size=(ROWS, len(LEVELS)))
    log_odds = 0.3 * numbers[:, 0] + (codes[:, :5] - 0.5) @ [1.5, 1, 1, 0.6, 0.3] + 0.7
    factors = pd.DataFrame(np.array(list("abcde"))[codes]).add_prefix("factor")
    sheet = pd.DataFrame(numbers).add_prefix("number").join(factors)
    sheet.assign(label=(rng.random(ROWS) < expit(log_odds)).astype(int)).to_csv(path, index=False)
    return path


def ours(workers: int, sheet: Path) -> Lap:
    """The bootstrap stage of a real run. It also validates the full model, and calibrates both."""
    predictors = json.dumps(list(pd.read_csv(sheet).columns[:-1]))
    study = sheet.with_suffix(".toml")
    study.write_text(
        f'[cohort]\nsheet = "{sheet.name}"\n[validation]\nfolds = 2\nrepeats = 1\n[clinical]\n'
        f"predictors = {predictors}\npenalty = {PENALTY}\nbootstraps = {RESAMPLES}\n"
    )
    with tempfile.TemporaryDirectory() as out:
        outcome = gpu_thyro.run(study, out, device="cpu", ray="off", workers=workers)
        stages = json.loads(Path(out, "run.json").read_text())["stages"]
    (seconds,) = (stage["seconds"] for stage in stages if stage["stage"] == "clinical bootstrap")
    corrected = outcome.metrics["clinical"]["bootstrap"]["selected"]["corrected"]
    return Lap(RESAMPLES / seconds, corrected["auc"])


def main() -> None:
    print(f"{RESAMPLES:,} resamples of {ROWS:,} simulated rows. Found: the corrected AUC.")
    with tempfile.TemporaryDirectory() as folder:
        sheet, script = (
            write_cohort(Path(folder, "cohort.csv")),
            Path(__file__).with_name("rms_validate.R"),
        )
        rms = self_timed(PEERS_RESAMPLES, "Rscript", script, sheet, PENALTY, PEERS_RESAMPLES)
        contenders = {"rms, 1 core": rms} if has_r("rms") else {}
        contenders["gpu_thyro, 1 core"] = partial(ours, 1, sheet)
        contenders[f"gpu_thyro, {usable_cores()} cores"] = partial(ours, usable_cores(), sheet)
        # The two draw different resamples, so they agree only within Monte Carlo error.
        race(contenders, "resamples", tolerance=0.003)


if __name__ == "__main__":
    main()
