"""A 1,000-permutation test of the miRNA tree, beside one call of `mutual_info_classif`."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_selection import mutual_info_classif
from threadpoolctl import threadpool_limits

import gpu_thyro
from benchmarks.race import devices
from gpu_thyro.compute.device import Device, DeviceKind
from gpu_thyro.learn.dataset import Rows
from gpu_thyro.learn.folds import Folds
from gpu_thyro.mirna import MirnaSettings
from gpu_thyro.mirna.candidates import Candidates
from gpu_thyro.mirna.deltas import delta_cts
from gpu_thyro.mirna.fitting import train_trees
from gpu_thyro.mirna.reference import self_test
from gpu_thyro.stats.roc import auc

SAMPLES, TARGETS, PERMUTATIONS, NESTED_PERMUTATIONS = 78, 65, 1000, 50
SETTINGS = MirnaSettings(files="simulated")
NAMES = np.array([f"miR-{100 + number}" for number in range(TARGETS)])
OUTCOMES = np.arange(SAMPLES) % 2


def candidates_of(cts: np.ndarray) -> Candidates:
    sound = {"was_run": np.ones(cts.shape, bool), "quality": np.zeros(cts.shape, int)}
    return Candidates.of(Rows.of({"ct": cts, **sound}, {}), SETTINGS)


def shuffled_aucs(cts: np.ndarray, device: DeviceKind) -> list[float]:
    """The filter, the normalisers, the ranking and the tree, all inside each of ten fixed folds."""
    folds = Folds(10).deal(OUTCOMES, np.arange(SAMPLES))
    rng, labellings = np.random.default_rng(0), np.tile(OUTCOMES, (PERMUTATIONS, 1))
    for fold in folds:
        labellings[:, fold.held_out] = rng.permuted(labellings[:, fold.held_out], axis=1)
    scores = np.empty(labellings.shape)
    for fold in folds:
        train, held = fold.training, fold.held_out
        candidates = candidates_of(cts[train])
        selections = candidates.select(labellings[:, train], SETTINGS.features, device)
        references = (
            cts[held][:, candidates.normalisers] @ candidates.sets.T / candidates.sets.sum(1)
        )
        for labels, chosen, row in zip(labellings, selections, scores, strict=True):
            x, weights = candidates.values(chosen), np.ones(len(train))
            tree = train_trees(x, labels[train], weights, SETTINGS, seed=0)
            held_cts = cts[held][:, candidates.discriminators[chosen.discriminators]]
            row[held] = tree.score(delta_cts(references[:, chosen.sets], held_cts))
    return list(map(auc, labellings, scores))


def nested_seconds(cts: np.ndarray) -> float:
    """For each permutation of a real run, which deals new folds and calibrates in inner ones."""
    sheet = pd.DataFrame(cts, columns=NAMES).assign(label=OUTCOMES).rename_axis("sample")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sheet.to_csv(folder / "cts.csv")
        (folder / "study.toml").write_text(
            '[cohort]\nsheet = "cts.csv"\n[mirna]\nfiles = "cts.csv"\n'
            f"[validation]\nrepeats = 1\npermutations = {NESTED_PERMUTATIONS}\n"
        )
        out = gpu_thyro.run(folder / "study.toml", folder / "out", device="cpu", workers=1).out
        return (
            pd.read_json(out / "run.json", typ="series")["stages"][-1]["seconds"]
            / NESTED_PERMUTATIONS
        )


def main() -> None:
    cts = np.random.default_rng(0).normal(25, 1, (SAMPLES, TARGETS)).round(3)
    whole = candidates_of(cts)
    matrix = delta_cts(whole.references, whole.discriminator_cts[:, None]).reshape(-1, SAMPLES).T
    print(f"Simulated noise, {matrix.shape[0]} x {matrix.shape[1]:,}; one CPU core.")
    print(f"{'':<56}{'seconds':>8}{'calls':>8}{'mean AUC':>10}")
    with threadpool_limits(1):
        started = time.perf_counter()
        mutual_info_classif(matrix, OUTCOMES, random_state=0)
        one_call = time.perf_counter() - started
        print(f"{'mutual_info_classif, once':<56}{one_call:>8.1f}{1:>8.1f}")
        for device in devices():
            if self_test(Device(device, 1)) > 1e-6:
                raise SystemExit(f"The ranking on {device} is wrong.")
            started = time.perf_counter()
            mean = np.mean(shuffled_aucs(cts, device))
            taken = time.perf_counter() - started
            name = f"{PERMUTATIONS:,} permutations in 10 fixed folds, {device}"
            print(f"{name:<56}{taken:>8.1f}{taken / one_call:>8.1f}{mean:>10.2f}")
    taken = nested_seconds(cts) * PERMUTATIONS
    name = f"The same fully nested, scaled up from {NESTED_PERMUTATIONS}"
    print(f"{name:<56}{taken:>8.1f}{taken / one_call:>8.1f}")


if __name__ == "__main__":
    main()
