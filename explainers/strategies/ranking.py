"""Ranking effects so that rounding never decides, and reading a path off the ranking."""

from collections.abc import Iterable, Sequence

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.strategies.games import Step


def magnitudes(effects: Floats) -> Floats:
    """Return the root mean square over outputs (and models), so that all share one ranking."""
    return np.asarray(np.sqrt(np.square(effects).mean(axis=-1)))


def ranked(scores: Floats, floor: float) -> Ints:
    """Order by falling score; of scores within ``floor`` of each other, the earlier comes first."""
    order = np.argsort(-scores, kind="stable")
    ties = np.cumsum(-np.diff(scores[order], prepend=np.inf) > floor)
    return order[np.lexsort((order, ties))]


def greedy_path(entries: Sequence[Step], order: Iterable[int], n_free: int) -> list[int]:
    """Go down the ranking, and take each entry whose variables are all still free."""
    taken: set[int] = set()
    path = []
    for entry in order:
        if taken.isdisjoint(entries[entry]):
            path.append(entry)
            taken.update(entries[entry])
            if len(taken) == n_free:
                break
    return path
