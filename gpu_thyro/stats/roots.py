"""Solving an equation in one unknown. SciPy's solvers take a quarter of a second to import."""

from collections.abc import Callable

_HALVINGS = 60


def root_between(function: Callable[[float], float], low: float, high: float) -> float:
    """Return where a function crosses zero, by bisection. Its signs at the two ends must differ."""
    is_rising = function(low) < function(high)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if (function(middle) < 0) == is_rising:
            low = middle
        else:
            high = middle
    return (low + high) / 2
