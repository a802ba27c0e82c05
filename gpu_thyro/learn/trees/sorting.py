"""Sorting a node's rows by one feature, with tied rows in scikit-learn's order.

That order decides how sums are rounded, and rounding decides between equally good splits.
scikit-learn uses Musser's introsort: quicksort splits the rows until only short stretches are out
of order, and a stable sort finishes them. We repeat the splits move for move wherever there are
ties, and any stable sort then gives the same order.

What is moved is a key, which holds the rank of a row's value above the row's number.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_thyro.compute.jit import compiled

ROW = np.uint32
"""The type of a row's number or rank. Numba indexes faster with one that cannot be negative."""

_LONGEST_UNSPLIT = 15
# With more ranks than this for each row, most of a counting sort would be spent on absent ones.
_MOST_RANKS_TO_COUNT = 8
# Numba makes a signed number of an unsigned one and a plain integer.
_Word = np.uint64
_ONE, _ROW_BITS, _ROW_MASK = _Word(1), _Word(32), _Word(2**32 - 1)


class SortingRoom(NamedTuple):
    """Working arrays, each with one more place than the table has rows."""

    keys: np.ndarray
    place_of_rank: np.ndarray
    distinct_before: np.ndarray
    """At each place where a value will start, how many distinct values come before it."""


@compiled
def sorting_room(rows: int) -> SortingRoom:
    return SortingRoom(np.empty(rows + 1, _Word), np.empty(rows + 1, ROW), np.empty(rows + 1, ROW))


@compiled
def sort_rows(ranks: np.ndarray, rank_count: int, rows: np.ndarray, room: SortingRoom) -> None:
    """Sort `rows` by their `ranks`, which run from 0 to below `rank_count`."""
    keys, place_of_rank, distinct_before = room
    size = len(rows)
    for place in range(size):
        keys[place] = _Word(ranks[rows[place]]) << _ROW_BITS | _Word(rows[place])
    is_counted = rank_count <= _MOST_RANKS_TO_COUNT * size
    if is_counted:
        _count_ranks(keys, size, rank_count, place_of_rank, distinct_before)
    else:
        # Any stretch is then taken to have ties.
        distinct_before[: size + 1] = 0
    if size > _LONGEST_UNSPLIT:
        _split_where_tied(keys, size, distinct_before)
    if is_counted:
        for place in range(size):
            key = keys[place]
            rows[place_of_rank[_rank(key)]] = key & _ROW_MASK
            place_of_rank[_rank(key)] += 1
    else:
        _insertion_sort(keys, size, rows)


@compiled
def _rank(key: np.uint64) -> np.uint64:
    return key >> _ROW_BITS


@compiled
def _count_ranks(
    keys: np.ndarray,
    size: int,
    rank_count: int,
    place_of_rank: np.ndarray,
    distinct_before: np.ndarray,
) -> None:
    """Find where the rows of each rank will start."""
    for rank in range(rank_count):
        place_of_rank[rank] = 0
    for place in range(size):
        place_of_rank[_rank(keys[place])] += 1
    start, distinct = _Word(0), 0
    for rank in range(rank_count):
        count = place_of_rank[rank]
        place_of_rank[rank], distinct_before[start] = start, distinct
        start += count
        distinct += count > 0
    distinct_before[size] = distinct


@compiled
def _insertion_sort(keys: np.ndarray, size: int, rows: np.ndarray) -> None:
    """Sort keys that are nearly in order, and fill in their rows."""
    for taken in range(1, size):
        key, place = keys[taken], taken
        while place > 0 and _rank(keys[place - 1]) > _rank(key):
            keys[place] = keys[place - 1]
            place -= 1
        keys[place] = key
    for place in range(size):
        rows[place] = keys[place] & _ROW_MASK


@compiled
def _split_where_tied(keys: np.ndarray, size: int, distinct_before: np.ndarray) -> None:
    """Quicksort until each stretch that is out of order is short, or has no ties."""
    waiting = [(0, size, 2 * int(math.log2(size)))]
    while waiting:
        start, end, rounds_left = waiting.pop()
        while end - start > max(_LONGEST_UNSPLIT, distinct_before[end] - distinct_before[start]):
            if not rounds_left:
                _heapsort(keys, start, end)
                break
            rounds_left -= 1
            first_equal, first_above = _partition_in_three(keys, _Word(start), _Word(end))
            if end - first_above > _LONGEST_UNSPLIT:
                waiting.append((first_above, end, rounds_left))
            end = first_equal


@compiled
def _partition_in_three(keys: np.ndarray, start: np.uint64, end: np.uint64) -> tuple[int, int]:
    """Group the keys below, at and above a pivot, and return where the last two groups start.

    This is Dijkstra's partition. A key below the pivot changes places with the first equal one, and
    a key above it with the last unseen one. The processor could not guess which it is to be, so the
    loop has no branch, and reads both keys that may come next.
    """
    key, middle, last = keys[start], keys[(start + end) >> _ONE], keys[end - _ONE]
    pivot = max(min(key, middle), min(max(key, middle), last))
    least_equal, greatest_equal = pivot & ~_ROW_MASK, pivot | _ROW_MASK
    first_equal, place, first_above = start, start, end
    for _ in range(start, end):
        is_below, is_above = _Word(key < least_equal), _Word(key > greatest_equal)
        last_unseen = first_above - _ONE
        following, from_end = keys[place + _ONE], keys[last_unseen]
        keys[place] = keys[first_equal]
        keys[_either(is_above, last_unseen, _either(is_below, first_equal, place))] = key
        key = _either(is_above, from_end, following)
        first_equal += is_below
        place += _ONE - is_above
        first_above -= is_above
    return np.int64(first_equal), np.int64(first_above)  # type: ignore[return-value]


@compiled
def _either(is_first: np.uint64, first: np.uint64, second: np.uint64) -> np.uint64:
    """`first if is_first else second`, in a form that is not compiled to a branch."""
    return second ^ ((first ^ second) & -is_first)


@compiled
def _heapsort(keys: np.ndarray, start: int, end: int) -> None:
    heap, size = keys[start:end], end - start
    unheaped = size // 2
    while size > 1:
        # First each parent joins the heap. Then its top goes to the end, again and again.
        if unheaped:
            unheaped -= 1
        else:
            size -= 1
            heap[0], heap[size] = heap[size], heap[0]
        parent = unheaped
        while 2 * parent + 1 < size:
            child = 2 * parent + 1
            if child + 1 < size and _rank(heap[child]) < _rank(heap[child + 1]):
                child += 1
            if _rank(heap[parent]) >= _rank(heap[child]):
                break
            heap[parent], heap[child] = heap[child], heap[parent]
            parent = child
