"""Statistics of many small parts of a table at once, such as each field's nuclei.

pandas' groupby gives the same, but its overhead would be paid for each file in each fold.
"""

import math

import numpy as np

from gpu_thyro.compute.ragged import starts_of


class Parts:
    """Each row's part, numbered from 0. Values are rows by columns, and NaN is left out."""

    def __init__(self, owners: np.ndarray, count: int) -> None:
        self.owners, self.sizes = owners, np.bincount(owners, minlength=count)
        self._starts, self._has_rows = starts_of(self.sizes)[:-1], self.sizes > 0
        self._firsts = self._starts[self._has_rows]
        is_in_order = (owners[:-1] <= owners[1:]).all()
        self._order = slice(None) if is_in_order else np.argsort(owners, kind="stable")

    def reduced(self, operation: np.ufunc, values: np.ndarray, empty: float = np.nan) -> np.ndarray:
        result = np.full((len(self.sizes), *values.shape[1:]), empty)
        result[self._has_rows] = operation.reduceat(values[self._order], self._firsts)
        return result

    def sums(self, values: np.ndarray) -> np.ndarray:
        return self.reduced(np.add, np.where(np.isnan(values), 0, values), empty=0.0)

    def means(self, values: np.ndarray) -> np.ndarray:
        return _ratio(self.sums(values), self._defined(values))

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """Standard deviations that divide by n - 1."""
        squares = self.sums((values - self.means(values)[self.owners]) ** 2)
        return np.sqrt(_ratio(squares, self._defined(values) - 1))

    def quantiles(self, values: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
        """Quantiles as NumPy interpolates them. The result has a first axis for the shares."""
        table = values.reshape(len(values), math.prod(values.shape[1:]))
        order = np.lexsort((table.T, np.broadcast_to(self.owners, table.T.shape))).T
        # The extra row is for the parts at the end that have none of their own.
        ordered = np.vstack([np.take_along_axis(table, order, axis=0), np.zeros(table.shape[1])])
        last = self._defined(table) - 1
        places = np.multiply.outer(shares, np.maximum(last, 0))
        low, high = (
            ordered[self._starts[:, None] + cut(places).astype(int), np.arange(table.shape[1])]
            for cut in (np.floor, np.ceil)
        )
        found = np.where(last < 0, np.nan, low + (high - low) * (places % 1))
        return found.reshape(len(shares), len(self.sizes), *values.shape[1:])

    def ranks(self, column: np.ndarray) -> np.ndarray:
        """Each row's place in its part, from 0 for the least. NaN comes last."""
        order, ranks = np.lexsort((column, self.owners)), np.empty(len(column), np.int64)
        ranks[order] = np.arange(len(column)) - self._starts[self.owners[order]]
        return ranks

    def _defined(self, values: np.ndarray) -> np.ndarray:
        return self.reduced(np.add, 1.0 - np.isnan(values), empty=0.0)


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums / np.where(counts > 0, counts, np.nan)
