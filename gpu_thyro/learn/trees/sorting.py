"""Sorting a node's rows by one feature.

The order of tied rows decides how sums are rounded, and rounding decides between equally good
splits. So this is the same variant of Musser's introsort as scikit-learn's, and no other will do.
"""

import math

import numpy as np

from gpu_thyro.compute.jit import compiled

_MOST_FOR_INSERTION = 15


@compiled
def sort_together(values: np.ndarray, rows: np.ndarray) -> None:
    """Sort `values`, and move `rows` with them."""
    if len(rows) > _MOST_FOR_INSERTION:
        _sort_roughly(values, rows)
    for taken in range(1, len(rows)):
        value, row, place = values[taken], rows[taken], taken
        while place > 0 and values[place - 1] > value:
            values[place], rows[place] = values[place - 1], rows[place - 1]
            place -= 1
        values[place], rows[place] = value, row


@compiled
def swap(values: np.ndarray, rows: np.ndarray, one: int, other: int) -> None:
    values[one], values[other] = values[other], values[one]
    rows[one], rows[other] = rows[other], rows[one]


@compiled
def _sort_roughly(values: np.ndarray, rows: np.ndarray) -> None:
    """Quicksort until only short stretches are out of order."""
    unsorted = [(0, len(rows), 2 * int(math.log2(len(rows))))]
    while unsorted:
        start, end, rounds_left = unsorted.pop()
        while end - start > _MOST_FOR_INSERTION and rounds_left:
            rounds_left -= 1
            first_equal, first_above = _partition_in_three(values, rows, start, end)
            unsorted.append((first_above, end, rounds_left))
            end = first_equal
        if end - start > _MOST_FOR_INSERTION:
            _heapsort(values, rows, start, end)


@compiled
def _partition_in_three(
    values: np.ndarray, rows: np.ndarray, start: int, end: int
) -> tuple[int, int]:
    """Group the values below, at and above a pivot, and return where the last two groups start."""
    first, middle, last = values[start], values[(start + end) // 2], values[end - 1]
    pivot = max(min(first, middle), min(max(first, middle), last))
    first_equal, place, first_above = start, start, end
    while place < first_above:
        if values[place] > pivot:
            first_above -= 1
            swap(values, rows, place, first_above)
            continue
        if values[place] < pivot:
            swap(values, rows, place, first_equal)
            first_equal += 1
        place += 1
    return first_equal, first_above


@compiled
def _heapsort(values: np.ndarray, rows: np.ndarray, start: int, end: int) -> None:
    size = end - start
    unheaped = size // 2
    while size > 1:
        # First each parent joins the heap. Then its top goes to the end, again and again.
        if unheaped:
            unheaped -= 1
        else:
            size -= 1
            swap(values, rows, start, start + size)
        parent = unheaped
        while 2 * parent + 1 < size:
            child = 2 * parent + 1
            if child + 1 < size and values[start + child] < values[start + child + 1]:
                child += 1
            if values[start + parent] >= values[start + child]:
                break
            swap(values, rows, start + parent, start + child)
            parent = child
