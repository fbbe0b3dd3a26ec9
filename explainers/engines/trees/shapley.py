"""Exact interventional Shapley values of a sum of trees, computed leaf by leaf.

A row "fails" a variable if a split on that variable sends it off the path to the leaf. A mix of a
background row and an observation reaches the leaf when the coalition holds every variable that the
row fails, and none that the observation fails. The leaf's Shapley values depend only on those two
sets, so rows that fail the same variables are merged, and so are observations.
"""

from typing import Any

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.engines.trees.bits import count_ones, kernel, lowest_one
from explainers.engines.trees.forest import Nodes
from explainers.engines.trees.leaf_pairs import PairSums, add_leaf_pairs
from explainers.engines.trees.row_sets import NONE, ONE, SIX, Words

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
    pairs: PairSums | None,
) -> None:
    """Add some trees' values to ``result[margin, variable, observation, weighting]``.

    ``shares[a, b]`` is the Shapley value of each of ``a`` variables that a coalition must hold to
    reach a leaf of value one, when there are ``b`` others that it must not hold.
    ``width`` has an entry for each column of ``weights``: numba makes its length a constant.
    Without ``pairs``, numba leaves their code out.
    """
    roots, links, values, first_margin = nodes
    n_rows, n_observations = len(weights), result.shape[2]
    most = max(n_rows, n_observations)
    # By level and party (0: rows, 1: observations): which can still arrive, and what they fail.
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
                n_in_rows, n_active = counts[level, 0], counts[level, 1]
                n_row_patterns = _merge(fails[level, 0, :n_in_rows], table, patterns[0], groups[0])
                n_patterns = _merge(fails[level, 1, :n_active], table, patterns[1], groups[1])
                for kind in range(n_row_patterns):
                    for w in range(len(width)):
                        mass[kind, w] = 0.0
                for i in range(n_in_rows):
                    for w in range(len(width)):
                        mass[groups[0, i], w] += weights[ids[level, 0, i], w]
                of_rows, observed = patterns[0, :n_row_patterns], patterns[1, :n_patterns]
                _leaf_game(of_rows, mass, observed, used, shares, passing, width, gains)
                if pairs is not None and used > 1:
                    members = ids[level, 1, :n_active], groups[1]
                    sides, leaf = (of_rows, mass, observed), (first_margin[tree], values[node])
                    add_leaf_pairs(*sides, members, slot_owner, shares, passing, width, leaf, pairs)
                for k in range(values.shape[1]):
                    value = values[node, k]
                    for slot in range(used if value else 0):
                        target, gain = result[first_margin[tree] + k, slot_owner[slot]], gains[slot]
                        for i in range(n_active):
                            observation, group = ids[level, 1, i], groups[1, i]
                            for w in range(len(width)):
                                target[observation, w] += value * gain[group, w]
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
            for party in (1, 0):
                # Drop those that fail a variable which all of the other party fail too.
                fatal = failed_by_all[below, 1] if party == 0 else failed_by_all[level, 0]
                went_left = observation_left[condition] if party else row_left[condition]
                kept, common = NONE, ~NONE
                for i in range(counts[level, party]):
                    member = np.uint64(ids[level, party, i])
                    wrong = (
                        (went_left[member >> SIX] >> (member & _SIXTY_THREE)) ^ np.uint64(1 - side)
                    ) & ONE
                    failed = fails[level, party, i] | (wrong << np.uint64(slot))
                    ids[below, party, kept], fails[below, party, kept] = member, failed
                    stays = np.uint64((failed & fatal) == NONE)
                    common &= failed | (stays - ONE)
                    kept += stays
                counts[below, party], failed_by_all[below, party] = kept, common
                alive = alive and counts[below, party] > 0
            # Skip leaves of value zero, which are half of those in a classification forest.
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
    """Fill ``gains[slot, observation, weighting]`` with the Shapley values of a leaf of value 1."""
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
        for pattern in range(len(observations)):
            for w in range(len(width)):
                gains[at, pattern, w] = 0.0
    for pattern in range(len(observations)):
        n_excluded = np.uint64(count_ones(observations[pattern]))
        # All excluded variables lose the same amount: sum it for the first, and copy it below.
        first = lowest_one(observations[pattern]) if n_excluded else NONE
        for word in range(n_words):
            fitting, excluded = passing[64, word], observations[pattern]
            while excluded:
                fitting &= passing[lowest_one(excluded), word]
                excluded &= excluded - ONE
            while fitting:
                match = np.uint64(64 * word) + lowest_one(fitting)
                fitting &= fitting - ONE
                required = rows[match]
                n_required = np.uint64(count_ones(required))
                gain, loss = shares[n_required, n_excluded], shares[n_excluded, n_required]
                for w in range(len(width)):
                    gains[first, pattern, w] -= loss * mass[match, w]
                while required:
                    slot = lowest_one(required)
                    for w in range(len(width)):
                        gains[slot, pattern, w] += gain * mass[match, w]
                    required &= required - ONE
        excluded = observations[pattern]
        while excluded:
            for w in range(len(width)):
                gains[lowest_one(excluded), pattern, w] = gains[first, pattern, w]
            excluded &= excluded - ONE
