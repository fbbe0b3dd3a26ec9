"""Ranking effects so that rounding error never decides the order."""

import numpy as np

from explainers.data.arrays import Floats, Ints


def magnitudes(effects: Floats) -> Floats:
    """Return the root mean square over outputs (and models), so that all share one ranking."""
    return np.asarray(np.sqrt(np.square(effects).mean(axis=-1)))


def ranked(scores: Floats, floor: float) -> Ints:
    """Sort by descending score; scores within ``floor`` of each other keep their given order."""
    order = np.argsort(-scores)
    ties = np.cumsum(-np.diff(scores[order], prepend=np.inf) > floor)
    return np.asarray(np.sort(ties * len(order) + order) % max(len(order), 1))
