"""A field with its particles outlined in their gates' colours."""

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.cytology.drawing import LONGEST_SIDE, draw_dot, overlay_jpeg, shrunk, thumbnail_jpeg
from gpu_thyro.cytology.fields import Field
from gpu_thyro.cytology.particles.outlines import trace

# Yellow, vermilion and black differ in lightness too, so colour blindness does not merge them.
SINGLE_COLOUR, CLUSTER_COLOUR, UNGATED_COLOUR = (255, 230, 0), (230, 70, 0), (0, 0, 0)
COLOURS = {"Single nucleus": SINGLE_COLOUR, "Cluster": CLUSTER_COLOUR, "Neither": UNGATED_COLOUR}
_PATH_POINTS = 1 << 16


def overlay_jpegs(rgb: np.ndarray, field: Field, pixel_size_um: float) -> dict[str, np.ndarray]:
    step = -(-max(rgb.shape) // LONGEST_SIDE)
    picture = shrunk(rgb, step)
    mask = field.green <= field.threshold
    starts = np.column_stack([field.particles[name].astype(int) for name in ("XStart", "YStart")])
    ungated = ~(field.singles | field.clusters)
    for gate, colour, thickness in (
        (ungated, UNGATED_COLOUR, 1),
        (field.clusters, CLUSTER_COLOUR, 2),
        (field.singles, SINGLE_COLOUR, 2),
    ):
        _draw_outlines(picture, step, mask, starts[gate], np.array(colour, np.uint8), thickness)
    return {
        "overlay": overlay_jpeg(picture, step, pixel_size_um, COLOURS),
        "thumbnail": thumbnail_jpeg(picture, step, pixel_size_um),
    }


@compiled
def _draw_outlines(
    picture: np.ndarray,
    step: int,
    mask: np.ndarray,
    starts: np.ndarray,
    colour: np.ndarray,
    thickness: int,
) -> None:
    path = np.empty((_PATH_POINTS, 2), np.int32)
    for particle in range(len(starts)):
        length, _ = trace(mask, starts[particle, 0], starts[particle, 1], path)
        if length > len(path):
            path = np.empty((length, 2), np.int32)
            trace(mask, starts[particle, 0], starts[particle, 1], path)
        for point in range(length):
            x, y = path[point, 0] // step, path[point, 1] // step
            draw_dot(picture, x, y, thickness, colour)
