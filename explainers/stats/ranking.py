"""Ranking effects so that rounding error never decides the order."""

import numpy as np

from explainers.data.arrays import Floats, Ints


def magnitudes(effects: Floats) -> Floats:
    """Return the root mean square over outputs (and models), so that all share one ranking."""
    return np.asarray(np.sqrt(np.square(effects).mean(axis=-1)))


def ranked(scores: Floats, floor: Floats | float) -> Ints:
    """Sort the last axis, largest first; scores within ``floor`` of each other keep their order."""
    order, size = np.argsort(-scores), max(scores.shape[-1], 1)
    drops = -np.diff(np.take_along_axis(scores, order, axis=-1), prepend=np.inf)
    return np.asarray(np.sort(np.cumsum(drops > floor, axis=-1) * size + order) % size)
