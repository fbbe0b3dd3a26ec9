"""Array types, and the few operations on arrays that every layer needs."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Objects: TypeAlias = NDArray[np.object_]


def slices(length: int, most: int) -> list[slice]:
    """Split ``range(length)`` evenly into the fewest parts of at most ``most`` (at least one)."""
    count = -(-length // max(1, most))
    return [slice(i * length // count, (i + 1) * length // count) for i in range(count)]


def objects(values: Iterable[Any]) -> Objects:
    """Hold values as they are: tuples stay whole, and 8 does not become 8.0 or "8"."""
    return np.fromiter(values, dtype=object)


def weighted_quantiles(values: Floats, weights: Floats, shares: Floats) -> Floats:
    """Return observed values at the given shares, such that weight 2 equals a row twice."""
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    # The margin keeps a share that falls exactly on a step from depending on rounding.
    ranks = np.searchsorted(reached, (shares - 1e-12) * reached[-1])
    return np.asarray(values[order.take(ranks, mode="clip")])
