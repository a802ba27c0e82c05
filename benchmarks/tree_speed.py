"""Our tree ensembles beside scikit-learn's, on one core and simulated tables of 86 features."""

import time

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)

from gpu_thyro.learn.trainers import ENSEMBLES

PEERS = {
    "extra_trees": ExtraTreesClassifier,
    "forest": RandomForestClassifier,
    "boosting": GradientBoostingClassifier,
}
TREES, FEATURES, FIELDS_PER_CASE, ROUNDS = 100, 86, 20, 3


def least_seconds(work, *arguments) -> float:
    """The least CPU time of a few rounds, which leaves out any compiling."""
    times = []
    for _ in range(ROUNDS):
        started = time.process_time()
        work(*arguments)
        times.append(time.process_time() - started)
    return min(times)


def by_case(x: np.ndarray) -> np.ndarray:
    """As with two magnifications, half of each case's rows have the case's mean of a feature."""
    cases = x.reshape(-1, FIELDS_PER_CASE, FEATURES)
    is_own = np.arange(FIELDS_PER_CASE)[:, None] % 2 == np.arange(FEATURES) % 2
    return np.where(is_own, cases, cases.mean(axis=1, keepdims=True)).reshape(x.shape)


def main() -> None:
    rng = np.random.default_rng(0)
    print(f"{'Rows':>6}{'Values':>10}{'Ensemble':>13}{'scikit-learn ms':>17}{'ms':>8}{'ratio':>8}")
    for rows in (20, 400):
        outcomes, weights = np.arange(rows) * 2 // rows, rng.uniform(0.5, 2, rows)
        distinct = rng.normal(0.3 * outcomes[:, None], size=(rows, FEATURES))
        # A feature with tied values cannot be sorted once for all of boosting's trees.
        tables = {"distinct": distinct, "rounded": distinct.round(1), "by case": by_case(distinct)}
        for kind, x in tables.items():
            for name, peer in PEERS.items():
                ours = least_seconds(ENSEMBLES[name](TREES).train, x, outcomes, weights, "sklearn")
                theirs = least_seconds(
                    peer(n_estimators=TREES, random_state=0).fit, x, outcomes, weights
                )
                times = f"{1000 * theirs:>17.0f}{1000 * ours:>8.1f}{theirs / ours:>7.1f}x"
                print(f"{rows:>6}{kind:>10}{name:>13}{times}", flush=True)


if __name__ == "__main__":
    main()
