"""From a label image's tallies to each nucleus's measurements, centroid and outline."""

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.cytology.nuclei.table import COLOURS, COLOURS_AROUND, COLUMNS, Columns, Nuclei
from gpu_thyro.cytology.nuclei.tallies import (
    AROUND,
    CORE,
    FINE,
    GRADIENTS,
    INSIDE,
    LABEL,
    LabelTallies,
)
from gpu_thyro.cytology.particles.measurements import MEASUREMENTS, measure

_LEVELS = ("Mean", "StdDev", "Mode", "Min", "Max", "Median", "IntDen", "RawIntDen")
# A second piece of a label is a fragment if it lies within this many lengths of the largest piece.
_FRAGMENT_REACH = 1.5


def measure_nuclei(tallies: LabelTallies, glass: np.ndarray, inside: np.ndarray) -> Nuclei:
    """Return the nuclei in raster order.

    `glass` is the colour of the bare slide, against which levels are measured so that the exposure
    does not count. `inside` says which of the label image's pixels show the specimen.
    """
    particles, order = tallies.particles, tallies.particles.raster_order
    measured, stain = measure(particles), tallies.stain[order]
    columns = {name: measured[name] for name in MEASUREMENTS}
    columns |= {name: columns[name] * (255 / glass[1]) for name in _LEVELS}
    boxes = particles.boxes[order]
    x, y = boxes[:, 1::-1].T + particles.moments[order, :2].T / columns["Area"] + 0.5
    columns |= {"Field": np.zeros(len(x)), "X": x, "Y": y, "IsCut": _is_cut(boxes, inside) * 1.0}
    columns |= _colours_and_chromatin(stain.astype(float), glass)

    # The outlines are in the order of the tallies, and the columns in raster order.
    outlines = _polygons(tallies.paths, starts_of(particles.lengths))
    table = np.array([columns[name] for name in COLUMNS], float)
    tallied = Nuclei(table.take(np.argsort(order), axis=1), *outlines)
    return tallied.take(order[~_is_fragment(stain[:, LABEL], columns)])


def _is_cut(boxes: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Whether each box reaches the image's border, or the rim of an eyepiece."""
    rows, columns = boxes[:, ::2] - (0, 1), boxes[:, 1::2] - (0, 1)
    is_whole = inside[rows[:, :, None], columns[:, None, :]].all(axis=(1, 2))
    return ~is_whole | (boxes == (0, 0, *inside.shape)).any(axis=1)


def _colours_and_chromatin(stain: np.ndarray, glass: np.ndarray) -> Columns:
    def density(levels: np.ndarray, white: np.ndarray) -> np.ndarray:
        return -np.log10(np.maximum(levels, 1) / white)

    inside, around = stain[:, INSIDE : INSIDE + 4], stain[:, AROUND : AROUND + 4]
    core_pixels, core_sum, core_squares = stain[:, CORE : CORE + 3].T
    across, down, shared = stain[:, GRADIENTS : GRADIENTS + 3].T
    # A speck has no core, and a nucleus deep in a sheet may have nothing around it.
    with np.errstate(divide="ignore", invalid="ignore"):
        colours = [density(sums[:, 1:] / sums[:, :1], glass).T for sums in (inside, around)]
        core = core_sum / core_pixels
        rim = (inside[:, 2] - core_sum) / (inside[:, 0] - core_pixels)
        variance = np.maximum(core_squares / core_pixels - core * core, 0)
        return dict(zip(COLOURS + COLOURS_AROUND, np.concatenate(colours), strict=True)) | {
            "Density": density(core, glass[1]),
            "Margination": density(rim, glass[1]) - density(core, glass[1]),
            "Clumping": np.sqrt(variance) / np.maximum(core, 1),
            "Granularity": np.sqrt(stain[:, FINE] / (2 * core_pixels)) / np.maximum(core, 1),
            "Coherence": np.hypot(across - down, 2 * shared) / (across + down),
        }


def _is_fragment(labels: np.ndarray, columns: Columns) -> np.ndarray:
    """A far piece is another nucleus, whose label was used again by a tile or by 8-bit numbers."""
    by_size = np.argsort(-columns["Area"], kind="stable")
    _, firsts, owners = np.unique(labels[by_size], return_index=True, return_inverse=True)
    largest = np.empty(len(labels), np.int64)
    largest[by_size] = by_size[firsts][owners]
    x, y = columns["X"], columns["Y"]
    is_near = np.hypot(x - x[largest], y - y[largest]) < _FRAGMENT_REACH * columns["Feret"][largest]
    return is_near & (largest != np.arange(len(labels)))


@compiled
def _polygons(paths: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the middles of the pixels' edges, and return the corners and their counts.

    Such a polygon holds exactly the centres of the nucleus's pixels. Unlike one along the edges it
    never touches itself where two pixels meet at a corner, which QuPath's geometry would refuse.
    """
    vertices, counts = np.empty((len(paths), 2), np.float32), np.empty(len(starts) - 1, np.int64)
    total = 0
    for outline in range(len(counts)):
        path, earlier = paths[starts[outline] : starts[outline + 1]], total
        for step in range(len(path)):
            is_straight = True
            for axis in range(2):
                before, first = path[step - 3, axis], path[step - 2, axis]
                second, after = path[step - 1, axis], path[step, axis]
                vertices[total, axis] = (first + second) / 2
                is_straight &= second - before == after - first
            total += not is_straight
        counts[outline] = total - earlier
    return vertices[:total], counts
