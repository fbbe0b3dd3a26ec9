"""Array types, and the few operations on arrays that every layer needs."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Objects: TypeAlias = NDArray[np.object_]


def slices(length: int, max_size: int) -> list[slice]:
    """Split ``range(length)`` evenly into the fewest slices no longer than ``max_size`` (or 1)."""
    count = -(-length // max(1, max_size))
    return [slice(i * length // count, (i + 1) * length // count) for i in range(count)]


def objects(values: Iterable[Any]) -> Objects:
    """Make an object array without conversion: tuples stay whole, and 8 does not become 8.0."""
    return np.fromiter(values, dtype=object)


def weighted_quantiles(values: Floats, weights: Floats, shares: Floats) -> Floats:
    """Return quantiles that are observed values; a weight of 2 acts as a repeated row."""
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    # The margin keeps a share that falls exactly on a step from depending on rounding.
    ranks = np.searchsorted(cumulative, (shares - 1e-12) * cumulative[-1])
    return np.asarray(values[order.take(ranks, mode="clip")])
