"""Ranking effects so that rounding never decides."""

import numpy as np

from explainers.data.arrays import Floats, Ints


def magnitudes(effects: Floats) -> Floats:
    """Return the root mean square over outputs (and models), so that all share one ranking."""
    return np.asarray(np.sqrt(np.square(effects).mean(axis=-1)))


def ranked(scores: Floats, floor: float) -> Ints:
    """Order by falling score; of scores within ``floor`` of each other, the earlier comes first."""
    order = np.argsort(-scores, kind="stable")
    ties = np.cumsum(-np.diff(scores[order], prepend=np.inf) > floor)
    return order[np.lexsort((order, ties))]
