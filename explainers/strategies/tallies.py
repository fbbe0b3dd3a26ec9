"""Ratios of sums over pairs of rows, with the error that comes from sampling those rows."""

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.data.neighbors import Pairs

#: Rows beyond this many share clusters, which keeps the error valid and the memory bounded.
_MAX_CLUSTERS = 4096


class Tally:
    """Running sums of numerators over one denominator, for each of some slots.

    A pair depends on both of its rows, so each pair counts toward the clusters of both, and its
    own square is taken off once.

    Parameters
    ----------
    n_rows : int
        The rows of the sample, or 0 where no standard error is wanted.
    n_slots, width : int
    """

    def __init__(self, n_rows: int, n_slots: int, width: int) -> None:
        self._n_clusters, self._n_slots = min(n_rows, _MAX_CLUSTERS), n_slots
        self._sums = np.zeros((n_slots, width + 1))
        self._counts = np.zeros(n_slots)
        self._clusters = np.zeros((self._n_clusters, n_slots, width + 1))
        self._squares = np.zeros((2, n_slots, width + 1))

    def add(
        self,
        pairs: Pairs,
        numerators: Floats,
        denominators: Floats,
        slots: tuple[Ints, Ints] | None = None,
    ) -> None:
        """Count each pair in the slots from ``slots[0]`` up to ``slots[1]``, or in the only one."""
        terms = np.column_stack([numerators, denominators]) * pairs.weights[:, None]

        def summed(values: Floats, clusters: Ints | None = None) -> Floats:
            if slots is None and clusters is None:
                return np.asarray(values.sum(axis=0)[None, None])
            count, stride = 1 if clusters is None else self._n_clusters, self._n_slots + 1
            base = 0 if clusters is None else clusters % count * stride
            first, end = slots or (0, 1)
            steps = [
                np.bincount(base + first, column, count * stride)
                - np.bincount(base + end, column, count * stride)
                for column in values.T
            ]
            return np.stack(steps, axis=-1).reshape(count, stride, -1).cumsum(axis=1)[:, :-1]

        self._sums += summed(terms)[0]
        self._counts += summed((terms[:, -1:] > 0).astype(float))[0, :, 0]
        if self._n_clusters:
            self._clusters += summed(terms, pairs.starts)
            terms[pairs.starts == pairs.partners] = 0
            self._clusters += summed(terms, pairs.partners)
            self._squares += np.vstack([summed(terms**2), summed(terms * terms[:, -1:])])

    @property
    def mass(self) -> Floats:
        """The denominator of each slot, with shape (n_slots, 1)."""
        return np.where(self._counts[:, None] > 0, self._sums[:, -1:], 0)

    @property
    def ratio(self) -> Floats:
        """The estimates, with shape (n_slots, width); NaN in a slot without pairs."""
        return np.asarray(self._sums[:, :-1] / np.where(self.mass > 0, self.mass, np.nan))

    @property
    def variance(self) -> Floats:
        """The sampling variance of `ratio`."""
        ratio, (squares, products) = self.ratio, self._squares
        by_cluster = np.square(self._clusters[..., :-1] - ratio * self._clusters[..., -1:]).sum(
            axis=0
        )
        by_pair = squares[:, :-1] - 2 * ratio * products[:, :-1] + ratio**2 * squares[:, -1:]
        # Bounding the correction keeps cancellation in it from showing as an error.
        total = by_cluster - np.clip(by_pair, 0, by_cluster / 2)
        return np.asarray(total / np.square(np.where(self.mass > 0, self.mass, np.nan)))
