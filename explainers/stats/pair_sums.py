"""Ratios of sums over pairs of rows, with the error that comes from sampling those rows."""

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Ints
from explainers.data.sample import Clusters
from explainers.stats.neighbors import Pairs
from explainers.stats.uncertainty import N_CLUSTERS, Estimate, scaled_to, summing


class PairSums:
    """Running sums of several numerators and one denominator, in each of ``n_slots`` slots.

    The standard error is clustered by row. A row affects a sum through the pairs that it starts,
    and through those in which it is the partner. As a partner it only replaces another neighbor,
    so what counts is how that pair differs from the starting row's other pairs.
    The pairs come in batches and are not kept, so the sums are by cluster from the start, where
    `row_deviations` takes each row's influence.

    Parameters
    ----------
    clusters : Clusters or None
        The cluster of each row, of a power of two in all; None if no standard error is needed.
    n_slots, width : int
        The number of separate estimates, such as the points of a curve, and of numerators.
    """

    def __init__(self, clusters: Clusters | None, n_slots: int, width: int) -> None:
        self._clusters, self._n_slots = clusters, n_slots
        self._sums = np.zeros((n_slots, width + 1))
        self._counts = np.zeros((n_slots, 1))
        self._by_cluster = np.zeros((clusters.size if clusters else 0, n_slots, width + 1))
        self._scatter = np.zeros((1, width))
        self._squares = np.zeros((2, n_slots, width + 1))

    def add(
        self,
        pairs: Pairs,
        numerators: Floats,
        denominators: Floats,
        slots: tuple[Ints, Ints] | None = None,
    ) -> None:
        """Add each pair to the slots from ``slots[0]`` up to ``slots[1]``, or to the only slot."""
        from scipy.sparse import coo_array

        if not len(denominators):
            return
        terms = np.column_stack([numerators, denominators]) * pairs.weights[:, None]

        def summed(values: Floats, groups: Ints | None = None, count: int = 1) -> Floats:
            """Sum by group and slot, with shape (count, n_slots, values.shape[1])."""
            if slots is None:
                if groups is None:
                    return np.asarray(np.ones(len(values)) @ values)[None, None]
                return np.asarray(summing(groups, count) @ values)[:, None]
            stride = self._n_slots + 1
            base = 0 if groups is None else groups * stride
            first, end = (summing(base + side, count * stride) @ values for side in slots)
            return np.asarray(first - end).reshape(count, stride, -1).cumsum(axis=1)[:, :-1]

        self._sums += summed(terms)[0]
        self._counts += summed((terms[:, -1:] > 0).astype(float))[0]
        if self._clusters is None:
            return
        if slots is None and (mass := terms[:, -1].sum()) > 0:
            ones = np.ones(len(terms))
            self._scatter += ones @ np.abs(
                terms[:, :-1] - terms[:, -1:] * (ones @ terms[:, :-1] / mass)
            )
        local, starts = pd.factorize(pairs.starts)
        by_start, (size, numbers, signs) = summed(terms, local, len(starts)), self._clusters
        partners, sides = numbers[pairs.neighbors], signs[pairs.neighbors]
        shares = pairs.weights / np.maximum(np.bincount(local, pairs.weights), 1e-300)[local]
        flat = by_start.reshape(len(starts), -1)
        as_start = summing(numbers[starts], size, signs[starts]) @ flat
        replaced = coo_array((shares * sides, (partners, local)), (size, len(starts))) @ flat
        self._by_cluster += summed(terms * sides[:, None], partners, size)
        self._by_cluster += (as_start - replaced).reshape(self._by_cluster.shape)
        # Each pair's noise is now counted in two clusters, so `estimate` subtracts it once.
        evenness = np.bincount(local, shares**2)
        for squares, other in zip(self._squares, (slice(None), slice(-1, None)), strict=True):
            squares += summed(terms * terms[:, other])[0]
            squares -= np.tensordot(evenness, by_start * by_start[..., other], axes=1)

    @property
    def mass(self) -> Floats:
        """The denominator of each slot, with shape (n_slots, 1)."""
        return np.where(self._counts > 0, self._sums[:, -1:], 0)

    @property
    def ratio(self) -> Floats:
        """The estimates, with shape (n_slots, width); NaN in a slot without pairs."""
        return np.asarray(self._sums[:, :-1] / np.where(self.mass > 0, self.mass, np.nan))

    def _residuals(self, ratio: Floats) -> Floats:
        """Return each cluster's numerators, less what the ratio gives for its denominator."""
        return np.asarray(self._by_cluster[..., :-1] - ratio * self._by_cluster[..., -1:])

    @property
    def estimate(self) -> Estimate:
        """The `ratio`, with the deviations that come from sampling the rows."""
        ratio, (squares, products) = self.ratio, self._squares
        if self._clusters is None:
            return Estimate(ratio)
        residuals = self._residuals(ratio)
        by_cluster = np.square(residuals).sum(axis=0)
        by_pair = squares[:, :-1] - 2 * ratio * products[:, :-1] + ratio**2 * squares[:, -1:]
        # The correction is clipped, or rounding error in it could pass for variance.
        total = by_cluster - np.clip(by_pair, 0, by_cluster / 2)
        variance = total / np.square(np.where(self.mass > 0, self.mass, np.nan))
        count = min(N_CLUSTERS, len(residuals))
        merged = residuals.reshape(len(residuals) // count, count, *ratio.shape).sum(axis=0)
        return Estimate(ratio, scaled_to(np.moveaxis(merged, 0, -1), variance))

    def widened(self, share: float) -> Estimate:
        """Return the only slot's `estimate`, with the error of weights that are off by a share.

        That is the most that they could move the ratio: nothing, if all pairs have the same one.
        """
        estimate = self.estimate
        if estimate.deviations is None or not share or not self.mass.all():
            return estimate
        # Where a few rows make up the variance, it is itself unsure. This is about the ratio of
        # Student's 97.5% quantile to the normal one, with each row as one degree of freedom
        # in proportion to its share (Satterthwaite). That can be a single degree, far below the
        # range of `widening`, so this series is a shorter one.
        squares = np.square(self._residuals(estimate.value))
        shares = squares / np.maximum(squares.sum(axis=0), np.finfo(float).tiny)
        inverse_freedom = np.square(shares).sum(axis=0)
        variance = estimate.row_variance * np.square(
            1 + inverse_freedom * (1.2 + 2 * inverse_freedom)
        )
        variance += np.square(share * self._scatter / self.mass)
        return Estimate(estimate.value, scaled_to(estimate.deviations, variance))
