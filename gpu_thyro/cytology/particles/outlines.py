"""A particle's outer outline and its convex hull, both along the pixels' edges."""

import numpy as np

from gpu_thyro.compute.jit import compiled


@compiled
def has_label(mask: np.ndarray, label: int, x: int, y: int) -> bool:
    return 0 <= y < mask.shape[0] and 0 <= x < mask.shape[1] and mask[y, x] == label


@compiled
def trace(mask: np.ndarray, x: int, y: int, path: np.ndarray) -> tuple[int, int]:
    """Walk clockwise from the end of the run that starts at a particle's first pixel.

    Returns the outline's length, and its corners as ImageJ counts them: a staircase of single
    steps has one per step, not two. As many of its points as fit are written to `path`.
    `mask` may be a label image, in which the particle is what has its first pixel's label.
    """
    label = mask[y, x]
    while has_label(mask, label, x, y):
        x += 1
    y += 1
    start, step_x, step_y = (x, y), 0, 1
    length, corners, straight, was_corner = 0, 0, 0, False
    while True:
        if length < len(path):
            path[length, 0], path[length, 1] = x, y
        # Look at the two pixels ahead. Turning towards the outer one joins diagonal neighbours.
        outer = has_label(
            mask, label, x + (step_x + step_y - 1) // 2, y + (step_y - step_x - 1) // 2
        )
        inner = has_label(
            mask, label, x + (step_x - step_y - 1) // 2, y + (step_y + step_x - 1) // 2
        )
        if outer or not inner:
            step_x, step_y = (step_y, -step_x) if outer else (-step_y, step_x)
            was_corner = straight > 1 or not was_corner
            corners, straight = corners + was_corner, 0
        x, y, length, straight = x + step_x, y + step_y, length + 1, straight + 1
        if (x, y) == start and step_y == 1:
            return length, corners


@compiled
def hull_measures(
    lefts: np.ndarray, rights: np.ndarray, hull: np.ndarray
) -> tuple[float, float, float]:
    """Return the convex hull's area, diameter and least width. `hull` is scratch space."""
    rows, count = len(lefts), 0
    # Points are visited down the right side and up the left, so one stack finds the hull.
    for place in range(2 * rows + 2):
        is_right = place <= rows
        y = place if is_right else 2 * rows + 1 - place
        above, below = max(y - 1, 0), min(y, rows - 1)
        x = max(rights[above], rights[below]) if is_right else min(lefts[above], lefts[below])
        while count >= 2 and _cross(hull, count - 2, count - 1, x, y) <= 0:
            count -= 1
        hull[count, 0], hull[count, 1] = x, y
        count += 1

    twice_area, longest, narrowest = 0, 0, np.inf
    for first in range(count):
        second = (first + 1) % count
        twice_area += _cross(hull, 0, first, hull[second, 0], hull[second, 1])
        farthest = 0
        for other in range(count):
            farthest = max(farthest, _cross(hull, first, second, hull[other, 0], hull[other, 1]))
            longest = max(longest, _squared_distance(hull, first, other))
        narrowest = min(narrowest, farthest / np.sqrt(_squared_distance(hull, first, second)))
    return twice_area / 2, np.sqrt(longest), narrowest


@compiled
def _cross(hull: np.ndarray, origin: int, towards: int, x: int, y: int) -> int:
    across, down = hull[towards, 0] - hull[origin, 0], hull[towards, 1] - hull[origin, 1]
    return across * (y - hull[origin, 1]) - down * (x - hull[origin, 0])


@compiled
def _squared_distance(hull: np.ndarray, first: int, second: int) -> int:
    across, down = hull[first, 0] - hull[second, 0], hull[first, 1] - hull[second, 1]
    return across * across + down * down
