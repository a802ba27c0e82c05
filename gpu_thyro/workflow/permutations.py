"""The permutation test: the whole nested validation again, on labels that mean nothing."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpu_thyro.learn.folds import plan_folds, shuffle_between_patients, splits_of
from gpu_thyro.modality.protocol import Arrays, pooled_risk
from gpu_thyro.stats.roc import auc
from gpu_thyro.workflow.fitting import Learn, TrainingSet, run_learning
from gpu_thyro.workflow.job import Job


@dataclass(frozen=True)
class _ShuffledAuc:
    number: int

    def __call__(self, training: TrainingSet) -> Arrays:
        plan, patients = training.validation, training.patients
        outcomes = shuffle_between_patients(training.outcomes, patients, (plan.seed, self.number))
        shuffled = replace(training, outcomes=outcomes)
        folds = plan_folds(
            outcomes, patients, folds=plan.folds, repeats=plan.repeats, seed=plan.seed
        )
        risks_of = defaultdict(list)
        for train, held in splits_of(folds):
            model = shuffled.take(train).fit().model_
            for row in held:
                risks_of[row].append(model.assess(training.records[row]))
        risks = np.array([pooled_risk(risks_of[row]).probability for row in range(len(outcomes))])
        called = ~np.isnan(risks)
        return {"auc": np.array(auc(outcomes[called], risks[called]))}


def permutation_test(job: Job, training: TrainingSet, observed_auc: float) -> dict[str, Any]:
    plan = training.validation
    tasks = [
        Learn(
            _ShuffledAuc(number),
            training,
            training.key("permutation", plan.folds, plan.repeats, number),
            job.store,
        )
        for number in range(plan.permutations)
    ]
    results = run_learning(job, "permutations", "shuffling labels", tasks)
    null = np.array([float(result["auc"]) for result in results if result])
    null = null[~np.isnan(null)]
    is_defined = len(null) and not np.isnan(observed_auc)
    return {
        "n": len(null),
        "p_value": float((1 + (null >= observed_auc).sum()) / (1 + len(null)))
        if is_defined
        else np.nan,
        "mean_auc": float(null.mean()) if len(null) else np.nan,
        "aucs": null.tolist(),
    }
