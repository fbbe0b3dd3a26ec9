"""Sets of rows inside a kernel. A set lists its non-zero 64-bit words, so small ones are cheap.

All sets of one walk lie in two arrays: ``words`` holds the bits, and ``places`` says which 64 rows
each word stands for. A set is the ``count`` entries from ``start``. Indices are unsigned where it
matters: numba then leaves out its check for negative ones.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from explainers.data.arrays import Floats
from explainers.engines.trees.bits import count_ones, inlined, lowest_one

Words: TypeAlias = NDArray[np.uint64]

NONE, ONE, SIX = np.uint64(0), np.uint64(1), np.uint64(6)
_LISTED_AT_ONCE = 8


@inlined
def all_rows(n_rows: int, depth: int) -> tuple[Words, Any, Any, Any]:
    """Return ``words``, ``places``, the ``count`` of a first set of all rows, and ``members``.

    After the first set there is room for two more at each level.
    """
    n_words = (n_rows + 63) >> 6
    words = np.empty((2 * depth + 1) * n_words, np.uint64)
    places = np.empty((2 * depth + 1) * n_words, np.uint32)
    for word in range(n_words):
        places[word] = word
        words[word] = ~NONE >> np.uint64(max(0, 64 * word + 64 - n_rows))
    return words, places, np.uint64(n_words), np.empty(n_rows + _LISTED_AT_ONCE, np.uint32)


@inlined
def split(
    words: Words, places: Any, start: Any, count: Any, free: Any, table: Words, at: Any, shift: Any
) -> tuple[Any, Any]:
    """Put the rows whose bit is in ``table[at, shift:]`` at ``free``, and the others after them.

    Returns the two counts. The second set starts at ``free + count``.
    """
    n_with, n_without = NONE, NONE
    for i in range(start, start + count):
        place = places[i]
        with_bit = words[i] & table[at, shift + place]
        without = words[i] ^ with_bit
        words[free + n_with], places[free + n_with] = with_bit, place
        words[free + count + n_without], places[free + count + n_without] = without, place
        n_with += np.uint64(with_bit != NONE)
        n_without += np.uint64(without != NONE)
    return n_with, n_without


@inlined
def list_rows(words: Words, places: Any, start: Any, count: Any, members: Any) -> Any:
    """Write a set's rows into ``members``, and return their number."""
    n_members = NONE
    for i in range(start, start + count):
        bits, base, at = words[i], np.uint64(places[i]) << SIX, n_members
        n_members += np.uint64(count_ones(bits))
        while bits:
            # Writing past the end costs less than a branch that cannot be predicted.
            for _ in range(_LISTED_AT_ONCE):
                members[at] = base + lowest_one(bits)
                at += ONE
                bits &= bits - ONE
    return n_members


@inlined
def total_weight(words: Words, places: Any, start: Any, count: Any, weights: Floats) -> float:
    """Return the sum of a set's weights or, if ``weights`` is empty, its size."""
    total = 0.0
    for i in range(start, start + count):
        bits, base = words[i], np.uint64(places[i]) << SIX
        if not len(weights):
            total += count_ones(bits)
            continue
        while bits:
            total += weights[base + lowest_one(bits)]
            bits &= bits - ONE
    return total
