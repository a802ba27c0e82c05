"""The logistic likelihood and its derivatives, for many fits to the same samples at once."""

import numpy as np

_LARGEST_EXPONENT = 700
# Samples are taken in blocks of about this many numbers, which stay in the processor's cache.
_BLOCK_NUMBERS, _LEAST_BLOCK_SAMPLES = 1 << 14, 128
_MOST_PRODUCTS = 1 << 23


class Likelihood:
    """A design matrix, or one for each fit, with the outcomes and a row of weights for each fit.

    The columns of a positive sample are negated. Their product with the coefficients is then the
    log-odds against each sample's own class, from which every chance follows without cancellation.
    """

    def __init__(
        self, x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, offset: np.ndarray | float
    ) -> None:
        is_positive, width = outcomes > 0.5, x.shape[-1]
        signs = np.where(is_positive, -1.0, 1.0)
        self._columns = np.multiply(x.swapaxes(-1, -2), signs, order="C")
        self._weights = np.asarray(weights, float)
        self._offset = offset * signs if np.any(offset) else None
        # An outcome between 0 and 1 has a share in the other class.
        other_shares = np.where(is_positive, 1.0 - outcomes, outcomes)
        self._other_shares = other_shares if other_shares.any() else None
        self.reach = np.broadcast_to(np.abs(self._columns).max(axis=-1), (len(weights), width))
        """The greatest absolute value in each of a fit's columns."""

        # Many fits to one design matrix can share the products of its pairs of columns.
        self._products = None
        if x.ndim == 2 and 2 * len(weights) > width and x.size * width <= _MOST_PRODUCTS:
            first, second = np.triu_indices(width)
            self._products = np.concatenate(
                [column * self._columns[place:] for place, column in enumerate(self._columns)]
            )
            self._pair_of = np.empty((width, width), int)
            self._pair_of[first, second] = self._pair_of[second, first] = np.arange(len(first))

    def stays_within(
        self, coefficients: np.ndarray, fits: np.ndarray, limits: np.ndarray
    ) -> np.ndarray:
        """Say for each of these fits whether its log-odds, less any offset, keep to its limit."""
        is_within = np.vecdot(np.abs(coefficients), self.reach[fits]) <= limits
        for place in np.flatnonzero(~is_within):
            columns = self._columns[fits[place]] if self._columns.ndim == 3 else self._columns
            is_within[place] = np.abs(coefficients[place] @ columns).max() <= limits[place]
        return is_within

    def at(self, coefficients: np.ndarray, fits: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return these fits' deviances, log-likelihood gradients and information matrices."""
        which = slice(None) if len(fits) == len(self._weights) else fits
        # Fits that start alike share the dearest part of their first step.
        if self._columns.ndim == 2 and (coefficients == coefficients[0]).all():
            coefficients = coefficients[:1]
        step = max(_BLOCK_NUMBERS // len(fits), _LEAST_BLOCK_SAMPLES)
        losses, gradients, information = self._sums(coefficients, which, slice(step))
        for first in range(step, self._weights.shape[1], step):
            more = self._sums(coefficients, which, slice(first, first + step))
            for total, part in zip((losses, gradients, information), more, strict=True):
                total += part
        if self._products is not None:
            information = information.take(self._pair_of, axis=1)
        return 2 * losses, -gradients, information

    def _sums(
        self, coefficients: np.ndarray, fits: np.ndarray | slice, samples: slice
    ) -> tuple[np.ndarray, ...]:
        """Return a block's log loss, and that loss's first and second derivatives."""
        weights, is_shared = self._weights[fits, samples], self._columns.ndim == 2
        columns = self._columns[:, samples] if is_shared else self._columns[fits, :, samples]
        against = (
            coefficients @ columns if is_shared else np.einsum("bk,bkn->bn", coefficients, columns)
        )
        if self._offset is not None:
            against += self._offset[samples]
        odds = np.exp(np.minimum(against, _LARGEST_EXPONENT, out=against))
        totals = odds + 1
        losses, errors = np.log(totals), np.divide(odds, totals, out=odds) * weights
        variances = errors / totals
        if self._other_shares is not None:
            losses -= self._other_shares[samples] * against
            errors -= self._other_shares[samples] * weights
        gradients = errors @ columns.T if is_shared else np.vecdot(columns, errors[:, None])
        if self._products is None:
            information = (columns * variances[:, None]) @ columns.swapaxes(-1, -2)
        else:
            information = variances @ self._products[:, samples].T
        return np.vecdot(weights, losses), gradients, information
