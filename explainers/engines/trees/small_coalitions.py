"""All coalitions of at most two variables of one observation, in one walk of each tree.

A row reaches a leaf when the coalition holds every variable on which the row leaves the path (the
required ones), and none on which the observation does (the excluded ones). In the Moebius basis
that is one term for the required variables, and one more for each way to add excluded ones to
them. Few of these have two variables or fewer, however many pairs there are.
"""

from typing import Any

import numpy as np

from explainers.data.arrays import Floats, Ints
from explainers.engines.trees.bits import inlined, kernel, prefetch
from explainers.engines.trees.forest import Nodes
from explainers.engines.trees.row_sets import (
    NONE,
    ONE,
    Words,
    all_rows,
    list_rows,
    split,
    total_weight,
)


def pair_slot(first: Any, second: Any, n_players: int) -> Any:
    """Return a pair's place: the empty coalition comes first, then the players, then the pairs."""
    high = np.maximum(first, second)
    return 1 + n_players + high * (high - 1) // 2 + np.minimum(first, second)


_pair_slot = inlined(pair_slot)


@kernel
def sum_small_coalitions(
    nodes: Nodes,
    trees: tuple[int, int],
    depth: int,
    row_left: Words,
    rows: tuple[int, int],
    weights: Floats,
    by_row: bool,
    observation_left: Words,
    players: Ints,
    n_players: int,
    n_paired: int,
    sums: Floats,
) -> None:
    """Fill the zeroed ``sums[margin, slot, row]``; rows and weights are as in `sum_cases`.

    ``players`` numbers the variable of each encoded column, and has ``n_players`` for those that
    are never fixed. Pairs are formed among the first ``n_paired``.
    """
    roots, links, values, first_margin = nodes
    words, places, n_words, members = all_rows(rows[1] - rows[0], depth)
    first_word = np.uint64(rows[0] >> 6)
    stack = np.empty((2 * depth + 4, 8), np.int64)
    # The players that the path excludes, from index 1, and where in that list each one stands.
    excluded, listed_at = np.empty(depth + 2, np.int64), np.zeros(n_players + 1, np.int64)
    slots = np.empty((depth + 1) * (depth + 2) // 2, np.uint64)
    for tree in range(trees[0], trees[1]):
        top = _push(stack, 0, roots[tree], (NONE, n_words), n_words, (-1, -1), (0, n_players))
        while top:
            top -= 1
            state = np.uint64(top)
            node, start = np.uint64(stack[state, 0]), np.uint64(stack[state, 1])
            count, free = np.uint64(stack[state, 2]), np.uint64(stack[state, 3])
            first, second = required = stack[state, 4], stack[state, 5]
            n_excluded, newest = so_far = stack[state, 6], stack[state, 7]
            excluded[np.uint64(n_excluded)], listed_at[np.uint64(newest)] = newest, n_excluded
            left, right = links[node, 0], links[node, 1]
            if left < 0:
                n_negative, n_terms = _terms(
                    required, excluded, n_excluded, n_players, n_paired, slots
                )
                n_members = list_rows(words, places, start, count, members) if by_row else NONE
                total = 0.0 if by_row else total_weight(words, places, start, count, weights)
                for k in range(values.shape[1]):
                    margin = np.uint64(first_margin[tree] + k)
                    for term in range(n_terms):
                        value = -values[node, k] if term < n_negative else values[node, k]
                        slot = slots[term]
                        sums[margin, slot, 0] += value * total
                        for i in range(n_members):
                            sums[margin, slot, members[i]] += value
                continue
            prefetch(links, right)
            prefetch(values, right)
            condition, player = np.uint64(links[node, 2]), players[np.uint64(links[node, 3])]
            goes_left = observation_left[condition] & ONE
            near, far = (left, right) if goes_left else (right, left)
            if (player == first) | (player == second):
                stack[state, 0] = near
                top += 1
                continue
            n_left, n_right = split(
                words, places, start, count, free, row_left, condition, first_word
            )
            lefts, rights = (free, n_left), (free + count, n_right)
            agree, differ = (lefts, rights) if goes_left else (rights, lefts)
            free += count + n_right
            at = np.uint64(listed_at[np.uint64(player)])
            is_open = (player < n_players) & ((at > n_excluded) | (excluded[at] != player))
            has_room = (first < 0) | ((second < 0) & (max(first, player) < n_paired))
            can_fix = is_open & has_room
            with_player = (n_excluded + 1, player) if can_fix else so_far
            fixed = differ[0], differ[1] * np.uint64(can_fix)
            top = _push(stack, top, far, differ, free, required, with_player)
            top = _push(stack, top, near, fixed, free, (player, first), so_far)
            top = _push(stack, top, near, agree, free, required, so_far)
    _add_subsets(sums, n_players, n_paired)


@inlined
def _push(
    stack: Ints, top: int, node: Any, rows: Any, free: Any, required: Any, so_far: Any
) -> int:
    """Push a state if it has rows, without a branch that could be mispredicted."""
    at = np.uint64(top)
    stack[at, 0], stack[at, 1], stack[at, 2], stack[at, 3] = node, rows[0], rows[1], free
    stack[at, 4], stack[at, 5] = required
    stack[at, 6], stack[at, 7] = so_far
    return top + int(rows[1] != NONE)


@inlined
def _terms(
    required: Any, excluded: Ints, n_excluded: int, n_players: int, n_paired: int, slots: Words
) -> tuple[int, int]:
    """List a leaf's terms, the negative ones first; return how many those are, and all."""
    first, second = required
    n_negative = 0
    if second < 0:
        for player in excluded[1 : n_excluded + 1]:
            slots[n_negative] = 1 + player if first < 0 else _pair_slot(first, player, n_players)
            n_negative += int(first < 0 or max(first, player) < n_paired)
    slots[n_negative] = 1 + first if second < 0 else _pair_slot(first, second, n_players)
    n_terms = n_negative + 1
    for i in range(2, n_excluded + 1 if first < 0 and n_paired else 0):
        for j in range(1, i):
            slots[n_terms] = _pair_slot(excluded[i], excluded[j], n_players)
            n_terms += int(max(excluded[i], excluded[j]) < n_paired)
    return n_negative, n_terms


@inlined
def _add_subsets(sums: Floats, n_players: int, n_paired: int) -> None:
    """Turn Moebius terms into the coalitions' values."""
    for terms in sums:
        for high in range(n_players):
            for low in range(high if high < n_paired else 0):
                pair = _pair_slot(low, high, n_players)
                for row in range(terms.shape[1]):
                    terms[pair, row] += terms[1 + low, row] + terms[1 + high, row]
            for row in range(terms.shape[1]):
                terms[1 + high, row] += terms[0, row]
