"""The measures that the miRNA paper's Table 2 derives from four counts."""

import math
from typing import Any, NamedTuple

from gpu_thyro.stats.bayes import post_test
from gpu_thyro.stats.intervals import Estimate, Z, clopper_pearson, ratio_of_proportions, undefined


class Counts(NamedTuple):
    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float

    @property
    def diseased(self) -> float:
        return self.true_positives + self.false_negatives

    @property
    def healthy(self) -> float:
        return self.false_positives + self.true_negatives

    @property
    def flipped(self) -> "Counts":
        """The table with its two classes swapped, so that its PPV is the original's NPV."""
        return Counts(*self[::-1])


def table_statistics(counts: Counts, prevalence: float | None = None) -> dict[str, Any]:
    """Return the measures of diagnostic accuracy of a 2 x 2 table, each with its 95% CI.

    Predictive values hold at `prevalence`, which by default is the one observed in the table.
    """
    diseased, healthy, total = counts.diseased, counts.healthy, sum(counts)
    observed = clopper_pearson(diseased, total)
    assumed = observed["estimate"] if prevalence is None else prevalence
    sensitivity = clopper_pearson(counts.true_positives, diseased)
    specificity = clopper_pearson(counts.true_negatives, healthy)
    balanced = (sensitivity["estimate"] + specificity["estimate"]) / 2
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": predictive_value(counts, assumed),
        "npv": predictive_value(counts.flipped, 1 - assumed),
        "lr_positive": _positive_ratio(counts),
        "lr_negative": ratio_of_proportions(
            counts.false_negatives, diseased, counts.true_negatives, healthy
        ),
        "accuracy": clopper_pearson(counts.true_positives + counts.true_negatives, total),
        # The paper calls balanced accuracy AUC. This interval reproduces its figures.
        "auc_of_calls": clopper_pearson(balanced * total, total),
        "prevalence": observed,
        "prevalence_used": assumed,
        **counts._asdict(),
    }


def predictive_value(counts: Counts, prevalence: float) -> Estimate:
    """Return the PPV with Mercaldo's logit 95% CI, which is derived from the likelihood ratio's.

    Where a zero cell leaves that undefined, Mercaldo's adjusted interval is used, widened to
    include the estimate.
    """
    if not counts.diseased or not counts.healthy:
        # With one class there is no ratio, and only the table's own prevalence can be meant.
        flagged = counts.true_positives + counts.false_positives
        is_observed = prevalence in (0, 1)
        return clopper_pearson(counts.true_positives, flagged) if is_observed else undefined()
    value = _through_bayes(_positive_ratio(counts), prevalence)
    if math.isnan(value["lower"]) and not math.isnan(value["estimate"]):
        adjusted = adjusted_predictive_value(counts, prevalence)
        value["lower"] = min(adjusted["lower"], value["estimate"])
        value["upper"] = max(adjusted["upper"], value["estimate"])
    return value


def adjusted_predictive_value(counts: Counts, prevalence: float) -> Estimate:
    padded = Counts(*(count + Z**2 / 2 for count in counts))
    return _through_bayes(_positive_ratio(padded), prevalence)


def _positive_ratio(counts: Counts) -> Estimate:
    return ratio_of_proportions(
        counts.true_positives, counts.diseased, counts.false_positives, counts.healthy
    )


def _through_bayes(ratio: Estimate, prevalence: float) -> Estimate:
    return Estimate(
        estimate=float(post_test(prevalence, ratio["estimate"])),
        lower=float(post_test(prevalence, ratio["lower"])),
        upper=float(post_test(prevalence, ratio["upper"])),
    )
