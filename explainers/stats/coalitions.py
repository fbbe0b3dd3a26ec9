"""The weights of coalitions in Shapley values and in the Shapley interaction index."""

from functools import cache
from math import comb

import numpy as np

from explainers.data.arrays import Floats


def order_chance(before: int, after: int) -> float:
    """Return the chance that a random order has given players before one, and others after it."""
    return 1 / ((before + after + 1) * comb(before + after, before))


@cache
def order_chances(most: int) -> Floats:
    """Tabulate `order_chance` for up to ``most`` players on each side."""
    sizes = range(most + 1)
    return np.array([[order_chance(before, after) for after in sizes] for before in sizes])


def share_of(players: set[int], required: set[int], excluded: set[int]) -> float:
    """Return one player's Shapley value, or a pair's interaction index, in a simple game.

    The game pays one to coalitions that hold all of ``required`` and none of ``excluded``.
    ``players`` are among those.
    """
    sign = -1 if len(players & excluded) % 2 else 1
    return sign * order_chance(len(required - players), len(excluded - players))
