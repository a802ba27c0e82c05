"""The end of the docstring of every `RiskClassifier`, whose last four parameters are the same."""

import inspect
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

_COMMON = """\
threshold : float, optional
    `predict` calls a risk at or above this positive. By default it is the prevalence.
positive : label, optional
    The class that is the disease. By default it is the one named like a cancer, or else the
    last in order, such as 1 or True.
inner_folds : int, default 5
    How many folds of patients give `inner_risks_`. Any calibration or choice of model is made
    on those folds too.
random_state : int, default 0
    Seeds the inner folds, and any forest.

Attributes
----------
classes_ : numpy.ndarray
    The two diagnoses, in the order of the columns of `predict_proba`.
positive_ : label
    The one of them that counts as disease.
prevalence_, threshold_ : float
    The prevalence at which the risks hold, and the least risk that is called positive.
inner_risks_ : numpy.ndarray
    Each training nodule's risk from the inner fold that held it out; NaN for a no-call.
model_ : object
    The plain arrays that a study would lock.
"""


def with_common_docs(classifier: _Class) -> _Class:
    """Complete a docstring that ends with the classifier's own parameters."""
    classifier.__doc__ = f"{inspect.getdoc(classifier)}\n{_COMMON}"
    return classifier
