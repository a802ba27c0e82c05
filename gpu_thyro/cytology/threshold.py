"""ImageJ's Default threshold, and whether there is anything in a field to threshold."""

import numpy as np

from gpu_thyro.compute.jit import compiled

_LEVELS = np.arange(256)
# Thresholding pure noise gives class means 1.6 standard deviations apart. The least contrast in
# grey levels guards against smooth noise, which is underestimated.
_MIN_CONTRAST_DEVIATIONS, _MIN_CONTRAST_LEVELS = 3.0, 15.0
_NOISE_ROWS = 100
# Noise is measured this many pixels apart, as demosaicing and JPEG correlate closer pixels.
_NOISE_GRAIN = 4


def histogram_of(plane: np.ndarray) -> np.ndarray:
    """Count the grey levels. They are read eight at a time, as one word."""
    levels = plane.ravel()
    in_words = len(levels) // 8 * 8
    # Each byte of a word has its own tally, so that equal neighbours need not wait for each other.
    # The rows are padded to keep them from competing for the same places in the cache.
    tallies = np.zeros((8, 256 + 16), np.uint32)
    _count_bytes(levels[:in_words].view(np.uint64), tallies)
    return tallies[:, :256].sum(axis=0, dtype=int) + np.bincount(levels[in_words:], minlength=256)


@compiled
def _count_bytes(words: np.ndarray, tallies: np.ndarray) -> None:
    for word in words:
        for byte in range(8):
            tallies[byte, (word >> np.uint64(8 * byte)) & np.uint64(255)] += 1


def default_threshold(histogram: np.ndarray) -> int:
    """Return the highest foreground level by ImageJ's Default method.

    scikit-image's isodata is similar, but can be a few grey levels away.
    """
    counts = histogram.copy()
    second_tallest, tallest = np.sort(counts)[-2:]
    if tallest > 2 * second_tallest > 0:
        counts[counts.argmax()] = int(1.5 * second_tallest)
    counts[[0, 255]] = 0
    occupied = np.flatnonzero(counts)
    if len(occupied) < 2:
        return 128
    cuts = np.arange(occupied[0], occupied[-1])
    midpoints = np.add(*_class_means(counts, cuts)) / 2
    stops = (cuts + 2 > midpoints) | (cuts + 2 >= occupied[-1])
    return int(midpoints[stops.argmax()] + 0.5)


def is_empty(green: np.ndarray, histogram: np.ndarray, inside: np.ndarray | None = None) -> bool:
    """Say whether the threshold only cuts through noise, where ImageJ would count every speck.

    `inside` marks the pixels that belong to the field, if not all do.
    """
    cut = default_threshold(histogram)
    if not 0 < histogram[: cut + 1].sum() < histogram.sum():
        return True
    dark, light = _class_means(histogram, np.array(cut))
    step = max(1, len(green) // _NOISE_ROWS)
    rows = green[::step].astype(np.int16)
    differences = np.abs(rows[:, _NOISE_GRAIN:] - rows[:, :-_NOISE_GRAIN])
    if inside is not None:
        differences = differences[inside[::step, _NOISE_GRAIN:] & inside[::step, :-_NOISE_GRAIN]]
    noise = differences.sum() / max(differences.size, 1) * np.sqrt(np.pi) / 2
    return bool(light - dark < max(_MIN_CONTRAST_LEVELS, _MIN_CONTRAST_DEVIATIONS * noise))


def _class_means(counts: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    below, weighted = np.cumsum(counts), np.cumsum(counts * _LEVELS)
    dark = weighted[cuts] / below[cuts]
    return dark, (weighted[-1] - weighted[cuts]) / (below[-1] - below[cuts])
