"""Writing many numbers as text, for the tables of particles and nuclei and for GeoJSON.

pandas takes longer to write a field's table than a GPU takes to measure it, and holds the GIL.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.compute.ragged import starts_of

SIGNIFICANT_DIGITS = 15
"""No number is written with more, as in R and Excel."""
ALL_DECIMALS = 22
"""With this many decimals, only the significant digits limit a number that is not tiny."""

_POWERS_OF_TEN = np.array([float(10**power) for power in range(ALL_DECIMALS + 1)])
_LONGEST_NUMBER = len("-0.") + ALL_DECIMALS
_ZERO, _POINT, _MINUS = b"0.-"


def labelled_numbers(
    labels: Sequence[str], decimals: Sequence[int], kinds: np.ndarray, numbers: np.ndarray
) -> bytes:
    """Write each of `numbers` after the label of its kind. NaN leaves only the label.

    Each kind has its own most `decimals`. With 0 a number has no point, and otherwise it has at
    least one decimal, so that a reader takes a column for the same type in every file.
    """
    encoded = [label.encode() for label in labels]
    lengths = np.array([len(label) for label in encoded])
    kinds, numbers = np.ravel(kinds), np.ravel(numbers)
    text = np.empty(lengths[kinds].sum() + _LONGEST_NUMBER * len(numbers), np.uint8)
    letters = np.frombuffer(b"".join(encoded), np.uint8)
    end = _write(letters, starts_of(lengths), np.array(decimals), kinds, numbers, text)
    return text[:end].tobytes()


def csv_rows(
    columns: Mapping[str, np.ndarray],
    decimals: int,
    words: Sequence[str],
    word_of_row: np.ndarray | int = 0,
) -> bytes:
    """The lines of a CSV file below its header. Each has its numbers, and then one of `words`."""
    count, endings = len(columns), [f",{word}\n" for word in words]
    # A last column of NaN carries the lines' endings.
    numbers = np.insert(np.array([*columns.values()], float).T, count, np.nan, axis=1)
    kinds = np.tile(np.arange(count + 1), (len(numbers), 1))
    kinds[:, -1] += word_of_row
    return labelled_numbers(
        ["", *[","] * (count - 1), *endings],
        [decimals_for(column, decimals) for column in columns.values()] + [0] * len(endings),
        kinds,
        numbers,
    )


def decimals_for(column: np.ndarray, decimals: int) -> int:
    """A column of integers is written without a point."""
    return decimals if column.dtype.kind == "f" else 0


@compiled
def _write(
    letters: np.ndarray,
    starts: np.ndarray,
    decimals: np.ndarray,
    kinds: np.ndarray,
    numbers: np.ndarray,
    text: np.ndarray,
) -> int:
    end = 0
    for place in range(len(numbers)):
        kind = kinds[place]
        for letter in range(starts[kind], starts[kind + 1]):
            text[end] = letters[letter]
            end += 1
        if np.isfinite(numbers[place]):
            end = _write_number(numbers[place], decimals[kind], text, end)
    return end


@compiled
def _write_number(number: float, most_decimals: int, text: np.ndarray, start: int) -> int:
    size, decimals = abs(number), 0
    if size != np.floor(size):
        whole_digits = int(np.floor(np.log10(size))) + 1
        decimals = max(0, min(most_decimals, SIGNIFICANT_DIGITS - whole_digits))
    digits = int(np.rint(size * _POWERS_OF_TEN[decimals]))
    while decimals > 1 and digits % 10 == 0:
        digits, decimals = digits // 10, decimals - 1
    if most_decimals and not decimals:
        digits, decimals = 10 * digits, 1
    if number < 0 and digits:
        text[start] = _MINUS
        start += 1

    count = decimals + 1
    while count < len(_POWERS_OF_TEN) and digits >= _POWERS_OF_TEN[count]:
        count += 1
    end = start + count + (decimals > 0)
    for place in range(end - 1, start - 1, -1):
        if decimals and place == end - 1 - decimals:
            text[place] = _POINT
        else:
            text[place] = _ZERO + digits % 10
            digits //= 10
    return end
