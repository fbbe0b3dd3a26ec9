"""The pairs of Gelman and Pardoe's paper."""

from collections.abc import Iterator

import numpy as np

from explainers.data.arrays import Bools, Floats, slices
from explainers.stats.neighbors.pairs import Pairs

_PAIRS_AT_ONCE = 2**19


def mahalanobis_pairs(
    others: Floats, weights: Floats, present: Bools, normalize: bool, n_neighbors: int | None
) -> Iterator[Pairs]:
    """Yield Gelman and Pardoe's pairs, a few starting rows at a time."""
    rows = np.flatnonzero(present)
    if len(rows) < 2:
        return
    weights, count = weights[rows], len(rows)
    shares = weights / weights.sum()
    centred = (others[rows] - shares @ others[rows]) * np.sqrt(count / (count - 1))
    spreads, directions = np.linalg.eigh(centred.T @ (centred * shares[:, None]))
    # Collinear and constant columns have directions without spread, which carry no distance.
    real = spreads > 1e-10 * spreads.max(initial=0)
    points = others[rows] @ (directions[:, real] / np.sqrt(spreads[real]))
    lengths = np.square(points).sum(axis=1)
    for batch in slices(count, _PAIRS_AT_ONCE // count):
        distances = lengths[batch, None] + lengths - 2 * points[batch] @ points.T
        closeness = 1 / (1 + np.maximum(distances, 0))
        if normalize or n_neighbors:
            np.fill_diagonal(closeness[:, batch], 0)
        partners = np.broadcast_to(np.arange(count), closeness.shape)
        if n_neighbors and n_neighbors < count:
            partners = np.argpartition(-closeness, n_neighbors - 1)[:, :n_neighbors]
            closeness = np.take_along_axis(closeness, partners, axis=1)
        mass = closeness * weights[partners]
        if normalize:
            mass /= mass.sum(axis=1, keepdims=True)
        starts = rows[batch].repeat(mass.shape[1])
        yield Pairs(starts, rows[partners].ravel(), (mass * weights[batch, None]).ravel())
