"""Exact Shapley values of a sum of trees, from each leaf's patterns of failed variables.

A mix of a row and an observation reaches a leaf when every variable on its path that the row
fails comes from the observation, and every one that the observation fails comes from the row.
That game's Shapley values depend only on those two sets, so rows that fail alike are merged,
and so are observations.
"""

from typing import Any

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.engines.trees.bits import count_ones, kernel, lowest_one
from explainers.engines.trees.forest import Nodes
from explainers.engines.trees.kernels import NONE, ONE, SIX, Words

_SIXTY_THREE = np.uint64(63)
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@kernel
def add_shapley(
    nodes: Nodes,
    trees: tuple[int, int],
    depth: int,
    owners: Ints,
    row_left: Words,
    weights: Floats,
    observation_left: Words,
    shares: Floats,
    width: tuple[int, ...],
    result: Floats,
) -> None:
    """Add some trees' values to ``result[margin, variable, observation, weighting]``.

    ``shares[a, b]`` is what each of ``a`` variables that must be given gains, when ``b`` must not.
    ``width`` has an entry for each column of ``weights``: numba compiles a tuple's length in.
    """
    roots, links, values, first_margin = nodes
    n_rows, n_observations = len(weights), result.shape[2]
    most = max(n_rows, n_observations)
    # For each level and side (0: rows, 1: observations), who is still in play and what they fail.
    ids = np.empty((depth + 1, 2, most), np.uint32)
    fails = np.zeros((depth + 1, 2, most), np.uint64)
    counts = np.empty((depth + 1, 2), np.int64)
    failed_by_all = np.zeros((depth + 1, 2), np.uint64)
    for i in range(most):
        ids[0, 0, i] = ids[0, 1, i] = i
    counts[0, 0], counts[0, 1] = n_rows, n_observations
    path, turn = np.empty(depth + 1, np.int64), np.empty(depth + 1, np.int64)
    n_slots, slot_owner = np.zeros(depth + 1, np.int64), np.empty(65, np.int64)
    table = np.zeros(1 << int(np.log2(most) + 3), np.uint32)
    patterns, groups = np.empty((2, most), np.uint64), np.empty((2, most), np.uint32)
    mass = np.empty((n_rows, len(width)))
    gains = np.empty((64, n_observations, len(width)))
    passing = np.empty((65, (most + 63) >> 6), np.uint64)
    for tree in range(trees[0], trees[1]):
        level, path[0], turn[0] = 0, roots[tree], 0
        while level >= 0:
            node, used = path[level], n_slots[level]
            if links[node, 0] < 0:
                n_in_rows, n_in_play = counts[level, 0], counts[level, 1]
                n_kinds = _merge(fails[level, 0, :n_in_rows], table, patterns[0], groups[0])
                n_asked = _merge(fails[level, 1, :n_in_play], table, patterns[1], groups[1])
                for kind in range(n_kinds):
                    for w in range(len(width)):
                        mass[kind, w] = 0.0
                for i in range(n_in_rows):
                    for w in range(len(width)):
                        mass[groups[0, i], w] += weights[ids[level, 0, i], w]
                _leaf_game(
                    patterns[0, :n_kinds],
                    mass,
                    patterns[1, :n_asked],
                    used,
                    shares,
                    passing,
                    width,
                    gains,
                )
                for k in range(values.shape[1]):
                    value = values[node, k]
                    for slot in range(used if value else 0):
                        target, gain = result[first_margin[tree] + k, slot_owner[slot]], gains[slot]
                        for i in range(n_in_play):
                            own, group = ids[level, 1, i], groups[1, i]
                            for w in range(len(width)):
                                target[own, w] += value * gain[group, w]
                level -= 1
                continue
            if turn[level] == 2:
                level -= 1
                continue
            side, condition, owner = turn[level], links[node, 2], owners[links[node, 3]]
            turn[level] += 1
            slot_owner[used], slot = owner, 0
            while slot_owner[slot] != owner:
                slot += 1
            below, alive = level + 1, True
            for who in (1, 0):
                # Whoever fails a variable that the whole other side fails too can never arrive.
                fatal = failed_by_all[below, 1] if who == 0 else failed_by_all[level, 0]
                went_left = observation_left[condition] if who else row_left[condition]
                kept, common = NONE, ~NONE
                for i in range(counts[level, who]):
                    one = np.uint64(ids[level, who, i])
                    wrong = (
                        (went_left[one >> SIX] >> (one & _SIXTY_THREE)) ^ np.uint64(1 - side)
                    ) & ONE
                    failed = fails[level, who, i] | (wrong << np.uint64(slot))
                    ids[below, who, kept], fails[below, who, kept] = one, failed
                    stays = np.uint64((failed & fatal) == NONE)
                    common &= failed | (stays - ONE)
                    kept += stays
                counts[below, who], failed_by_all[below, who] = kept, common
                alive = alive and counts[below, who] > 0
            # A leaf worth nothing adds nothing, and half of a classification forest's are such.
            child = links[node, side]
            if alive and (links[child, 0] >= 0 or values.shape[1] > 1 or values[child, 0] != 0):
                level = below
                path[level], turn[level], n_slots[level] = child, 0, max(used, slot + 1)


@kernel
def _merge(failed: Words, table: Any, patterns: Words, groups: Any) -> int:
    """List the distinct patterns and each one's group, through a hash table that ends up empty."""
    bits = count_ones(np.uint64(len(table) - 1))
    while (1 << bits) > 8 * len(failed):
        bits -= 1
    shift, last = np.uint64(64 - bits), np.uint64((1 << bits) - 1)
    count = 0
    for i in range(len(failed)):
        at = (failed[i] * _SCRAMBLE) >> shift
        while table[at] and patterns[table[at] - ONE] != failed[i]:
            at = (at + ONE) & last
        if not table[at]:
            patterns[count] = failed[i]
            count += 1
            table[at] = count
        groups[i] = table[at] - ONE
    for i in range(1 << bits):
        table[i] = 0
    return count


@kernel
def _leaf_game(
    rows: Words,
    mass: Floats,
    observations: Words,
    n_slots: int,
    shares: Floats,
    passing: Words,
    width: tuple[int, ...],
    gains: Floats,
) -> None:
    """Fill ``gains[slot, observation, weighting]`` for a leaf worth one."""
    n_words = (len(rows) + 63) >> 6
    for word in range(n_words):
        present = ~NONE >> np.uint64(max(0, 64 * word + 64 - len(rows)))
        passing[64, word] = present
        for at in range(n_slots):
            passing[at, word] = present
    for kind in range(len(rows)):
        failed = rows[kind]
        while failed:
            passing[lowest_one(failed), kind >> 6] ^= ONE << np.uint64(kind & 63)
            failed &= failed - ONE
    for at in range(n_slots):
        for asked in range(len(observations)):
            for w in range(len(width)):
                gains[at, asked, w] = 0.0
    for asked in range(len(observations)):
        n_withheld = np.uint64(count_ones(observations[asked]))
        # The first withheld variable gathers the loss, which the others then copy.
        first = lowest_one(observations[asked]) if n_withheld else NONE
        for word in range(n_words):
            fitting, withheld = passing[64, word], observations[asked]
            while withheld:
                fitting &= passing[lowest_one(withheld), word]
                withheld &= withheld - ONE
            while fitting:
                match = np.uint64(64 * word) + lowest_one(fitting)
                fitting &= fitting - ONE
                given = rows[match]
                n_given = np.uint64(count_ones(given))
                gain, loss = shares[n_given, n_withheld], shares[n_withheld, n_given]
                for w in range(len(width)):
                    gains[first, asked, w] -= loss * mass[match, w]
                while given:
                    slot = lowest_one(given)
                    for w in range(len(width)):
                        gains[slot, asked, w] += gain * mass[match, w]
                    given &= given - ONE
        withheld = observations[asked]
        while withheld:
            for w in range(len(width)):
                gains[lowest_one(withheld), asked, w] = gains[first, asked, w]
            withheld &= withheld - ONE
