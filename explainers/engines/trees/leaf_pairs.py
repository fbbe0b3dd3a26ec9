"""The Shapley interaction index of each pair of variables in one leaf's game.

The terms are those of `explainers.engines.trees.shapley`. A "slot" is a variable's position among
those on the path to the leaf.
"""

from typing import Any, NamedTuple

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.engines.trees.bits import count_ones, kernel, lowest_one
from explainers.engines.trees.row_sets import NONE, ONE, Words


class PairSums(NamedTuple):
    """Where the kernel adds up pairs, and its working memory."""

    numbers: Ints  #: (n_variables, n_variables) each pair's position in ``sums``, or -1
    sums: Floats  #: (n_margins, n_observations, n_pairs, n_weightings)
    gains: Floats  #: (n_slots, n_slots, n_weightings) zero between calls
    chain: Ints  #: (2, n_observations) each pattern's first observation, and each one's next

    @classmethod
    def zeros(cls, numbers: Ints, n_margins: int, n_observations: int, width: int) -> "PairSums":
        """Start sums for the pairs that have a number."""
        sums = np.zeros((n_margins, n_observations, numbers.max() + 1, width))
        chain = np.empty((2, n_observations), dtype=np.int64)
        return cls(numbers, sums, np.zeros((64, 64, width)), chain)


@kernel
def add_leaf_pairs(
    rows: Words,
    mass: Floats,
    observations: Words,
    members: tuple[Any, Any],
    slot_owner: Ints,
    shares: Floats,
    passing: Words,
    width: tuple[int, ...],
    leaf: tuple[int, Floats],
    pairs: PairSums,
) -> None:
    """Add one leaf's pairs to ``pairs.sums``.

    ``members`` holds the observations that reach the leaf and the pattern of each, and ``leaf``
    its first margin and its values. ``passing[slot]`` marks the rows that do not fail the slot.
    """
    numbers, sums, gains, chain = pairs
    (ids, groups), (first_margin, values) = members, leaf
    chain[0, : len(observations)] = -1
    for i in range(len(ids)):
        chain[1, i], chain[0, groups[i]] = chain[0, groups[i]], i
    for pattern in range(len(observations)):
        excluded, involved = observations[pattern], NONE
        n_excluded = count_ones(excluded)
        # Excluded variables are interchangeable, so the diagonal holds what concerns any of them:
        # a required slot's pair with one, and at the first of them, the pair of two.
        first = lowest_one(excluded) if n_excluded else NONE
        for word in range((len(rows) + 63) >> 6):
            fitting, left = passing[64, word], excluded
            while left:
                fitting &= passing[lowest_one(left), word]
                left &= left - ONE
            while fitting:
                match = np.uint64(64 * word) + lowest_one(fitting)
                fitting &= fitting - ONE
                required = rows[match]
                involved |= required | excluded
                n_required = count_ones(required)
                both = shares[max(n_required - 1, 0), n_excluded]
                mixed = shares[n_required, n_excluded - 1] if n_excluded else 0.0
                neither = shares[max(n_excluded - 1, 0), n_required]
                for w in range(len(width)):
                    gains[first, first, w] += neither * mass[match, w]
                while required:
                    slot = lowest_one(required)
                    required &= required - ONE
                    for w in range(len(width)):
                        gains[slot, slot, w] -= mixed * mass[match, w]
                    left = required
                    while left:
                        for w in range(len(width)):
                            gains[slot, lowest_one(left), w] += both * mass[match, w]
                        left &= left - ONE
        lows = involved
        while lows:
            low = lowest_one(lows)
            lows &= lows - ONE
            highs = lows
            while highs:
                high = lowest_one(highs)
                highs &= highs - ONE
                a, b = low, high
                if (excluded >> low) & ONE:
                    a = b = first if (excluded >> high) & ONE else high
                elif (excluded >> high) & ONE:
                    b = low
                number, i = numbers[slot_owner[low], slot_owner[high]], chain[0, pattern]
                while i >= 0 and number >= 0:
                    for k in range(len(values)):
                        for w in range(len(width)):
                            sums[first_margin + k, ids[i], number, w] += values[k] * gains[a, b, w]
                    i = chain[1, i]
                for w in range(len(width)):
                    gains[low, high, w] = 0.0
        while involved:
            for w in range(len(width)):
                gains[lowest_one(involved), lowest_one(involved), w] = 0.0
            involved &= involved - ONE
